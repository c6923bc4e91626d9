// SPDX-License-Identifier: GPL-2.0-or-later
// A library for app.c, and a stand-in for a kernel and a module.
int mix(int value) { return value ^ 5; }

static int step(int value) { return value * 7; }

int after(int value) { return step(value); }
