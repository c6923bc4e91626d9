// SPDX-License-Identifier: GPL-2.0-or-later
// Keeps a hash function of the kernel busy.   usage: kernel_hash ALGORITHM SECONDS
#include <linux/if_alg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "burn.h"

int main(int argc, char** argv) {
  static char block[1 << 16];
  struct sockaddr_alg algorithm = {.salg_family = AF_ALG, .salg_type = "hash"};
  if (argc != 3) return 2;
  snprintf((char*)algorithm.salg_name, sizeof algorithm.salg_name, "%s", argv[1]);

  const int transform = socket(AF_ALG, SOCK_SEQPACKET, 0);
  const int bound = bind(transform, (struct sockaddr*)&algorithm, sizeof algorithm);
  const int hash = bound == 0 ? accept(transform, NULL, NULL) : -1;
  while (thread_seconds() < strtod(argv[2], NULL)) {
    if (write(hash, block, sizeof block) < 0) {
      perror(argv[1]);
      return 1;
    }
  }
  return 0;
}
