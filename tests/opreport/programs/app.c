// SPDX-License-Identifier: GPL-2.0-or-later
// Never run: the tests of the report tools place samples in it, and expect these line numbers.
int mix(int value);

static int step(int value) { return value + 1; }

int leaf(int value) {
  value *= 3;
  return step(value);
}

int main(int argc, char** argv) { return leaf(argc) + mix(argv[0][0]); }
