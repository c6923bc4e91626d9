// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "device.h"

/* Only opcontrol and oprofiled read it, in /sys. */
static int timer;
module_param(timer, int, 0644);
MODULE_PARM_DESC(timer, "make opcontrol sample on the timer, even where there are counters");

static int __init oprofile_init(void)
{
	return oprofile_device_init();
}
module_init(oprofile_init);

static void __exit oprofile_exit(void)
{
	oprofile_device_exit();
}
module_exit(oprofile_exit);

MODULE_DESCRIPTION("Gives xenoprof's samples their process, for oprofile-ng");
MODULE_LICENSE("GPL");
