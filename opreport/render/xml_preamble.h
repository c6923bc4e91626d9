// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include "opreport/render/xml.h"

namespace op::report {

// Writes the start of the document: the machine, the events, and the classes that counts refer to.
// Returns the class of each column, or empty names if one class would hold them all.
Words WriteXmlPreamble(const Columns& columns, const XmlOptions& options, XmlWriter& xml);

}  // namespace op::report
