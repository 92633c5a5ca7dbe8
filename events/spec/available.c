#include "events/spec/available.h"

#include <fnmatch.h>

#include "events/open_errors.h"
#include "events/probe.h"
#include "events/spec/generic.h"
#include "events/spec/parse.h"
#include "events/spec/tracepoint.h"
#include "events/spec/vendor.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

struct overview {
	const struct texts *words;
	struct pmus pmus;
	bool user_only;
	bool counters_interrupt;
	struct offers *out;
};

/* Adds an offer. Returns NULL instead if the event does not match the search words. */
static struct offer *add(struct overview *overview, const char *kind, const char *name,
			 const char *description)
{
	vec_each(word, overview->words) {
		if (!strcasestr(name, *word) && !strcasestr(description, *word) &&
		    strncasecmp(*word, kind, MAX(strlen(kind), strlen(*word) - 1)) != 0 &&
		    fnmatch(*word, name, FNM_CASEFOLD) != 0)
			return NULL;
	}
	return vec_add(overview->out, { estrdup(name), estrdup(description), kind, false, false });
}

/* Tests whether the event can be counted and sampled. Returns false unless `spec` names exactly one
 * event. */
static bool try_out(struct overview *overview, const char *spec, struct offer *offer)
{
	scoped(event_list_release) struct event_list events = { 0 };

	if (failed(events_parse(&overview->pmus, spec, &events)) || events.len != 1)
		return false;
	const struct event *event = events.at;

	if (overview->user_only && (event_needs_kernel(event) || event->kind == EVENT_OFF_CPU))
		return true;
	offer->can_count = event->kind != EVENT_OFF_CPU && !perf_try(event, USE_COUNT);
	offer->can_sample = (event->kind != EVENT_HARDWARE || overview->counters_interrupt) &&
			    (event->kind != EVENT_OFF_CPU || perf_may_sample_cpus()) &&
			    !perf_try(event, USE_SAMPLE);
	return true;
}

static void add_tried(struct overview *overview, const char *kind, const char *name,
		      const char *description)
{
	struct offer *offer = add(overview, kind, name, description);

	if (offer && !try_out(overview, name, offer)) {
		free(offer->name);
		free(offer->description);
		overview->out->len--;
	}
}

static void add_generic(struct overview *overview)
{
	struct generic_event generic;
	scoped(free_pointer) char *own = eformat("mem:%p/1:w", (void *)overview);

	for (size_t i = 0; generic_at(i, &generic); i++) {
		scoped(free_pointer) char *description =
			eformat("%s%s%s", generic.description, *generic.alias ? "; also " : "",
				generic.alias);

		add_tried(overview,
			  generic.type == PERF_TYPE_HW_CACHE ? "cache"
			  : generic.kind == EVENT_HARDWARE   ? "hardware"
							     : "software",
			  generic.name, description);
	}
	struct offer *offer =
		add(overview, "breakpoint", "mem:ADDRESS[/LENGTH]:w",
		    "writes to an address, or to a SYMBOL; :rw adds reads, and :x is execution");

	if (offer)
		try_out(overview, own, offer);
}

static void add_pmus(struct overview *overview)
{
	vec_each(pmu, &overview->pmus) {
		scoped(texts_release) struct texts names = { 0 };

		pmu_list(&overview->pmus, pmu, "events", &names);
		if (!names.len && !pmu->is_core)
			texts_add(&names, "%s", "");
		vec_each(name, &names) {
			scoped(free_pointer) char *spec = eformat("%s/%s/", pmu->name, *name);
			scoped(free_pointer) char *fields =
				pmu_read(&overview->pmus, pmu, "events", *name);
			scoped(free_pointer) char *description = eformat(
				"%s of %s", fields ? fields : "the default event", pmu->name);

			add_tried(overview, "pmu", spec, description);
		}
	}
}

static void add_vendor(struct overview *overview, struct texts *notes)
{
	scoped(texts_release) struct texts pairs = { 0 };

	if (!overview->pmus.cores)
		return;
	if (vendor_missing_hint())
		texts_add(notes, "%s", vendor_missing_hint());
	vendor_list(&pairs);
	for (size_t i = 0; i < pairs.len; i += 2)
		add_tried(overview, "vendor", pairs.at[i], pairs.at[i + 1]);
}

/* Closing a tracepoint takes the kernel some 50 ms, so only the first is tried, and its result is
 * used for all. */
static void add_tracepoints(struct overview *overview, struct texts *notes)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int dir = -1;
	size_t first = overview->out->len;

	if (error_to_note(tracepoints_open(&dir), notes))
		return;
	tracepoints_list(dir, "*:*", &names);
	vec_each(name, &names) {
		scoped(free_pointer) char *description = tracepoint_describe(dir, *name);
		struct offer *offer = add(overview, "tracepoint", *name, description);

		if (offer == overview->out->at + first && offer)
			try_out(overview, *name, offer);
		if (offer) {
			offer->can_sample = overview->out->at[first].can_sample;
			offer->can_count = overview->out->at[first].can_count;
		}
	}
}

void offers_find(const struct texts *words, struct offers *out, struct texts *notes)
{
	struct overview overview = { .words = words,
				     .user_only = !perf_may_sample_kernel(),
				     .out = out };
	scoped(event_list_release) struct event_list cycles = { 0 };
	int errnum = perf_try(&event_cpu_clock, USE_SAMPLE);

	if (errnum)
		error_to_note(perf_explain(&event_cpu_clock, USE_SAMPLE,
					   (struct perf_target){ 0, -1, -1 }, errnum),
			      notes);
	pmus_load(PMU_ROOT, &overview.pmus);
	/* If cycles cannot be opened, interrupts cannot be tested, so assume that they work. */
	overview.counters_interrupt =
		failed(events_parse(&overview.pmus, event_cycles.name, &cycles)) ||
		perf_try(cycles.at, USE_SAMPLE) || perf_delivers_samples(cycles.at);
	if (!overview.pmus.cores)
		texts_add(notes, "this machine has no hardware counters");
	else if (!overview.counters_interrupt)
		texts_add(notes, "this machine's hardware counters count, but give no samples");
	add_generic(&overview);
	add_pmus(&overview);
	add_vendor(&overview, notes);
	add_tracepoints(&overview, notes);
	pmus_release(&overview.pmus);
}

void offers_release(struct offers *offers)
{
	vec_each(offer, offers) {
		free(offer->name);
		free(offer->description);
	}
	vec_release(offers);
}
