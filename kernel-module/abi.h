/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/* What oprofiled and the module say to each other. */
#ifndef OPROFILE_ABI_H
#define OPROFILE_ABI_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* Under /dev, in a PV domain only. One process at a time may have it open. */
#define OPROFILE_DEVICE "oprofile-xen"
#define OPROFILE_ABI_VERSION 1

struct oprofile_info {
	__u32 version;
	/* The perf tracepoint that carries the samples. */
	__u32 tracepoint;
	/* Where in its raw data the struct oprofile_sample is. */
	__u32 sample_offset;
	/* Where its 32-bit locator of the callers is: their size in bytes << 16 | their offset. */
	__u32 callers_offset;
};

/* The record's task is the one that the sample interrupted, except in Xen's mode. */
struct oprofile_sample {
	__u64 address;
	__u32 vcpu;
	__u8 mode;
	__u8 counter;
	__u16 reserved;
};

/* Where this domain's rings are, one for each vCPU. */
struct oprofile_rings {
	__u64 machine_address;
	__u32 count;
	__u32 stride;
};

#define OPROFILE_GET_INFO _IOR('o', 0xa0, struct oprofile_info)
/*
 * Asks Xen for the rings, and relays their samples from then on. Xen does not tell where rings
 * are that were never given back, so the argument brings the last answer, or zeros.
 */
#define OPROFILE_TAKE_RINGS _IOWR('o', 0xa1, struct oprofile_rings)
#define OPROFILE_DROP_RINGS _IO('o', 0xa2)
/* Relays what the rings hold, and gives the samples that Xen has lost since the last call. */
#define OPROFILE_FLUSH _IOR('o', 0xa3, __u64)
/* The hypercalls enable_virq and disable_virq, for a guest. */
#define OPROFILE_JOIN _IO('o', 0xa4)
#define OPROFILE_LEAVE _IO('o', 0xa5)

#endif
