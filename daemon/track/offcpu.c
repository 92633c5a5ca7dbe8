#include "daemon/track/offcpu.h"

#include "libbase/clock.h"

/* A sampled switch stands for several, so its wait is multiplied, but only up to this long. A
 * thread that switched all the time and then waits for longer has changed its behaviour, and the
 * rest of that wait counts once. */
#define LONGEST_MULTIPLIED (100 * MILLISECOND)
/* A wait is also multiplied for at most this many switch intervals. A longer one may be a wait for
 * the daemon, which the sample itself woke. */
#define MAX_INTERVALS 64

struct offcpu_wait {
	struct kept_trace *trace;
	struct context_key who; /* owns its texts */
	int64_t multiplied_until, counted_until;
	uint64_t factor, period;
};

static void offcpu_wait_free(struct offcpu_wait *offcpu_wait)
{
	if (!offcpu_wait)
		return;
	kept_trace_release(offcpu_wait->trace);
	context_key_release(&offcpu_wait->who);
	free(offcpu_wait);
}

void offcpu_begin(struct offcpu_waits *offcpu_waits, uint64_t task, struct kept_trace *trace,
		  const struct context_key *who, int64_t time, uint64_t factor, int64_t interval,
		  uint64_t period)
{
	struct offcpu_wait *offcpu_wait = ecalloc(1, sizeof(*offcpu_wait));

	*offcpu_wait =
		(struct offcpu_wait){ trace,
				      context_key_copy(who),
				      time + MIN(MAX_INTERVALS * interval, LONGEST_MULTIPLIED),
				      time,
				      factor,
				      MIN(MAX(period, 1), UINT32_MAX) };
	offcpu_wait_free(intmap_put(&offcpu_waits->by_task, task, offcpu_wait));
}

static void count(struct offcpu_waits *offcpu_waits, struct offcpu_wait *offcpu_wait, int64_t now)
{
	uint32_t *carry = &offcpu_waits->carries[kept_trace_hash(offcpu_wait->trace) % CARRIES];
	int64_t multiplied = MIN(now, offcpu_wait->multiplied_until) - offcpu_wait->counted_until;
	uint64_t time = *carry + (uint64_t)MAX(now - offcpu_wait->counted_until, 0) +
			(uint64_t)MAX(multiplied, 0) * (offcpu_wait->factor - 1);
	uint64_t samples = time / offcpu_wait->period;

	*carry = (uint32_t)(time % offcpu_wait->period);
	offcpu_wait->counted_until = MAX(now, offcpu_wait->counted_until);
	if (samples)
		kept_trace_count(offcpu_waits->deferred, offcpu_wait->trace,
				 (struct due){ offcpu_waits->aggregator->open,
					       aggregator_context(offcpu_waits->aggregator->open,
								  &offcpu_wait->who),
					       offcpu_wait->who.event, samples,
					       samples * offcpu_wait->period,
					       offcpu_waits->aggregator->event_count == 1, 0 });
}

void offcpu_end(struct offcpu_waits *offcpu_waits, uint64_t task, int64_t since, int64_t time)
{
	struct offcpu_wait *offcpu_wait = intmap_remove(&offcpu_waits->by_task, task);

	if (!offcpu_wait)
		return;
	offcpu_wait->counted_until = MAX(offcpu_wait->counted_until, since);
	count(offcpu_waits, offcpu_wait, time);
	offcpu_wait_free(offcpu_wait);
}

void offcpu_count_all(struct offcpu_waits *offcpu_waits, int64_t now)
{
	intmap_each(slot, &offcpu_waits->by_task)
		count(offcpu_waits, slot->value, now);
}

void offcpu_forget_all(struct offcpu_waits *offcpu_waits)
{
	intmap_each(slot, &offcpu_waits->by_task)
		offcpu_wait_free(slot->value);
	intmap_release(&offcpu_waits->by_task);
}
