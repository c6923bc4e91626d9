// SPDX-License-Identifier: GPL-2.0-or-later
// A library whose one function is named by -DNAME.
#include "burn.h"

#ifndef NAME
#define NAME in_plugin
#endif

BUSY_FUNCTION(NAME)
