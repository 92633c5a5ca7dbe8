/* The packets of Arm's Statistical Profiling Extension. */
#pragma once

#include "libbase/cursor.h"

enum spe_packet_kind {
	SPE_UNKNOWN,
	SPE_PADDING,
	SPE_END,
	SPE_TIMESTAMP, /* also ends a record */
	SPE_EVENTS,
	SPE_SOURCE,
	SPE_CONTEXT,
	SPE_OPERATION,
	SPE_ADDRESS,
	SPE_COUNTER,
};

/* The indexes of addresses, of counters, and of operations. */
enum {
	SPE_PC,
	SPE_TARGET,
	SPE_DATA,
	SPE_PHYSICAL,
	SPE_LAST_TARGET
};
enum {
	SPE_TOTAL
};
enum {
	SPE_OTHER,
	SPE_LOAD_OR_STORE,
	SPE_BRANCH
};

struct spe_packet {
	enum spe_packet_kind kind;
	unsigned index;
	uint64_t payload;
};

/* Returns false, and leaves the cursor alone, where no whole packet is left. */
bool spe_packet_next(struct cursor *c, struct spe_packet *out);
/* The virtual address in a payload, without its tag or level. */
uint64_t spe_address(uint64_t payload);
/* The exception level in the payload of a code address. */
static inline unsigned spe_level(uint64_t payload)
{
	return payload >> 61 & 3;
}

/* Appends a line for each packet of a record whose timestamp stands for `time`. */
void spe_packets_describe(struct cursor record, int64_t time, struct buf *out);
