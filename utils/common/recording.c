#include "utils/common/recording.h"

#include "daemon/service/status.h"
#include "libbase/text/text.h"
#include "libcli/say.h"

struct error *recording_prepare(struct recording *r)
{
	struct workload *workload = &r->workload;
	struct settings *settings = &r->target.settings;

	TRY(config_load(settings, false, &r->config));
	*settings = r->config.settings;
	TRY(workload_prepare(workload, &r->fds[COLLECTOR_SLOTS]));
	TRY(workload_find_symbols(workload, settings->events, settings->event_count, &r->notes));
	r->target.kind = workload->words.len ? TARGET_COMMAND
			 : workload->pid     ? TARGET_PROCESS
					     : TARGET_MACHINE;
	r->target.pid = (uint32_t)workload->pid;
	r->target.is_loaded = workload->child.is_traced;
	/* A command's arguments may hold secrets, and are not stored. */
	if (workload->words.len)
		buf_puts(&r->description, workload->words.at[0]);
	else if (workload->pid)
		buf_printf(&r->description, "pid %" PRIu64, workload->pid);
	buf_puts(&r->description, r->hints ? r->hints : "");
	r->target.command = buf_text(&r->description);
	return NULL;
}

struct error *recording_open(struct recording *r)
{
	return config_blame(&r->config,
			    collector_open(r->database, &r->target, &r->notes, &r->collector));
}

static void collect(struct recording *r, struct texts *notes)
{
	do {
		scoped(texts_release) struct texts fresh = { 0 };

		collector_run(r->collector, r->fds, ARRAY_LEN(r->fds), &fresh);
		texts_move(notes, &fresh); /* printed later: the command has the terminal now */
	} while (!workload_is_over(&r->workload, &r->fds[COLLECTOR_SLOTS]));
}

static void summarise(const struct recording *r, const struct collector_status *last,
		      struct texts *notes)
{
	scoped(free_pointer) char *summary = status_summary(last);
	uint64_t samples = last->writer_thread.stored;

	say("sampled %s", summary);
	scoped(free_pointer) char *where =
		last->run ? eformat("as run %u of", last->run) : estrdup("in");

	say("%s sample%s, %s lost, stored %s %s", show_count(samples).text, plural(samples),
	    show_count(last->lost + last->writer_thread.dropped).text, where, r->database);
	if (r->target.flags & DB_USER_ONLY)
		say("kernel code was not sampled: that needs root, CAP_PERFMON, or the sysctl kernel.perf_event_paranoid below 2");
	const struct event *first = r->target.sampler.events;

	if (!samples && event_watches_process(first) && !first->is_located)
		texts_add(
			notes,
			"a position-independent program has other addresses at each start; give its symbol, as in mem:NAME:w");
	/* Each process may have had up to one sampling period go unsampled. */
	if ((r->target.flags & DB_PER_THREAD) && !event_is_exhaustive(first) &&
	    last->processes > 10 && last->processes > samples / 10)
		texts_add(
			notes,
			"%s processes ran, and without root or CAP_PERFMON those that live for less than a sampling period are mostly missed; raise --frequency, or run as root",
			show_count(last->processes).text);
}

struct error *recording_run(struct recording *r)
{
	struct collector_status last;

	workload_start(&r->workload);
	collect(r, &r->notes);
	struct error *err = collector_finish(r->collector, &last, &r->notes);

	summarise(r, &last, &r->notes);
	say_notes(&r->notes);
	collector_free(TAKE(r->collector), false);
	return err;
}

void recording_release(struct recording *r)
{
	workload_release(&r->workload);
	collector_free(TAKE(r->collector), false);
	target_release(&r->target);
	config_release(&r->config);
	buf_release(&r->description);
	say_notes(&r->notes);
}
