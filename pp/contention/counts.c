#include "pp/contention/counts.h"

#include "libbase/memory_source.h"
#include <linux/perf_event.h>

#define HAS(source, part, flag) (((source)&PERF_MEM_S(part, flag)) != 0)

const struct count_name access_count_names[ACCESS_COUNTS] = {
	[RECORDS] = { "records", "records" },
	[LOCKED] = { "locked", "locked" },
	[LOADS] = { "loads", "loads" },
	[STORES] = { "stores", "stores" },
	[UNPARSED] = { "neither", "neither load nor store" },
	[WITHOUT_ADDRESS] = { "without_address", "without an address" },
	[UNCACHEABLE] = { "uncacheable", "uncacheable loads" },
	[FROM_DEVICE] = { "from_devices", "loads from devices" },
	[MISSES] = { "misses", "load misses" },
	[FILL_BUFFER_HITS] = { "fill_buffer_hits", "fill-buffer hits" },
	[L1_HITS] = { "l1_hits", "L1 hits" },
	[L2_HITS] = { "l2_hits", "L2 hits" },
	[LLC_HITS] = { "llc_hits", "LLC hits, with local HITM" },
	[LOCAL_HITM] = { "local_hitm", "local HITM" },
	[REMOTE_HITM] = { "remote_hitm", "remote HITM" },
	[REMOTE_HITS] = { "remote_hits", "remote cache hits" },
	[LOCAL_DRAM] = { "local_dram", "local DRAM" },
	[REMOTE_DRAM] = { "remote_dram", "remote DRAM" },
	[LOCAL_PEER] = { "local_peer", "local peer hits" },
	[REMOTE_PEER] = { "remote_peer", "remote peer hits" },
	[STORE_L1_HITS] = { "store_l1_hits", "store L1 hits" },
	[STORE_L1_MISSES] = { "store_l1_misses", "store L1 misses" },
	[CLOSE_CALLS] = { "contended", "contended" },
};

static void classify_load(uint64_t source, uint64_t *of)
{
	bool is_remote = HAS(source, REMOTE, REMOTE) && HOPS(source) != HOPS_WITHIN_NODE;
	bool is_peers = source & SNOOPX_PEER;

	of[MISSES] = HAS(source, LVL, MISS);
	if (HAS(source, LVL, HIT)) {
		of[UNCACHEABLE] = HAS(source, LVL, UNC);
		of[FROM_DEVICE] = HAS(source, LVL, IO);
		of[FILL_BUFFER_HITS] = HAS(source, LVL, LFB);
		of[L1_HITS] = HAS(source, LVL, L1);
		of[L2_HITS] = HAS(source, LVL, L2);
		of[LLC_HITS] = HAS(source, LVL, L3);
		of[LOCAL_HITM] = of[LLC_HITS] && HAS(source, SNOOP, HITM);
		of[LOCAL_PEER] = (of[L2_HITS] || of[LLC_HITS]) && is_peers;
		of[LOCAL_DRAM] = HAS(source, LVL, LOC_RAM);
		of[REMOTE_DRAM] =
			HAS(source, LVL, REM_RAM1) || HAS(source, LVL, REM_RAM2) || is_remote;
	}
	if (HAS(source, LVL, REM_CCE1) || HAS(source, LVL, REM_CCE2) || is_remote) {
		of[REMOTE_HITM] = !HAS(source, SNOOP, HIT) && HAS(source, SNOOP, HITM);
		of[REMOTE_PEER] = !HAS(source, SNOOP, HIT) && !of[REMOTE_HITM] && is_peers;
		of[REMOTE_HITS] = HAS(source, SNOOP, HIT) || of[REMOTE_PEER];
	}
}

struct access_counts access_classify(uint64_t source, bool has_address)
{
	struct access_counts counts = { 0 };
	uint64_t *of = counts.of;

	of[RECORDS] = 1;
	of[LOCKED] = HAS(source, LOCK, LOCKED);
	of[LOADS] = HAS(source, OP, LOAD);
	of[STORES] = !of[LOADS] && HAS(source, OP, STORE);
	of[UNPARSED] = !of[LOADS] && !of[STORES];
	of[WITHOUT_ADDRESS] = !of[UNPARSED] && !has_address;
	if (of[LOADS] && has_address)
		classify_load(source, of);
	if (of[STORES] && has_address && HAS(source, LVL, L1)) {
		of[STORE_L1_HITS] = HAS(source, LVL, HIT);
		of[STORE_L1_MISSES] = HAS(source, LVL, MISS);
	}
	return counts;
}

uint64_t access_loads_served(const struct access_counts *counts)
{
	const uint64_t *of = counts->of;

	return of[FILL_BUFFER_HITS] + of[L1_HITS] + of[L2_HITS] + of[LLC_HITS] + of[REMOTE_HITM] +
	       of[REMOTE_HITS] + of[LOCAL_DRAM] + of[REMOTE_DRAM];
}

void access_counts_add(struct access_counts *sum, const struct access_counts *more)
{
	for (size_t i = 0; i < ACCESS_COUNTS; i++)
		sum->of[i] += more->of[i];
}
