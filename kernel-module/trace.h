/* SPDX-License-Identifier: GPL-2.0-only */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM oprofile

#if !defined(OPROFILE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define OPROFILE_TRACE_H

#include <linux/tracepoint.h>

#include "abi.h"

/* clang-format off */
TRACE_EVENT(xenoprof_sample,
	TP_PROTO(const struct oprofile_sample *sample, const u64 *callers, unsigned int depth),
	TP_ARGS(sample, callers, depth),

	TP_STRUCT__entry(
		__field_struct(struct oprofile_sample, sample)
		__dynamic_array(u64, callers, depth)
	),

	TP_fast_assign(
		__entry->sample = *sample;
		memcpy(__get_dynamic_array(callers), callers, depth * sizeof(*callers));
	),

	TP_printk("address=%llx mode=%u counter=%u", __entry->sample.address,
		  __entry->sample.mode, __entry->sample.counter)
);
/* clang-format on */

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
