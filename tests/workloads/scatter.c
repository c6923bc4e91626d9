// SPDX-License-Identifier: GPL-2.0-or-later
// Runs through a megabyte of code for ever, so that its sample file keeps growing.
int main(void) {
  for (;;) __asm__ volatile(".rept 1000000\n nop\n .endr");
}
