// SPDX-License-Identifier: GPL-2.0-or-later
#pragma once

#include <string>
#include <string_view>

namespace op::report {

// A demangled C++ name as a programmer would write it: without "std::", anonymous namespaces and
// the default arguments of the standard templates, and with their usual aliases.
std::string SimplifyCxxName(std::string_view name);

}  // namespace op::report
