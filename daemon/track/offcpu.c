#include "daemon/track/offcpu.h"

#include "libbase/clock.h"

/* A thread that switched all the time and then waits for longer has changed its ways, and the rest
 * of that wait stands for no others. */
#define LONGEST_MULTIPLIED (100 * MILLISECOND)
/* Nor does a wait for the daemon, which the sample itself woke. */
#define MOST_INTERVALS 64

struct absence {
	struct kept_trace *trace;
	struct context_key who; /* owns its texts */
	int64_t multiplied_until, counted_until;
	uint64_t factor, period;
};

static void absence_free(struct absence *absence)
{
	if (!absence)
		return;
	kept_trace_release(absence->trace);
	free((char *)absence->who.app);
	free((char *)absence->who.comm);
	free((char *)absence->who.cgroup);
	free(absence);
}

void absence_begin(struct absences *absences, uint64_t task, struct kept_trace *trace,
		   const struct context_key *who, int64_t time, uint64_t factor, int64_t interval,
		   uint64_t period)
{
	struct absence *absence = ecalloc(1, sizeof(*absence));

	*absence = (struct absence){
		trace, *who,   time + MIN(MOST_INTERVALS * interval, LONGEST_MULTIPLIED),
		time,  factor, MIN(MAX(period, 1), UINT32_MAX)
	};
	absence->who.app = estrdup(who->app);
	absence->who.comm = estrdup(who->comm);
	absence->who.cgroup = who->cgroup ? estrdup(who->cgroup) : NULL;
	absence_free(intmap_put(&absences->by_task, task, absence));
}

static void count(struct absences *absences, struct absence *absence, int64_t now)
{
	uint32_t *carry = &absences->carries[kept_trace_hash(absence->trace) % CARRIES];
	int64_t multiplied = MIN(now, absence->multiplied_until) - absence->counted_until;
	uint64_t time = *carry + (uint64_t)MAX(now - absence->counted_until, 0) +
			(uint64_t)MAX(multiplied, 0) * (absence->factor - 1);
	uint64_t samples = time / absence->period;

	*carry = (uint32_t)(time % absence->period);
	absence->counted_until = MAX(now, absence->counted_until);
	if (samples)
		kept_trace_count(
			absences->room, absence->trace,
			(struct due){ absences->aggregator->open,
				      aggregator_context(absences->aggregator, &absence->who),
				      absence->who.event, samples, samples * absence->period,
				      absences->aggregator->event_count == 1, 0 });
}

void absence_end(struct absences *absences, uint64_t task, int64_t since, int64_t time)
{
	struct absence *absence = intmap_remove(&absences->by_task, task);

	if (!absence)
		return;
	absence->counted_until = MAX(absence->counted_until, since);
	count(absences, absence, time);
	absence_free(absence);
}

void absences_count(struct absences *absences, int64_t now)
{
	intmap_each(slot, &absences->by_task)
		count(absences, slot->value, now);
}

void absences_forget(struct absences *absences)
{
	intmap_each(slot, &absences->by_task)
		absence_free(slot->value);
	intmap_release(&absences->by_task);
}
