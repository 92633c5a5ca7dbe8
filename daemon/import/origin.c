#include "daemon/import/origin.h"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include "events/open.h"
#include "events/record/decode.h"
#include "events/record/ring.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

/* The scheduler's clock can be read only from a perf record, so this triggers one. */
static int64_t scheduler_clock(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_DUMMY,
					.sample_type = PERF_SAMPLE_TIME,
					.sample_id_all = 1,
					.comm = 1,
					.exclude_kernel = 1 };
	scoped(fd_close) int fd = perf_open(&attr, (struct perf_target){ 0, -1, -1 });
	scoped(ring_release) struct ring ring = { 0 };
	struct record record;
	char name[16];

	if (fd < 0 || ring_map(&ring, fd, 1) != 0 || prctl(PR_GET_NAME, name) != 0 ||
	    prctl(PR_SET_NAME, name) != 0 || !ring_begin(&ring))
		return clock_monotonic();
	struct cursor bytes = ring_peek(&ring);

	return record_decode(bytes.data, bytes.len, attr.sample_type, &record) ? record.time
									       : clock_monotonic();
}

struct origin origin_of(const struct perf_recording *recording)
{
	const struct perf_facts *facts = &recording->facts;
	int32_t clock = (*facts->attrs.at)->clock;
	int64_t now = clock_wall();
	int64_t ended =
		recording->container.modified > 0 ? MIN(recording->container.modified, now) : now;
	struct utsname here = { 0 };

	uname(&here);
	struct origin origin = { .may_be_here = !facts->host || streq(facts->host, here.nodename),
				 .wall_offset = facts->wall_offset };

	origin.is_here = facts->host && origin.may_be_here && facts->release &&
			 streq(facts->release, here.release);
	origin.is_guessed = !origin.wall_offset || origin.wall_offset > now ||
			    origin.wall_offset < -recording->last_record;
	if (!origin.is_guessed)
		return origin;
	origin.wall_offset = ended - recording->last_record;
	/* Within the same boot, the clock's present offset is exact. After a reboot it gives a time
	 * later than the file's, unless the file was copied, so take the earlier of the two. */
	if (origin.may_be_here && clock < CLOCK_TAI) {
		int64_t reading = clock < 0 ? scheduler_clock() : clock_ns(clock);

		if (recording->last_record && reading >= recording->last_record)
			origin.wall_offset = MIN(origin.wall_offset, now - reading);
	}
	return origin;
}
