/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef OPROFILE_DEVICE_H
#define OPROFILE_DEVICE_H

#if defined(CONFIG_X86_64) && defined(CONFIG_XEN_PV)
/* Both do nothing outside a PV domain. */
int oprofile_device_init(void);
void oprofile_device_exit(void);
#else
static inline int oprofile_device_init(void)
{
	return 0;
}

static inline void oprofile_device_exit(void)
{
}
#endif

#endif
