/* The fields that a live record and one in a perf.data have alike. */
#pragma once

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "events/record/record.h"

struct perf_bytes {
	struct cursor c;
	bool is_big_endian;
};

static inline uint64_t perf_u64(struct perf_bytes *in)
{
	return in->is_big_endian ? be64toh(cursor_u64(&in->c)) : le64toh(cursor_u64(&in->c));
}

static inline uint32_t perf_u32(struct perf_bytes *in)
{
	return in->is_big_endian ? be32toh(cursor_u32(&in->c)) : le32toh(cursor_u32(&in->c));
}

static inline uint16_t perf_u16(struct perf_bytes *in)
{
	return (uint16_t)cursor_fixed(&in->c, 2, in->is_big_endian);
}

static inline void take_map_place(struct perf_bytes *in, struct record *out)
{
	out->pid = perf_u32(in);
	out->tid = perf_u32(in);
	out->mapping.start = perf_u64(in);
	if (__builtin_add_overflow(out->mapping.start, perf_u64(in), &out->mapping.end))
		out->mapping.end = UINT64_MAX;
	out->mapping.offset = perf_u64(in);
}

static inline void take_map_inode(struct perf_bytes *in, struct mapping *out)
{
	uint32_t major = perf_u32(in);

	out->device = makedev(major, perf_u32(in));
	out->inode = perf_u64(in);
	cursor_take(&in->c, 8); /* its generation */
}

static inline void take_map_flags(struct perf_bytes *in, struct mapping *out)
{
	cursor_take(&in->c, 4); /* the protection */
	out->is_shared = perf_u32(in) & MAP_SHARED;
}

static inline void take_task_and_parent(struct perf_bytes *in, struct record *out)
{
	out->pid = perf_u32(in);
	out->parent.pid = perf_u32(in);
	out->tid = perf_u32(in);
	out->parent.tid = perf_u32(in);
}

static inline void take_kernel_symbol(struct perf_bytes *in, struct record *record)
{
	record->mapping.start = perf_u64(in);
	uint32_t size = perf_u32(in);

	if (perf_u16(in) == PERF_RECORD_KSYMBOL_TYPE_BPF)
		record->kind = RECORD_BPF;
	record->mapping.end = record->mapping.start +
			      (perf_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER ? 0 : size);
	record->text = cursor_string(&in->c);
}
