#include "events/watch/mapping_probe.h"

#include <sys/mman.h>

#include "events/open.h"
#include "events/record/decode.h"
#include "events/record/ring.h"
#include "libbase/os/file.h"

#define PAGES 2 /* a record with the longest path does not fit into one page */

bool mapping_probe(int fd, struct mapping *out)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
					.sample_id_all = 1,
					.mmap_data = 1,
					.mmap2 = 1,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	scoped(fd_close) int event = perf_open(&attr, (struct perf_target){ 0, -1, -1 });
	scoped(ring_release) struct ring ring = { 0 };
	struct record record;

	if (event < 0 || ring_map(&ring, event, PAGES) != 0)
		return false;
	void *probe = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (probe == MAP_FAILED)
		return false;
	munmap(probe, 1);
	ring_begin(&ring);
	for (struct cursor bytes; (bytes = ring_peek(&ring)).len; ring_skip(&ring, bytes.len)) {
		if (record_decode(bytes.data, bytes.len, attr.sample_type, &record) &&
		    record.kind == RECORD_DATA_MAP && record.mapping.start == (uintptr_t)probe) {
			*out = record.mapping;
			return true;
		}
	}
	return false;
}
