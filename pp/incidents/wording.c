#include "pp/incidents/wording.h"

#include <math.h>

#include "libbase/clock.h"
#include "libdb/usage/events.h"
#include "pp/causes/commands.h"
#include "pp/incidents/explain.h"
#include "pp/time/format.h"

#define MAX_HAPPENINGS 3
#define MOST 0.5

static struct shown show_length(const struct occurrence *time)
{
	return show_format("%s%s", show_duration(time->length).text,
			   time->goes_on ? " so far" : "");
}

static double count_kills(const struct incident *incident)
{
	double kills = 0;

	vec_each(time, &incident->times)
		kills += time->during;
	return kills;
}

static void put_what(const struct incident *incident, const char *service, struct buf *out)
{
	static const char *const waits[MEASURE_COUNT] = {
		[MEASURE_CPU_PRESSURE] = "for a CPU",	  [MEASURE_IO_PRESSURE] = "for the disk",
		[MEASURE_MEMORY_PRESSURE] = "for memory", [MEASURE_CPU_WAIT] = "for a CPU",
		[MEASURE_DISK_WAIT] = "for the disk",	  [MEASURE_LOCK_WAIT] = "for a lock",
		[MEASURE_KERNEL_WAIT] = "in the kernel"
	};
	const struct occurrence *time = &incident->worst;
	double hours = (double)time->length / HOUR;

	if (incident->measure == MEASURE_CPU)
		buf_printf(out, "%s used %.2f cores for %s, up from %.2f.", service, time->during,
			   show_length(time).text, time->before);
	else if (incident->kind == INCIDENT_MEMORY)
		buf_printf(
			out,
			"The memory of %s grew steadily from %s to %s in %s, which is %s an hour.",
			service, show_bytes((uint64_t)time->before).text,
			show_bytes((uint64_t)time->during).text, show_length(time).text,
			show_bytes((uint64_t)(occurrence_rise(time) / hours)).text);
	else if (incident->kind == INCIDENT_OOM)
		buf_printf(out, "The kernel killed %.0f process%s of %s for lack of memory.",
			   count_kills(incident), count_kills(incident) == 1 ? "" : "es", service);
	else if (incident->kind == INCIDENT_THROTTLED)
		buf_printf(out, "%s was held back by its CPU quota for %s, by %.2f s each second.",
			   service, show_length(time).text, time->during);
	else if (measure_wait(incident->measure))
		buf_printf(out, "%s waited %s for %s: %.1f threads on average, up from %.1f.",
			   service, waits[incident->measure], show_length(time).text, time->during,
			   time->before);
	else
		buf_printf(out, "%s waited %s for %s: %.0f%% of the time, up from %.0f%%.", service,
			   waits[incident->measure], show_length(time).text, 100 * time->during,
			   100 * time->before);
}

static const char *lead_in(const struct incident *incident)
{
	const struct culprit *culprit = &incident->culprit;

	switch (incident->kind) {
	case INCIDENT_MEMORY:
	case INCIDENT_OOM:
		return "New pages were touched most by";
	case INCIDENT_THROTTLED:
		return "The function to look at is";
	case INCIDENT_WAITING:
		return "It waited most in";
	default:
		return culprit->keeps_shares
			       ? "Its functions kept their shares, so it probably had more work. The largest is"
		       : culprit->part > MOST ? "Most of the rise was in"
					      : "The largest part of the rise was in";
	}
}

/* A period that is within a hundredth of a round one is shown as that. */
static struct shown show_period(int64_t every)
{
	static const int64_t units[] = { DAY, HOUR, MINUTE, SECOND };

	for (size_t i = 0; i < ARRAY_LEN(units); i++) {
		int64_t round = (every + units[i] / 2) / units[i] * units[i];

		if (llabs(every - round) <= every / 100)
			return show_duration(round);
	}
	return show_duration(every);
}

static void put_recurrence(const struct incident *incident, struct buf *out)
{
	if (incident->every)
		buf_printf(out, " It recurs every %s", show_period(incident->every).text);
	else if (incident->times.len > 1 && incident->kind != INCIDENT_OOM)
		buf_puts(out, " It recurs with no schedule");
	else
		return;
	if (incident->times.len > 1) {
		buf_printf(out, ", %zu times here; the figures are of the worst, at ",
			   incident->times.len);
		put_time(out, incident->worst.since - incident->worst.since % SECOND);
	}
	buf_byte(out, '.');
}

static void put_happenings(const struct incident *incident, struct buf *out)
{
	const struct happenings *list = &incident->happenings;

	if (!list->len)
		return;
	if (incident->kind == INCIDENT_MEMORY) {
		buf_puts(out, " Before it, at ");
		put_time(out, list->at->start - list->at->start % SECOND);
	} else {
		buf_puts(out, " Then");
	}
	for (size_t i = 0; i < MIN(list->len, MAX_HAPPENINGS); i++)
		buf_printf(out, "%s %s", i ? ";" : ":", list->at[i].text);
	buf_byte(out, '.');
}

static char *text_of(const struct services *services, const struct incident *incident)
{
	scoped(free_pointer) char *service = service_label(services, &incident->instance);
	struct buf out = { 0 };

	put_what(incident, service, &out);
	if (incident->crowded_by) {
		scoped(free_pointer) char *other =
			service_label(services, &services->list.at[incident->crowded_by - 1]);

		buf_printf(&out, " The CPUs were taken by %s", other);
		if (incident->fellows)
			buf_printf(&out, ", and %u more service%s waited too", incident->fellows,
				   plural(incident->fellows));
		buf_byte(&out, '.');
	}
	if (incident->culprit.image) {
		buf_printf(&out, " %s ", lead_in(incident));
		culprit_describe(&incident->culprit, &out);
		buf_byte(&out, '.');
	}
	put_recurrence(incident, &out);
	put_happenings(incident, &out);
	return buf_text(&out);
}

static void list_commands(const char *options, struct incident *incident)
{
	const struct occurrence *worst = &incident->worst;
	struct sides sides = incident_sides(incident);
	scoped(buf_release) struct buf range = { 0 };
	struct texts *out = &incident->commands;
	bool is_sampled = incident->measure == MEASURE_CPU || incident->kind == INCIDENT_THROTTLED;

	put_range_options(is_sampled || measure_wait(incident->measure) ? worst->since
									: worst->calm_since,
			  worst->until, &range);
	if (measure_wait(incident->measure)) {
		texts_add(out, "everprof report%s --wait %s --callers %s", options,
			  measure_wait(incident->measure), buf_text(&range));
	} else if (incident->measure == MEASURE_CPU && worst->before > 0) {
		scoped(free_pointer) char *total = eformat("%s --total", options);

		vec_add(out, diff_command(total, &sides));
	} else if (is_sampled) {
		texts_add(out, "everprof report%s --total %s", options, buf_text(&range));
	} else {
		enum measure shown =
			incident->kind == INCIDENT_OOM ? MEASURE_MEMORY : incident->measure;

		texts_add(out, "everprof report%s -e %s --by time %s", options,
			  db_usage_events[shown - MEASURE_MEMORY], buf_text(&range));
	}
	if (!incident->culprit.listing || incident->crowded_by)
		return;
	scoped(free_pointer) char *with_wait =
		eformat(measure_wait(incident->measure) ? "%s --wait %s" : "%s%.0s", options,
			measure_wait(incident->measure) ?: "");

	vec_add(out, annotate_command(with_wait, &incident->culprit, worst->since, worst->until));
}

void incident_word(const struct selection *selection, const struct services *services,
		   struct incident *incident)
{
	scoped(buf_release) struct buf options = { 0 };

	if (!incident->is_explained)
		incident->instance = services->list.at[incident->service];
	incident->text = text_of(services, incident);
	put_source_options(selection, &options);
	service_put_options(services, &incident->instance, &options);
	list_commands(buf_text(&options), incident);
}
