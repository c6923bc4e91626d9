/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OPROFILE_RINGS_H
#define OPROFILE_RINGS_H

#include "abi.h"

/* The caller serialises these. Each is described at its ioctl, in abi.h. */
void rings_describe(struct oprofile_info *info);
int rings_take(struct oprofile_rings *place);
void rings_drop(void);
u64 rings_flush(void);

#endif
