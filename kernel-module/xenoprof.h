/* SPDX-License-Identifier: GPL-2.0-only */
/* As much of Xen's xenoprof hypercall as a domain needs for its own samples. */
#ifndef OPROFILE_XENOPROF_H
#define OPROFILE_XENOPROF_H

#include <linux/types.h>
#include <asm/xen/hypercall.h>

#define XENOPROF_ENABLE_VIRQ 8
#define XENOPROF_DISABLE_VIRQ 11
#define XENOPROF_GET_BUFFER 14

#define XENOPROF_MAX_PAGES 32
/* With backtraces on, this address comes before each sample and its callers. */
#define XENOPROF_ESCAPE (~0ULL)

struct xenoprof_buffer {
	s32 entries_wanted;
	s32 count;
	s32 stride;
	u64 machine_address;
};

struct xenoprof_entry {
	u64 address;
	u8 mode;
	u8 counter;
};

struct xenoprof_ring {
	u32 head, tail, size, vcpu;
	u64 xen_samples, kernel_samples, user_samples, lost_samples;
	struct xenoprof_entry entries[];
};

static inline int xenoprof_op(unsigned int op, void *argument)
{
	return _hypercall2(int, xenoprof_op, op, argument);
}

#endif
