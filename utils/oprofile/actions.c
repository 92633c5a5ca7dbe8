/* Carries out opcontrol's actions on its daemon and its sessions. */
#include <stdio.h>

#include "libbase/os/file.h"
#include "libdb/write/store.h"
#include "pp/oprofile/session.h"
#include "utils/common/daemon_client.h"
#include "utils/import/foreign.h"
#include "utils/oprofile/classic_events.h"
#include "utils/oprofile/opcontrol.h"
#include "utils/oprofile/sessions.h"

/* Each action has its own connection, because the daemon answers one request per connection. */
struct step {
	struct control *control;
	char *database;
	struct daemon_client client;
};

static void step_release(struct step *step)
{
	daemon_client_close(&step->client);
	free(step->database);
}

static struct error *connect_to(struct step *step)
{
	daemon_client_close(&step->client);
	return sessions_exist(step->database) ? daemon_client_open(step->database, &step->client)
					      : NULL;
}

static struct error *tell(struct step *step, const char *request, struct buf *pairs)
{
	TRY(connect_to(step));
	return control_call(step->client.socket, request, NULL, pairs);
}

bool control_finds_daemon(const char *directory)
{
	scoped(step_release) struct step step = { NULL, sessions_database(directory),
						  DAEMON_CLIENT_NONE };

	return !failed(connect_to(&step)) && step.client.socket >= 0;
}

static struct error *dump(struct step *step)
{
	if (step->client.socket >= 0)
		return tell(step, "flush", NULL);
	texts_add(&step->control->notes, "no daemon is running, so all samples are stored already");
	return NULL;
}

static struct error *stop(struct step *step)
{
	if (step->client.socket < 0) {
		texts_add(&step->control->notes, "no daemon is running");
		return NULL;
	}
	puts("Stopping profiling.");
	TRY(tell(step, "pause", NULL));
	return tell(step, "flush", NULL);
}

static struct error *save(struct step *step)
{
	const char *name = step->control->saved_name;
	scoped(sessions_release) struct named_ranges ranges = { 0 };
	scoped(free_pointer) char *foreign =
		eformat("%s/samples/%s", step->control->directory, name);

	if (sessions_exist(step->database))
		TRY(sessions_list(step->database, &ranges));
	if (sessions_find(&ranges, name) || access(foreign, F_OK) == 0)
		return error_remedy(error_failed("the session %s exists already", name),
				    "choose another name");
	if (step->client.socket < 0 &&
	    (!ranges.len ||
	     !sessions_have_samples(step->database, sessions_find(&ranges, OP_CURRENT))))
		return error_remedy(error_failed("the current session has no samples to save"),
				    "run 'opcontrol --start' first");
	return sessions_end(step->database, name);
}

static struct error *shut_down(struct step *step)
{
	if (step->client.socket < 0)
		return stop(step);
	TRY(stop(step));
	puts("Killing daemon.");
	TRY(connect_to(step));
	TRY(daemon_client_stop(&step->client));
	return sessions_sweep(step->database);
}

static struct error *reset(struct step *step)
{
	scoped(sessions_release) struct named_ranges ranges = { 0 };
	scoped(db_store_close) struct db_store store = DB_STORE_NONE;
	scoped(free_pointer) char *foreign =
		eformat("%s/samples/" OP_CURRENT, step->control->directory);

	if (foreign_is_session(foreign))
		texts_add(
			&step->control->notes,
			"%s is OProfile's own, and stays; reports show it only while there are no newer samples",
			foreign);
	if (!sessions_exist(step->database))
		return NULL;
	TRY(sessions_list(step->database, &ranges));
	vec_each(range, &ranges) {
		if (*range->name && range->through) {
			TRY(sessions_end(step->database, ""));
			return sessions_sweep(step->database);
		}
	}
	if (step->client.socket >= 0)
		return tell(step, "reset", NULL);
	TRY(db_store_open(step->database, false, &store));
	return db_store_reset(&store);
}

static void list_separation(const struct daemonrc *rc, const char *between, struct buf *out)
{
	static const char *const names[][2] = { { "SEPARATE_LIB", "library" },
						{ "SEPARATE_KERNEL", "kernel" },
						{ "SEPARATE_THREAD", "thread" },
						{ "SEPARATE_CPU", "cpu" } };
	size_t start = out->len;

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (daemonrc_is_on(rc, names[i][0]))
			buf_printf(out, "%s%s", out->len > start ? between : "", names[i][1]);
	}
	buf_puts(out, out->len > start ? "" : "none");
}

static struct error *list_options(struct step *step, struct texts *out)
{
	const struct daemonrc *rc = &step->control->wanted;
	bool has_stacks = daemonrc_is_on(rc, "CALLGRAPH");
	scoped(texts_release) struct texts chosen = { 0 };
	scoped(texts_release) struct texts events = { 0 };
	scoped(buf_release) struct buf label = { 0 };

	daemonrc_get_events(rc, &chosen);
	TRY(classic_events(&chosen, USE_SAMPLE, has_stacks, &events, &step->control->notes));
	vec_each(event, &events)
		texts_add(out, "--event=%s", *event);
	buf_puts(&label, "--label=opcontrol" HINT_SEPARATE);
	list_separation(rc, ",", &label);
	if (daemonrc_is_on(rc, "IMAGE_FILTER"))
		buf_printf(&label, HINT_IMAGES "%s", daemonrc_get(rc, "IMAGE_FILTER"));
	if (daemonrc_is_on(rc, "VMLINUX"))
		buf_printf(&label, HINT_VMLINUX "%s", daemonrc_get(rc, "VMLINUX"));
	texts_add(out, "%s", buf_text(&label));
	texts_add(out, "--db=%s", step->database);
	texts_add(out, "--config=/dev/null");
	texts_add(out, "--paused");
	texts_add(out, "--waiting=off");
	texts_add(out, "--stacks=%s", has_stacks ? "unwind" : "none");
	texts_add(out, "--keep=%" PRId64 "d", SESSIONS_KEEP / DAY);
	texts_add(out, "--keep-detail=%" PRId64 "d", SESSIONS_KEEP / DAY);
	texts_add(out, "--max-size=%" PRIu64, SESSIONS_MAX_SIZE);
	if (daemonrc_is_on(rc, "SEPARATE_THREAD"))
		texts_add(out, "--separate=thread");
	if (daemonrc_is_on(rc, "SEPARATE_CPU"))
		texts_add(out, "--separate=cpu");
	if (daemonrc_is_on(rc, "CGROUP"))
		texts_add(out, "--cgroup=%s", daemonrc_get(rc, "CGROUP"));
	return NULL;
}

static struct error *start_daemon(struct step *step)
{
	struct control *control = step->control;
	scoped(texts_release) struct texts options = { 0 };
	int code = 0;

	if (step->client.socket >= 0)
		return NULL;
	TRY(list_options(step, &options));
	fflush(stdout);
	TRY(daemon_client_launch(options.at, options.len, &code));
	if (code)
		return error_failed("the daemon did not start");
	puts("Daemon started.");
	daemonrc_set(&control->wanted, "SESSION_DIR", control->directory);
	TRY(daemonrc_write(RC_IN_USE, &control->wanted));
	daemonrc_release(&control->in_use);
	return daemonrc_read(RC_IN_USE, &control->in_use);
}

static struct error *start(struct step *step)
{
	TRY(start_daemon(step));
	TRY(tell(step, "resume", NULL));
	puts("Profiler running.");
	return NULL;
}

static const char *or_else(const struct daemonrc *rc, const char *name, const char *fallback)
{
	return daemonrc_is_on(rc, name) ? daemonrc_get(rc, name) : fallback;
}

static struct error *status(struct step *step)
{
	bool is_running = step->client.socket >= 0;
	const struct daemonrc *rc = is_running ? &step->control->in_use : &step->control->wanted;
	scoped(buf_release) struct buf text = { 0 };
	scoped(texts_release) struct texts events = { 0 };

	if (is_running) {
		TRY(tell(step, "status", &text));
		printf("Daemon %s: pid %d\n",
		       streq(control_value(&text, "paused"), "1") ? "paused" : "running",
		       step->client.pid);
	} else {
		puts("Daemon not running");
	}
	printf("Session-dir: %s\n", step->control->directory);
	daemonrc_get_events(rc, &events);
	for (size_t i = 0; i < MAX(events.len, 1); i++)
		printf("Event %zu: %s\n", i, events.len ? events.at[i] : DEFAULT_EVENT);
	text.len = 0;
	list_separation(rc, " ", &text);
	printf("Separate options: %s\nvmlinux file: %s\nImage filter: %s\nCall-graph depth: %s\n",
	       buf_text(&text), or_else(rc, "VMLINUX", "none"), or_else(rc, "IMAGE_FILTER", "none"),
	       or_else(rc, "CALLGRAPH", "0"));
	return NULL;
}

struct error *control_carry_out(struct control *control)
{
	static struct error *(*const actions[CONTROL_ACTIONS])(struct step *) = {
		dump, stop, save, shut_down, reset, start_daemon, start, status
	};

	for (size_t i = 0; i < CONTROL_ACTIONS; i++) {
		scoped(step_release) struct step step = { control,
							  sessions_database(control->directory),
							  DAEMON_CLIENT_NONE };

		if (!control->actions[i])
			continue;
		TRY(connect_to(&step));
		TRY(actions[i](&step));
	}
	return NULL;
}
