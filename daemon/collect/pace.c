#include "daemon/collect/pace.h"

#include "libbase/clock.h"
#include "libbase/util.h"

/* After a new file was mapped: long enough for a program's first samples at 99 Hz. */
#define ALERT_PACE (20 * MILLISECOND)
#define AWAITED_PACE (10 * MILLISECOND)
#define ALERT_FOR (50 * MILLISECOND)
#define HURRIED_PACE (50 * MILLISECOND)
#define HURRIED_FOR SECOND
#define BUSY_PACE (300 * MILLISECOND)
#define BUSY_FOR (2 * SECOND)
#define WARY_FOR (10 * SECOND) /* after a file has changed, more may */
#define QUIET_PACE SECOND
#define RELAXED_PACE (3 * SECOND) /* while the timer's program looks out for new files */

#define LOAD_AVERAGED_OVER SECOND
/* Each helper is called in at this much more load, and sent away at half of the load that called
 * it. */
#define LOAD_PER_HELPER 0.125
#define LOAD_FOR_FIRST_HELPER 0.25

static double load_for(unsigned helpers)
{
	return LOAD_FOR_FIRST_HELPER + LOAD_PER_HELPER * (helpers - 1);
}

void pace_note_drain(struct pace *pace, int64_t begun, int64_t ended, unsigned spare_cpus)
{
	int64_t interval = MAX(ended - (pace->drained_at + pace->took), 1);
	double weight = MIN((double)interval / LOAD_AVERAGED_OVER, 1);

	pace->drained_at = begun;
	pace->took = ended - begun;
	pace->load += weight * (MIN((double)pace->took / (double)interval, 1) - pace->load);
	if (pace->helpers < spare_cpus && pace->load > load_for(pace->helpers + 1))
		pace->helpers++;
	else if (pace->helpers && pace->load < load_for(pace->helpers) / 2)
		pace->helpers--;
}

static bool is_alert(const struct pace *pace)
{
	return pace->drained_at - pace->new_file_at < ALERT_FOR;
}

static int64_t usual_next(const struct pace *pace)
{
	int64_t last = pace->drained_at;

	if (pace->is_awaited)
		return last + AWAITED_PACE;
	if (is_alert(pace))
		return last < pace->new_file_at ? pace->new_file_at : last + ALERT_PACE;
	if (last - pace->last_miss < HURRIED_FOR)
		return last + HURRIED_PACE;
	bool may_lose_files = last - pace->mapped_at < BUSY_FOR &&
			      (!pace->hears_of_new_files || last - pace->last_miss < WARY_FOR);
	int64_t pause = may_lose_files		   ? BUSY_PACE
			: pace->hears_of_new_files ? RELAXED_PACE
						   : QUIET_PACE;

	if (!pace->steady)
		return last + pause;
	/* The rings go on filling while they are read, and get their room back only afterwards. */
	return last + MIN(pause, MAX(pace->steady - 2 * pace->took, pace->steady / 4));
}

int64_t pace_next(const struct pace *pace)
{
	return MIN(usual_next(pace), pace->shedding_ends ? pace->shedding_ends : INT64_MAX);
}

bool pace_is_quick(const struct pace *pace)
{
	return is_alert(pace) || pace->drained_at - pace->last_miss < HURRIED_FOR;
}
