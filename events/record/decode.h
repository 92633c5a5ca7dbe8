/* Decodes the kernel's records, from a live ring or from a perf.data. */
#pragma once

#include "events/record/bytes.h"
#include "events/record/record.h"

/* The members of a perf_event_attr that decide what its records hold. */
struct record_layout {
	uint64_t sample_type, read_format, branch_type, user_registers, interrupt_registers;
	bool has_trailers; /* sample_id_all */
	bool is_big_endian;
};

/* What a record holds beyond a struct record. The cursors are empty where it has no such part. */
struct record_extras {
	uint32_t type;
	uint16_t misc;
	bool has_time;
	struct cursor readings; /* the PERF_SAMPLE_READ part */
	struct cursor branches; /* each has its source, its target and flags, in 64 bits each */
	struct cursor raw;	/* the PERF_SAMPLE_RAW part */
	struct cursor build_id; /* of the mapped file */
};

/* Decodes one record, header included. A sample's call chain and registers stay as they were
 * recorded. Returns false for a malformed record. */
bool record_decode_as(const struct record_layout *layout, struct cursor bytes, struct record *out,
		      struct record_extras *extras);
/* A faster record_decode_as() for one of our own events. It also decodes the payloads of our BPF
 * programs. */
bool record_decode(const void *bytes, size_t len, uint64_t sample_type, struct record *out);
