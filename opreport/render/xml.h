// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>

#include "opreport/profile/call_graph.h"
#include "opreport/profile/symbol_profile.h"
#include "opreport/render/xml_writer.h"

namespace op::report {

struct XmlOptions {
  std::string title;              // the command line
  XmlWriter::Attributes request;  // its options, as the document repeats them
  bool lines = false;
  bool details = false;
};

// A document in OProfile's schema. The rows must be sorted by application, then image.
void RenderXml(const SymbolProfile& profile, const Columns& columns, const XmlOptions& options,
               Symbolizer& symbolizer, Output& out);
void RenderXml(const CallGraph& graph, const Columns& columns, const XmlOptions& options,
               Symbolizer& symbolizer, Output& out);

}  // namespace op::report
