/* The AUX area of a live SPE event. All zeroes is none. */
#pragma once

#include "events/record/ring.h"
#include "events/spe/sample.h"

struct spe_area {
	const uint8_t *data;
	size_t size;
	struct spe_clock clock; /* converts to the monotonic clock */
	bool has_common_sources;

	/* Private. */
	struct buf taken;
	size_t used;
};

/* Maps the area behind the event's ring. Returns 0 or an errno. */
int spe_area_map(struct spe_area *area, struct ring *ring, int fd, int cpu, size_t size);
/* Sets the clock by this machine's counter, if it has one. */
void spe_area_set_clock(struct spe_area *area);
/* Copies out what the SPE unit has written, and returns the space back to the kernel. */
void spe_area_take(struct spe_area *area, struct perf_event_mmap_page *control);
/* Decodes the next sample, which is valid until the next spe_area_take(). Returns its size, or 0 if
 * there is none. Adds the number of incomplete records that it skips to `broken`. */
size_t spe_area_peek(struct spe_area *area, struct record *out, uint64_t *broken);
void spe_area_release(struct spe_area *area);

static inline void spe_area_skip(struct spe_area *area, size_t size)
{
	area->used += size;
}
