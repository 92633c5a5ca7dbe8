#include "events/spe/live.h"

#include <sys/mman.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"

#define CLOCK_SHIFT 24

int spe_area_map(struct spe_area *area, struct ring *ring, int fd, int cpu, size_t size)
{
	scoped(free_pointer) char *path =
		eformat("/sys/devices/system/cpu/cpu%d/regs/identification/midr_el1", cpu);
	scoped(free_pointer) char *midr = file_first_line(AT_FDCWD, path);

	ring->control->aux_offset = ring->size + (size_t)getpagesize();
	ring->control->aux_size = size;
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			    (off_t)ring->control->aux_offset);

	if (memory == MAP_FAILED)
		return errno;
	*area = (struct spe_area){ .data = memory,
				   .size = size,
				   .has_common_sources = midr && spe_has_common_sources(strtoull(
									 midr, NULL, 16)) };
	return 0;
}

/* The kernel's own conversion leads to the scheduler's clock, but our other records use the
 * monotonic clock. That clock is slewed, so it is matched to the counter again at each call. */
void spe_area_set_clock(struct spe_area *area)
{
	uint64_t ticks = 0;
	uint64_t hz = 0;

#ifdef __aarch64__
	__asm__ volatile("isb; mrs %0, cntvct_el0; mrs %1, cntfrq_el0" : "=r"(ticks), "=r"(hz));
#endif
	area->clock =
		(struct spe_clock){ .shift = CLOCK_SHIFT,
				    .multiplier = ((uint64_t)SECOND << CLOCK_SHIFT) / MAX(hz, 1) };
	area->clock.zero = (uint64_t)(clock_monotonic() - spe_time(&area->clock, ticks));
}

void spe_area_take(struct spe_area *area, struct perf_event_mmap_page *control)
{
	uint64_t head = __atomic_load_n(&control->aux_head, __ATOMIC_ACQUIRE);
	size_t size = MIN(head - control->aux_tail, area->size);
	size_t at = (head - size) % area->size;
	size_t first = MIN(size, area->size - at);

	area->taken.len -= area->used;
	if (area->used)
		memmove(area->taken.data, area->taken.data + area->used, area->taken.len);
	area->used = 0;
	buf_put(&area->taken, area->data + at, first);
	buf_put(&area->taken, area->data, size - first);
	__atomic_store_n(&control->aux_tail, head, __ATOMIC_RELEASE);
}

size_t spe_area_peek(struct spe_area *area, struct record *out, uint64_t *broken)
{
	struct cursor c = cursor_from(cursor_of(&area->taken), area->used);
	struct spe_record spe;

	while (spe_record_next(&c, &spe)) {
		*broken += spe.skipped + !spe.has_pc;
		area->used = c.at - (spe.has_pc ? spe.bytes.len : 0);
		if (!spe.has_pc)
			continue;
		spe_make_sample(&spe, area->has_common_sources, out);
		out->time = spe.has_ticks ? spe_time(&area->clock, spe.ticks) : 0;
		return spe.bytes.len;
	}
	while (area->used < area->taken.len && !area->taken.data[area->used])
		area->used++;
	return 0;
}

void spe_area_release(struct spe_area *area)
{
	if (area->data)
		munmap((void *)area->data, area->size);
	buf_release(&area->taken);
}
