// SPDX-License-Identifier: GPL-2.0-only
/*
 * This domain's xenoprof rings. Xen interrupts a vCPU when it has put a sample in its ring, and
 * only then is it known which task the sample belongs to.
 */
#include <linux/capability.h>
#include <linux/cpuhotplug.h>
#include <linux/interrupt.h>
#include <linux/security.h>
#include <linux/slab.h>
#include <linux/smp.h>
#include <linux/vmalloc.h>
#include <asm/xen/page.h>
#include <xen/events.h>

#include "rings.h"
#include "xenoprof.h"

#define CREATE_TRACE_POINTS
#include "trace.h"

#define MAX_CALLERS 127
/* Xen cuts this down to what fits in its pages. */
#define ENTRIES_WANTED 8192

/* A ring is read only on its own CPU, with interrupts off, so Xen is never halfway through. */
struct reader {
	struct xenoprof_ring *ring;
	int irq;
	u64 lost_reported;
	u64 callers[MAX_CALLERS];
};

static struct reader *readers; /* by CPU, which in a PV domain is the vCPU */
static unsigned int reader_count;
static u32 ring_size;
static void *mapping;
static unsigned int mapped_pages;
static enum cpuhp_state hotplug_state;

static u32 after(u32 index)
{
	return index + 1 < ring_size ? index + 1 : 0;
}

/* Relays the sample at this index, and returns the index of the next. */
static u32 relay_sample(struct reader *reader, u32 at, u32 head)
{
	const struct xenoprof_entry *entries = reader->ring->entries;
	bool has_callers = entries[at].address == XENOPROF_ESCAPE;
	struct oprofile_sample sample = { .vcpu = reader - readers };
	unsigned int depth = 0;

	if (has_callers) {
		at = after(at);
		if (at == head)
			return at;
	}
	sample.address = entries[at].address;
	sample.mode = entries[at].mode;
	sample.counter = entries[at].counter;
	for (at = after(at); has_callers && at != head; at = after(at)) {
		if (entries[at].address == XENOPROF_ESCAPE)
			break;
		if (depth < MAX_CALLERS)
			reader->callers[depth++] = entries[at].address;
	}
	trace_xenoprof_sample(&sample, reader->callers, depth);
	return at;
}

static void drain(void *data)
{
	struct reader *reader = data;
	/* Pairs with Xen, which writes an entry before it moves the head. */
	u32 head = smp_load_acquire(&reader->ring->head);
	u32 at = reader->ring->tail;

	if (head >= ring_size || at >= ring_size)
		return;
	while (at != head)
		at = relay_sample(reader, at, head);
	/* Xen may reuse the entries from here on. */
	smp_store_release(&reader->ring->tail, head);
}

static irqreturn_t on_virq(int irq, void *data)
{
	drain(data);
	return IRQ_HANDLED;
}

static int bind_cpu(unsigned int cpu)
{
	int irq;

	if (cpu >= reader_count)
		return 0;
	irq = bind_virq_to_irqhandler(VIRQ_XENOPROF, cpu, on_virq, IRQF_PERCPU | IRQF_NOBALANCING,
				      KBUILD_MODNAME, &readers[cpu]);
	if (irq < 0)
		return irq;
	readers[cpu].irq = irq;
	return 0;
}

static int unbind_cpu(unsigned int cpu)
{
	if (cpu < reader_count)
		unbind_from_irqhandler(readers[cpu].irq, &readers[cpu]);
	return 0;
}

static int set_page(unsigned int page, pte_t pte)
{
	return HYPERVISOR_update_va_mapping((unsigned long)mapping + page * PAGE_SIZE, pte,
					    UVMF_INVLPG | UVMF_ALL);
}

static void unmap_rings(void)
{
	unsigned int page;

	/* Xen counts this domain's references, and shares no page again that still has one. */
	for (page = 0; page < mapped_pages; page++)
		set_page(page, __pte_ma(0));
	vunmap(mapping);
	mapping = NULL;
}

/* The pages are Xen's and have no struct page, so the zero page first holds their place. */
static int map_rings(const struct oprofile_rings *place)
{
	u64 pages = DIV_ROUND_UP((u64)place->count * place->stride, PAGE_SIZE);
	unsigned long mfn = place->machine_address >> PAGE_SHIFT;
	struct page *placeholders[XENOPROF_MAX_PAGES];
	unsigned int page;

	if (!pages || pages > XENOPROF_MAX_PAGES || place->stride <= sizeof(struct xenoprof_ring))
		return -EINVAL;
	for (page = 0; page < pages; page++) {
		/* A remembered address may be ordinary memory after a migration. */
		if (bfn_to_local_pfn(mfn + page) != INVALID_P2M_ENTRY)
			return -EBUSY;
		placeholders[page] = ZERO_PAGE(0);
	}
	mapping = vmap(placeholders, pages, VM_MAP, PAGE_KERNEL_RO);
	if (!mapping)
		return -ENOMEM;
	mapped_pages = pages;
	for (page = 0; page < pages; page++) {
		if (set_page(page, mfn_pte(mfn + page, PAGE_KERNEL))) {
			unmap_rings();
			return -EBUSY;
		}
	}
	return 0;
}

static int find_rings(struct oprofile_rings *place)
{
	struct xenoprof_buffer buffer = { .entries_wanted = ENTRIES_WANTED };
	int error = xenoprof_op(XENOPROF_GET_BUFFER, &buffer);

	/* Only a caller who may touch raw memory is believed about an address. */
	if (error == -EBUSY && place->machine_address && capable(CAP_SYS_RAWIO) &&
	    !security_locked_down(LOCKDOWN_DEV_MEM))
		return 0;
	if (error)
		return error;
	place->machine_address = buffer.machine_address;
	place->count = buffer.count;
	place->stride = buffer.stride;
	return 0;
}

static int start_readers(const struct oprofile_rings *place)
{
	unsigned int cpu;
	int state;

	reader_count = min(place->count, nr_cpu_ids);
	ring_size = (place->stride - sizeof(struct xenoprof_ring)) / sizeof(struct xenoprof_entry);
	for (cpu = 0; cpu < reader_count; cpu++) {
		struct xenoprof_ring *ring = mapping + cpu * place->stride;

		if (ring->vcpu != cpu || ring->size != ring_size)
			return -EBUSY;
		readers[cpu].ring = ring;
		readers[cpu].lost_reported = READ_ONCE(ring->lost_samples);
	}
	state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "oprofile:online", bind_cpu, unbind_cpu);
	if (state < 0)
		return state;
	hotplug_state = state;
	return 0;
}

int rings_take(struct oprofile_rings *place)
{
	int error;

	if (readers)
		return -EALREADY;
	readers = kvcalloc(nr_cpu_ids, sizeof(*readers), GFP_KERNEL);
	if (!readers)
		return -ENOMEM;
	error = find_rings(place);
	if (error)
		goto free;
	error = map_rings(place);
	if (error)
		goto free;
	error = start_readers(place);
	if (!error)
		return 0;

	unmap_rings();
free:
	kvfree(readers);
	readers = NULL;
	return error;
}

void rings_drop(void)
{
	if (!readers)
		return;
	cpuhp_remove_state(hotplug_state);
	unmap_rings();
	kvfree(readers);
	readers = NULL;
}

/* Xen raises no interrupt for a sample in its own code. An offline CPU's ring waits for it. */
u64 rings_flush(void)
{
	unsigned int cpu;
	u64 lost = 0;

	for (cpu = 0; readers && cpu < reader_count; cpu++) {
		struct reader *reader = &readers[cpu];
		u64 total = READ_ONCE(reader->ring->lost_samples);

		if (READ_ONCE(reader->ring->head) != READ_ONCE(reader->ring->tail))
			smp_call_function_single(cpu, drain, reader, true);
		lost += total - reader->lost_reported;
		reader->lost_reported = total;
	}
	return lost;
}

void rings_describe(struct oprofile_info *info)
{
	info->version = OPROFILE_ABI_VERSION;
	info->tracepoint = event_xenoprof_sample.event.type;
	info->sample_offset = offsetof(struct trace_event_raw_xenoprof_sample, sample);
	info->callers_offset = offsetof(struct trace_event_raw_xenoprof_sample, __data_loc_callers);
}
