// SPDX-License-Identifier: GPL-2.0-only
/* The device through which oprofiled borrows this domain's rings. */
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/mutex.h>
#include <linux/uaccess.h>
#include <xen/xen.h>

#include "device.h"
#include "rings.h"
#include "xenoprof.h"

static DEFINE_MUTEX(state_lock);
static bool is_open;
static bool has_rings;
/* Xen counts every enable_virq, and crashes on a disable_virq for rings that are not ours. */
static bool has_joined;

static int take_rings(struct oprofile_rings __user *argument)
{
	struct oprofile_rings place;
	int error;

	if (copy_from_user(&place, argument, sizeof(place)))
		return -EFAULT;
	error = rings_take(&place);
	if (error)
		return error;
	has_rings = true;
	return copy_to_user(argument, &place, sizeof(place)) ? -EFAULT : 0;
}

static void drop_rings(void)
{
	rings_drop();
	has_rings = false;
}

static int join(void)
{
	int error;

	if (!has_rings || has_joined || xen_initial_domain())
		return -EINVAL;
	error = xenoprof_op(XENOPROF_ENABLE_VIRQ, NULL);
	has_joined = !error;
	return error;
}

/* Xen refuses while it samples. Then dom0 takes this domain off the list when it stops. */
static int leave(void)
{
	drop_rings();
	if (!has_joined)
		return 0;
	has_joined = false;
	return xenoprof_op(XENOPROF_DISABLE_VIRQ, NULL);
}

static int perform(unsigned int command, void __user *argument)
{
	struct oprofile_info info;

	switch (command) {
	case OPROFILE_GET_INFO:
		rings_describe(&info);
		return copy_to_user(argument, &info, sizeof(info)) ? -EFAULT : 0;
	case OPROFILE_TAKE_RINGS:
		return take_rings(argument);
	case OPROFILE_DROP_RINGS:
		drop_rings();
		return 0;
	case OPROFILE_FLUSH:
		return put_user(rings_flush(), (__u64 __user *)argument);
	case OPROFILE_JOIN:
		return join();
	case OPROFILE_LEAVE:
		return leave();
	default:
		return -ENOTTY;
	}
}

static long device_ioctl(struct file *file, unsigned int command, unsigned long argument)
{
	int error;

	mutex_lock(&state_lock);
	error = perform(command, (void __user *)argument);
	mutex_unlock(&state_lock);
	return error;
}

static int device_open(struct inode *inode, struct file *file)
{
	int error;

	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	mutex_lock(&state_lock);
	error = is_open ? -EBUSY : 0;
	is_open = true;
	mutex_unlock(&state_lock);
	return error;
}

static int device_release(struct inode *inode, struct file *file)
{
	mutex_lock(&state_lock);
	leave();
	is_open = false;
	mutex_unlock(&state_lock);
	return 0;
}

static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = OPROFILE_DEVICE,
	.fops = &device_operations,
	.mode = 0600,
};

int oprofile_device_init(void)
{
	return xen_pv_domain() ? misc_register(&device) : 0;
}

void oprofile_device_exit(void)
{
	if (xen_pv_domain())
		misc_deregister(&device);
}
