/* What a perf.data says of its events and of its machine. */
#pragma once

#include "events/record/bytes.h"
#include "events/record/record.h"
#include "events/spe/sample.h"
#include "libbase/intmap.h"
#include "libbase/strpool.h"

#define PERF_BUILD_ID_TEXT 41

/* One perf_event_attr. */
struct perf_attr {
	char *name; /* NULL unless the file has it */
	uint32_t type;
	uint64_t config;
	uint64_t period, frequency; /* one of them is 0 */
	uint64_t sample_type, read_format, branch_type, user_registers, interrupt_registers;
	uint64_t flags; /* the bit fields, in the order of their declaration */
	unsigned precise;
	int32_t clock; /* -1 for the scheduler's clock */
	uint64_t samples;
	uint32_t event; /* set by the caller: the event number that its samples get */
};

enum perf_attr_flag {
	ATTR_INHERIT = 1 << 1,
	ATTR_NO_USER = 1 << 4,
	ATTR_NO_KERNEL = 1 << 5,
	ATTR_NO_HYPERVISOR = 1 << 6,
	ATTR_FREQUENCY = 1 << 10,
	ATTR_IDS_ON_ALL = 1 << 18,
	ATTR_NO_HOST = 1 << 19,
	ATTR_NO_GUEST = 1 << 20,
	ATTR_OWN_CLOCK = 1 << 25,
};

/* What is known of one path. */
struct perf_path {
	char build_id[PERF_BUILD_ID_TEXT]; /* a short one may be padded with zeroes */
	uint64_t inode;
	bool is_ambiguous; /* the path named several different files */
};

/* The functions below read numbers in the recording's byte order. */
/* All zeroes is empty. Texts are NULL where the file has none. */
struct perf_facts {
	bool is_big_endian;
	VEC(struct perf_attr *) attrs;
	struct intmap by_id;
	char *host, *release, *machine, *command;
	char *nodes; /* as in "0:0-3 1:4-7" */
	uint32_t cpus;
	uint64_t midr;
	int64_t wall_offset; /* wall time minus the recording's clock; 0 if unknown */
	struct strpool paths;
	VEC(struct perf_path) of_paths;
	struct perf_attr *spe; /* the event whose AUX data is SPE */
	struct spe_clock spe_clock;
};

/* Reads an attr of any size, and steps over it. Returns NULL for a malformed one. */
struct perf_attr *perf_facts_add_attr(struct perf_facts *facts, struct perf_bytes *in);
void perf_facts_add_ids(struct perf_facts *facts, struct perf_attr *attr, struct perf_bytes ids);
/* Reads one feature section of the header. Unknown features are ignored. */
void perf_facts_add_feature(struct perf_facts *facts, uint64_t feature, struct perf_bytes in);
/* Reads one of the records that perf adds to the kernel's, without its header. Returns false for an
 * unknown type. */
bool perf_facts_add_record(struct perf_facts *facts, uint32_t type, uint16_t misc,
			   struct perf_bytes in);
/* Returns the entry for a path, adding it if it is new. Valid until the next call. */
NOT_NULL struct perf_path *perf_facts_path(struct perf_facts *facts, const char *path);
/* Returns the event's name from the file, or else a name in perf's spelling. The caller frees
 * it. */
NOT_NULL char *perf_attr_name(const struct perf_attr *attr);
void perf_facts_release(struct perf_facts *facts);
