#include "events/spe/sample.h"

#include <linux/perf_event.h>

#include "events/spe/packet.h"
#include "libbase/memory_source.h"

#define LONGEST_RECORD 4096

/* The database names the labels in this order. Up to LABEL_MISALIGNED, they are the bits of an
 * events packet. */
enum label {
	LABEL_EXCEPTION,
	LABEL_RETIRED,
	LABEL_L1D,
	LABEL_L1D_MISS,
	LABEL_TLB,
	LABEL_TLB_MISS,
	LABEL_NOT_TAKEN,
	LABEL_BRANCH_MISS,
	LABEL_LLC,
	LABEL_LLC_MISS,
	LABEL_REMOTE,
	LABEL_MISALIGNED,
	LABEL_LOAD,
	LABEL_STORE,
	LABEL_BRANCH,
};

static void take_packet(struct spe_record *out, struct spe_packet packet)
{
	if (packet.kind == SPE_ADDRESS && packet.index == SPE_PC) {
		out->has_pc = true;
		out->pc = packet.payload;
	} else if (packet.kind == SPE_ADDRESS && packet.index == SPE_DATA) {
		out->data = packet.payload;
	} else if (packet.kind == SPE_COUNTER && packet.index == SPE_TOTAL) {
		out->latency = packet.payload;
	} else if (packet.kind == SPE_EVENTS) {
		out->events = packet.payload;
	} else if (packet.kind == SPE_SOURCE) {
		out->has_source = true;
		out->source = packet.payload;
	} else if (packet.kind == SPE_CONTEXT) {
		out->tid = (uint32_t)packet.payload;
	} else if (packet.kind == SPE_OPERATION) {
		out->has_operation = true;
		out->operation = packet.index;
		out->subclass = packet.payload;
	} else if (packet.kind == SPE_TIMESTAMP) {
		out->has_ticks = true;
		out->ticks = packet.payload;
	}
	out->unknown += packet.kind == SPE_UNKNOWN;
}

bool spe_record_next(struct cursor *c, struct spe_record *out)
{
	struct cursor ahead = *c;
	size_t start = c->at;
	struct spe_packet packet;

	*out = (struct spe_record){ .tid = NO_PID };
	for (size_t at = start; spe_packet_next(&ahead, &packet); at = ahead.at) {
		if (packet.kind == SPE_PADDING && at == start) {
			start = ahead.at;
			continue;
		}
		if (out->has_pc && packet.kind == SPE_ADDRESS && packet.index == SPE_PC) {
			*out = (struct spe_record){ .tid = NO_PID, .skipped = out->skipped + 1 };
			start = at;
		}
		take_packet(out, packet);
		bool is_endless = ahead.at - start > LONGEST_RECORD;

		if (packet.kind == SPE_END || packet.kind == SPE_TIMESTAMP || is_endless) {
			out->has_pc &= !is_endless;
			out->bytes = cursor_over(c->data + start, ahead.at - start);
			*c = ahead;
			return true;
		}
	}
	return false;
}

int64_t spe_time(const struct spe_clock *clock, uint64_t ticks)
{
	unsigned shift = clock->shift & 63;

	if (clock->mask)
		ticks = clock->cycles + ((ticks - clock->cycles) & clock->mask);
	return (int64_t)(clock->zero + (ticks >> shift) * clock->multiplier +
			 ((ticks & ((UINT64_C(1) << shift) - 1)) * clock->multiplier >> shift));
}

bool spe_has_common_sources(uint64_t midr)
{
	return (midr >> 24 & 0xff) == 0x41;
}

static uint64_t level_by_source(uint64_t source)
{
	static const uint64_t levels[] = {
		[0] = PERF_MEM_S(LVL, L1),
		[8] = PERF_MEM_S(LVL, L2),
		[9] = PERF_MEM_S(LVL, L2) | SNOOPX_PEER,  /* from another core */
		[10] = PERF_MEM_S(LVL, L3) | SNOOPX_PEER, /* from the same cluster */
		[11] = PERF_MEM_S(LVL, L3) | PERF_MEM_S(SNOOP, HIT),
		[12] = PERF_MEM_S(LVL, L3) | SNOOPX_PEER, /* from another cluster */
		[13] = PERF_MEM_S(LVL, REM_CCE1) | PERF_MEM_S(REMOTE, REMOTE) | SNOOPX_PEER,
		[14] = PERF_MEM_S(LVL, LOC_RAM),
	};

	uint64_t level = source < ARRAY_LEN(levels) ? levels[source] : 0;

	/* Remote accesses get no HIT bit, because with it they would count as DRAM hits too. */
	return level && !(level & PERF_MEM_S(REMOTE, REMOTE)) ? level | PERF_MEM_S(LVL, HIT)
							      : level;
}

static uint64_t level_by_events(uint64_t events)
{
	uint64_t level = events >> LABEL_REMOTE & 1 ? PERF_MEM_S(LVL, REM_CCE1) : 0;

	if (events >> LABEL_LLC & 3)
		return level | PERF_MEM_S(LVL, L3) |
		       (events >> LABEL_LLC_MISS & 1 ? PERF_MEM_S(LVL, MISS)
						     : PERF_MEM_S(LVL, HIT));
	if (events >> LABEL_L1D & 3)
		return level | PERF_MEM_S(LVL, L1) |
		       (events >> LABEL_L1D_MISS & 1 ? PERF_MEM_S(LVL, MISS)
						     : PERF_MEM_S(LVL, HIT));
	return level;
}

static uint64_t source_of(const struct spe_record *spe, bool has_common_sources)
{
	bool is_atomic = (spe->subclass & 0xe2) == 2 && (spe->subclass & 0xc);
	uint64_t source = is_atomic ? PERF_MEM_S(LOCK, LOCKED) : 0;

	if (spe->subclass & 1)
		return source | PERF_MEM_S(OP, STORE) |
		       (has_common_sources ? PERF_MEM_S(LVL, NA) : level_by_events(spe->events));
	return source | PERF_MEM_S(OP, LOAD) |
	       (has_common_sources && spe->has_source ? level_by_source(spe->source)
						      : level_by_events(spe->events));
}

void spe_make_sample(const struct spe_record *spe, bool has_common_sources, struct record *out)
{
	struct sample *sample = &out->sample;

	*out = (struct record){ .kind = RECORD_SAMPLE, .pid = NO_PID, .tid = spe->tid };
	sample->ip = spe_address(spe->pc);
	sample->mode = spe_level(spe->pc) ? MODE_KERNEL : MODE_USER;
	sample->latency = spe->latency;
	sample->packets = spe->bytes;
	sample->labels = spe->events & ((1U << LABEL_LOAD) - 1);
	if (spe->has_operation && spe->operation == SPE_BRANCH)
		sample->labels |= 1U << LABEL_BRANCH;
	if (spe->has_operation && spe->operation == SPE_LOAD_OR_STORE) {
		sample->labels |= 1U << (spe->subclass & 1 ? LABEL_STORE : LABEL_LOAD);
		sample->data = spe_address(spe->data);
		sample->source = source_of(spe, has_common_sources);
	}
}
