#include "utils/common/query_options.h"

#include "daemon/config/options.h"
#include "events/spec/parse.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/progress.h"
#include "libcli/say.h"
#include "libdb/admin/archive.h"
#include "libdb/read/path.h"
#include "pp/fleet/fleet.h"
#include "pp/query/step.h"
#include "pp/time/range.h"
#include "utils/common/option_parsers.h"

static struct error *append_numbers(void *field, const char *value)
{
	scoped(texts_release) struct texts items = { 0 };
	uint64_t number;

	text_split(value, &items);
	if (!items.len)
		return parse_integer(value, 0, INT32_MAX, &number);
	vec_each(item, &items) {
		TRY(parse_integer(*item, 0, INT32_MAX, &number));
		vec_add((struct numbers *)field, (uint32_t)number);
	}
	return NULL;
}

static struct error *append_build_id(void *field, const char *value)
{
	if (value[strspn(value, "0123456789abcdefABCDEF")])
		return error_usage("'%s' is not the start of a build id, which is hexadecimal",
				   value);
	return cli_append(field, value);
}

struct error *append_event(void *field, const char *value)
{
	scoped(texts_release) struct texts items = { 0 };

	events_split(value, &items);
	if (!items.len)
		return error_usage("no event is named");
	vec_each(item, &items) {
		vec_add((struct texts *)field, event_stored_name(*item));
		texts_add_once(field, "%s", *item); /* an import keeps perf's spelling */
	}
	return NULL;
}

/* Images are stored under their full paths. */
static struct error *append_path(const struct query_options *q, struct texts *to, const char *value)
{
	scoped(free_pointer) char *real =
		strchr(value, '/') && !q->is_request ? realpath(value, NULL) : NULL;

	if (real)
		TRY(cli_append(to, real));
	return cli_append(to, value);
}

static struct error *append_image(void *field, const char *value)
{
	struct query_options *q = field;

	return append_path(q, &q->query.selection.images, value);
}

static struct error *append_app(void *field, const char *value)
{
	struct query_options *q = field;

	return append_path(q, &q->query.selection.apps, value);
}

static struct error *set_run(void *field, const char *value)
{
	uint64_t run = DB_DAEMON_RUN;

	if (strcasecmp(value, "all") == 0)
		run = DB_RUN_ALL;
	else if (strcasecmp(value, "latest") == 0)
		run = DB_RUN_LATEST;
	else if (strcasecmp(value, "daemon") != 0 &&
		 failed(parse_integer(value, 1, INT32_MAX, &run)))
		return error_usage("'%s' is not the number of a run, 'latest', 'daemon' or 'all'",
				   value);
	*(uint32_t *)field = (uint32_t)run;
	return NULL;
}

static struct error *set_frames(void *field, const char *value)
{
	size_t found;

	TRY(text_choose("kind of frames", value, frames_names, ARRAY_LEN(frames_names), &found));
	*(enum frames *)field = (enum frames)found;
	return NULL;
}

static struct error *add_waits(void *field, const char *value)
{
	scoped(texts_release) struct texts words = { 0 };

	text_split(value, &words);
	if (!words.len)
		texts_add(&words, "%s", value);
	vec_each(word, &words) {
		size_t found;

		TRY(text_choose("kind of wait", *word, wait_kind_names, WAIT_KINDS, &found));
		*(unsigned *)field |= 1U << found;
	}
	return NULL;
}

#define FIELD(name) offsetof(struct query_options, query.selection.name)

const struct cli_option range_options[] = {
	{ "since", 0, "TIME", cli_text, offsetof(struct query_options, since),
	  "from this time or mark: '2026-12-25 03:10', 03:10, 'yesterday 03:10', -15m, @EPOCH" },
	{ "until", 0, "TIME", cli_text, offsetof(struct query_options, until),
	  "up to this time or mark" },
	{ "run", 0, "N", set_run, FIELD(range.run),
	  "a run of 'everprof record', daemon, or all; reports show the latest by default" },
	{ 0 },
};

const struct cli_option frames_option[] = {
	{ "frames", 0, "KIND", set_frames, FIELD(frames),
	  "all (the default); language, for only the frames of a language such as Python or Java; or native, for its runtime's" },
	{ 0 },
};

static const struct cli_option selection_options[] = {
	{ "event", 'e', "EVENT", append_event, FIELD(events),
	  "only these events; a glob matches too" },
	{ "wait", 0, "LIST", add_waits, FIELD(waits),
	  "only time off the CPU, of these kinds: lock, disk, cpu, kernel, idle or go" },
	{ "image", 0, "GLOB", append_image, 0,
	  "only code in these executables or libraries, or [kernel]; a glob without / matches the base name" },
	{ "app", 0, "GLOB", append_app, 0, "only processes that run these executables" },
	{ "symbol", 0, "GLOB", cli_append, FIELD(symbols), "only these functions" },
	{ "comm", 0, "GLOB", cli_append, FIELD(comms), "only threads with these names" },
	{ "build-id", 0, "PREFIX", append_build_id, FIELD(build_ids),
	  "only images with this build id" },
	{ "cgroup", 0, "GLOB", cli_append, FIELD(cgroups),
	  "only these cgroups and their descendants" },
	{ "unit", 0, "GLOB", cli_append, FIELD(units), "only these systemd units or containers" },
	{ "container", 0, "GLOB", cli_append, FIELD(containers),
	  "only the containers with these names or ids" },
	{ "pod", 0, "GLOB", cli_append, FIELD(pods), "only these pods" },
	{ "namespace", 0, "GLOB", cli_append, FIELD(namespaces),
	  "only the pods in these Kubernetes namespaces" },
	{ "title", 0, "GLOB", cli_append, FIELD(titles),
	  "only processes with these titles; needs --separate title" },
	{ "host", 0, "GLOB", cli_append, FIELD(hosts), "only these machines" },
	{ "pid", 0, "LIST", append_numbers, FIELD(pids), "only these processes" },
	{ "tid", 0, "LIST", append_numbers, FIELD(tids),
	  "only these threads; needs --separate thread" },
	{ "cpu", 0, "LIST", append_cpus, FIELD(cpus),
	  "only these CPUs, such as 0,2-5; needs --separate cpu" },
	{ 0 },
};

static const struct cli_option debug_options[] = {
	{ "debug-dir", 0, "DIR", append_directory, offsetof(struct query_options, query.debug_dirs),
	  "also look here for debug files and for binaries that have moved" },
	{ 0 },
};

static struct error *append_file(void *field, const char *value)
{
	const char *path;
	struct error *err = set_file(&path, value);

	return err ? error_remedy(err, "name the kernel's ELF file, as in its debug package")
		   : cli_append(field, value);
}

static const struct cli_option naming_options[] = {
	{ "vmlinux", 0, "FILE", append_file, offsetof(struct query, vmlinux),
	  "take the kernel's lines and instructions from this file" },
	{ "split-unnamed", 0, NULL, cli_flag, offsetof(struct query, splits_unnamed),
	  "show each function that has no symbol as IMAGE+0xSTART" },
	{ 0 },
};

static void say_progress(const char *text)
{
	say("%s", text);
}

const char *choose_database(const char *option)
{
	struct stat st;
	bool is_ours = stat(LOCAL_DATABASE, &st) == 0 && st.st_uid == geteuid();

	if (!database_path(option, NULL) && !is_ours && access(LOCAL_DATABASE, F_OK) == 0)
		say(LOCAL_DATABASE
		    " belongs to another user and is passed over; --db " LOCAL_DATABASE
		    " reads it");
	return database_path(option, is_ours ? LOCAL_DATABASE : DAEMON_DATABASE);
}

struct error *query_options_parse_only(struct query_options *q, const struct cli_command *command,
				       const struct cli_option *options, void *own)
{
	const struct cli_group groups[] = {
		{ "Options", database_option, &q->query.selection.database },
		{ "", options, own },
		{ "", frames_option, q },
		{ "", debug_options, q },
		{ "", q->names_code ? naming_options : &(struct cli_option){ 0 }, &q->query },
		{ q->selects_later ? NULL : "", output_options, &q->output },
		{ "Selection (repeat an option for alternatives)", range_options, q },
		{ "", selection_options, q },
		{ 0 },
	};

	return cli_parse(command, groups, q->argc, q->argv, NULL);
}

struct error *query_options_parse(struct query_options *q, const struct cli_command *command,
				  const struct cli_option *options, void *own)
{
	TRY(query_options_parse_only(q, command, options, own));
	return query_options_resolve(q);
}

void query_options_choose_database(struct query_options *q)
{
	struct selection *selection = &q->query.selection;

	allow_many_descriptors(); /* a snapshot holds a descriptor for each epoch */
	selection->is_named = selection->database;
	selection->directory = selection->database = choose_database(selection->database);
}

struct error *query_options_resolve(struct query_options *q)
{
	struct selection *selection = &q->query.selection;

	if (!q->is_request)
		query_options_choose_database(q);
	q->symbolizer =
		(struct symbolizer){ .notes = &q->notes, .debuginfod.progress = say_progress };
	q->page.colour = output_has_colour(&q->output);
	if (q->takes_fleet && db_is_fleet(selection->database))
		return fleet_open(selection, q->since, q->until);
	TRY(db_refuse_fleet(selection->database));
	TRY(db_archive_unpack(&selection->directory));
	return range_resolve(selection->directory, q->since, q->until, clock_wall(),
			     &selection->range);
}

struct error *query_options_need_native(struct query_options *q, const char *what)
{
	if (q->query.selection.frames == FRAMES_LANGUAGE)
		return error_remedy(
			error_usage("%s is about machine code, and has no language frames", what),
			"leave --frames out");
	q->query.selection.frames = FRAMES_NATIVE;
	return NULL;
}

/* A database may hold events of any name, so a misspelling is suspected only if no event
 * matched. */
static struct error *check_events(const struct query_options *q)
{
	const struct texts *wanted = &q->query.selection.events;

	if (q->profile.events.len || !wanted->len || strpbrk(*wanted->at, "*?[:/_"))
		return NULL;
	scoped(free_pointer) char *meant = event_meant(*wanted->at);

	return meant ? error_remedy(
			       error_usage("unknown event '%s'", *wanted->at),
			       "did you mean '%s'? 'everprof report --by event' lists those that were recorded",
			       meant)
		     : NULL;
}

static struct error *blame_spelling(const struct query_options *q, struct error *err)
{
	struct error *misspelling = check_events(q);

	if (misspelling)
		error_free(err);
	return misspelling ?: err;
}

static void show_reading(uint64_t done, uint64_t total)
{
	if (done < total)
		progress_show("Reading", done, total);
	else
		progress_end();
}

struct error *query_options_run(struct query_options *q, struct needs needs)
{
	if ((needs.keys & BY_LABELS) && !q->query.selection.events.len) /* the key `wait` */
		texts_add(&q->query.selection.events, DB_OFF_CPU);
	q->query.needs = needs;
	q->query.progress = q->is_request ? NULL : show_reading;
	return blame_spelling(q, query_run(&q->query, &q->symbolizer, &q->profile));
}

struct error *query_options_run_timeline(struct query_options *q, unsigned keys)
{
	q->query.needs.keys = keys;
	return blame_spelling(
		q, timeline_query_run(&q->query, &q->symbolizer, &q->profile, &q->timeline));
}

struct error *query_options_overview(struct query_options *q, size_t max_steps)
{
	q->query.progress = show_reading;
	return blame_spelling(q, overview_load(&q->query, max_steps, &q->symbolizer, &q->profile));
}

int query_options_finish(struct query_options *q, struct error *err)
{
	symbolizer_release(&q->symbolizer);
	int unwritten = say_error(output_write(&q->output, &q->page.text));

	say_notes(&q->notes);
	page_release(&q->page);
	timeline_scan_free(q->timeline);
	profile_release(&q->profile);
	query_release(&q->query);
	return err ? say_error(err) : unwritten;
}
