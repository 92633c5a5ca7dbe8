#include "utils/oprofile/classic_events.h"

#include "events/probe.h"
#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/sysctl.h"
#include "libbase/text/text.h"
#include "pp/oprofile/session.h"

/* A timer's interrupt costs more than a counter's, most of all in a virtual machine. */
#define SAFE_HZ 5000
#define SAFE_HZ_WITH_STACKS 1000
#define USUAL_MHZ 2500
#define USUAL_COUNT 100000
#define TIMER_HZ 1000

static bool works(const struct event *event, enum event_use use)
{
	return !perf_try(event, use) && (use == USE_COUNT || perf_delivers_samples(event));
}

static char *timer_for(const struct event *cycles, enum event_use use, bool with_stacks,
		       struct texts *notes)
{
	const char *levels = cycles->modifiers & ONLY_USER     ? ":u"
			     : cycles->modifiers & ONLY_KERNEL ? ":k"
							       : "";
	uint64_t max = MIN(with_stacks ? SAFE_HZ_WITH_STACKS : SAFE_HZ,
			   (uint64_t)MAX(kernel_sysctl("perf_event_max_sample_rate", SAFE_HZ), 1));
	struct op_machine machine;

	if (use == USE_COUNT) {
		texts_add_once(notes,
			       "no hardware counter works here, so " OP_TIMER
			       ", in nanoseconds of CPU time, stands in for %s",
			       cycles->name);
		return estrdup("task-clock/name=" OP_TIMER "/");
	}
	op_machine_here(&machine);
	double period = (double)(cycles->rate.period ? cycles->rate.period : USUAL_COUNT) * 1000 /
			(machine.mhz > 0 ? machine.mhz : USUAL_MHZ);
	uint64_t chosen = MAX((uint64_t)MIN(period, (double)HOUR), (uint64_t)SECOND / max);

	texts_add_once(
		notes,
		"no hardware counter works here, so the timer stands in for %s, at %.0f Hz%s",
		cycles->name, SECOND / (double)chosen,
		(double)chosen > period + 1 ? " (the count asks for more, which would not be safe)"
					    : "");
	return eformat("cpu-clock/period=%" PRIu64 "/%s", chosen, levels);
}

/* Returns the specification, with a count added if OProfile's syntax needs one. The caller frees
 * the result. */
static char *with_count(const char *spec, enum event_use use)
{
	scoped(event_list_release) struct event_list events = { 0 };
	const char *colon = strchr(spec, ':');

	if (strcasecmp(spec, "default") == 0)
		return estrdup(DEFAULT_EVENT);
	if (strncasecmp(spec, OP_TIMER, strlen(OP_TIMER)) == 0 &&
	    (!spec[strlen(OP_TIMER)] || colon == spec + strlen(OP_TIMER)))
		return eformat("cpu-clock/freq=%d/", TIMER_HZ);
	if (use == USE_SAMPLE || !colon ||
	    (!strchr("0123456789", colon[1]) && !failed(events_parse_here(spec, &events))))
		return estrdup(spec);
	return eformat("%.*s:1%s", (int)(colon - spec), spec, colon);
}

static struct error *add_event(const char *given, enum event_use use, bool with_stacks,
			       struct texts *out, struct texts *notes)
{
	scoped(free_pointer) char *spec = with_count(given, use);
	scoped(event_list_release) struct event_list events = { 0 };
	size_t len = strcspn(spec, ":");
	struct error *err = events_parse_here(spec, &events);

	/* A cycle event may have a unit mask, such as the bus clock's. The mask means nothing
	 * without a hardware counter, so retry without it. */
	if (err && spec[len] && strcasestr(spec, "CLK_UNHALTED") && perf_try(&event_cycles, use)) {
		scoped(free_pointer) char *plain =
			estrndup(spec, len + 1 + strcspn(spec + len + 1, ":"));

		if (!failed(events_parse_here(plain, &events)))
			error_free(TAKE(err));
	}
	TRY(err);
	if (events.at->unit == UNIT_CYCLES && !works(events.at, use)) {
		vec_add(out, timer_for(events.at, use, with_stacks, notes));
		return NULL;
	}
	int errnum = events.at->kind == EVENT_HARDWARE ? perf_try(events.at, use) : 0;

	if (errnum)
		return perf_explain(events.at, use, (struct perf_target){ 0, -1, -1 }, errnum);
	vec_add(out, TAKE(spec));
	return NULL;
}

struct error *classic_events(const struct texts *specs, enum event_use use, bool with_stacks,
			     struct texts *out, struct texts *notes)
{
	/* With call graphs, OProfile's default count is 15 times higher. */
	if (!specs->len)
		return add_event(use == USE_COUNT ? "CPU_CLK_UNHALTED"
				 : with_stacks	  ? "CPU_CLK_UNHALTED:1500000"
						  : DEFAULT_EVENT,
				 use, with_stacks, out, notes);
	vec_each(spec, specs)
		TRY(add_event(*spec, use, with_stacks, out, notes));
	return NULL;
}

struct error *append_events(void *field, const char *value)
{
	events_split(value, field);
	return NULL;
}
