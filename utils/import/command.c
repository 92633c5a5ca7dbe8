/* everprof import */
#include "daemon/settings.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libcli/say.h"
#include "pp/query/timeline.h"
#include "utils/commands.h"
#include "utils/import/convert.h"
#include "utils/import/perf.h"
#include "utils/reading.h"

struct arguments {
	const char *database;
	struct texts paths, sessions;
	struct binary_search search;
	struct evidence_options evidence;
	struct texts notes;
	size_t done;
};

static const struct cli_command command = {
	.name = "everprof import",
	.operands = "FILE|DIRECTORY",
	.description =
		"Adds a perf.data to " LOCAL_DATABASE
		" as a run; - is standard input. A directory is\n"
		"OProfile's: an archive, a --session-dir or one session. Each of its sessions\n"
		"becomes a run, with 'current' last.",
	.examples = "  everprof import perf.data && everprof report --by symbol\n"
		    "  everprof import board.data --sysroot /srv/board --vmlinux vmlinux\n"
		    "  everprof import old-archive --session before --image-path /srv/modules",
};

static const struct cli_option options[] = {
	{ "session", 0, "NAME,...", append_list, offsetof(struct arguments, sessions),
	  "only these sessions" },
	{ "image-path", 0, "DIR", append_directory, offsetof(struct arguments, search.trees),
	  "look below DIR for binaries and modules that have moved" },
	{ "root", 0, "DIR", cli_text, offsetof(struct arguments, search.root),
	  "put DIR before the path of each binary" },
	{ 0 },
};

static const struct cli_option perf_options[] = {
	{ "sysroot", 0, "DIR", set_directory, offsetof(struct evidence_options, sysroot),
	  "the recorded machine's files lie below DIR" },
	{ "vmlinux", 0, "FILE", set_file, offsetof(struct evidence_options, vmlinux),
	  "its kernel, for names, lines and instructions" },
	{ "kallsyms", 0, "FILE", set_file, offsetof(struct evidence_options, kallsyms),
	  "a copy of its /proc/kallsyms, for names" },
	{ "buildid-dir", 0, "DIR", set_directory, offsetof(struct evidence_options, cache),
	  "perf's cache of binaries (default ~/.debug)" },
	{ 0 },
};

static void identify(const struct foreign_session *session, char id[IMAGE_ID_TEXT])
{
	scoped(buf_release) struct buf bytes = { 0 };

	vec_each(file, &session->files) {
		buf_printf(&bytes, "%s %s %s %s\n", file->key.program, file->key.image,
			   file->callee.text ? file->callee.text : "", path_base(file->path));
		sample_file_encode(&file->samples, &bytes);
	}
	image_id_of_bytes(bytes.data, bytes.len, id);
}

/* 0 if the database has none of that identity. */
static uint32_t run_of(const char *database, const char *id)
{
	scoped(timeline_release) struct timeline timeline = { 0 };

	error_free(timeline_load(database, DB_EVERYTHING, &timeline));
	vec_each(stretch, &timeline.stretches) {
		if (streq(strpool_get(&timeline.strings, stretch->boot_id), id))
			return stretch->run;
	}
	return 0;
}

static struct error *import_session(struct arguments *arguments, const char *directory)
{
	scoped(foreign_release) struct foreign_session session = { 0 };
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	scoped(free_pointer) char *label = eformat("OProfile's session %s", path_base(directory));
	char id[IMAGE_ID_TEXT];
	struct conversion job = { &session, &arguments->search, NULL, label,
				  id,	    &arguments->notes,	0 };

	foreign_read(directory, &(struct op_spec){ 0 }, true, &session, &arguments->notes);
	if (!session.files.len)
		return NULL;
	arguments->done++;
	identify(&session, id);
	uint32_t run = run_of(arguments->database, id);

	if (run) {
		say("%s is run %u of %s already", label, run, arguments->database);
		return NULL;
	}
	TRY(db_writer_open(arguments->database, true, &writer));
	db_writer_limit(&writer, (struct db_limits){ 0 }, (struct db_limits){ 0 });
	struct error *err = convert_session(&job, &writer);

	TRY(error_wrap(err ? err : db_seal(&writer, false), "cannot write to %s",
		       arguments->database));
	say("%s: %s sample%s, stored as run %u of %s", label, show_count(job.samples).text,
	    plural(job.samples), writer.run, arguments->database);
	return NULL;
}

/* The directory that holds the sessions, to be freed. Sets the archive, if it lies in one. */
static char *find_samples(const char *path, char **archive)
{
	static const char *const places[] = { OP_SESSION_DIR "/samples", "/samples",
					      "/oprofile_data/samples", "" };
	char *samples = NULL;

	for (size_t i = 0; i < ARRAY_LEN(places) && (!samples || access(samples, F_OK) != 0); i++) {
		free(samples);
		samples = eformat("%s%s", path, places[i]);
	}
	const char *within = strstr(samples, OP_SESSION_DIR "/samples");

	*archive =
		within && within > samples ? estrndup(samples, (size_t)(within - samples)) : NULL;
	return samples;
}

static struct error *import_sessions(struct arguments *arguments, const char *samples)
{
	struct texts *names = &arguments->sessions;
	bool were_named = names->len > 0;

	if (foreign_is_session(samples))
		return import_session(arguments, samples);
	if (!were_named)
		dir_list_sorted(AT_FDCWD, samples, names);
	for (int last = 0; last < 2; last++) {
		vec_each(name, names) {
			scoped(free_pointer) char *directory = eformat("%s/%s", samples, *name);

			if (were_named && !foreign_is_session(directory))
				return error_remedy(error_failed("there is no session %s", *name),
						    "see %s", samples);
			if (streq(*name, "current") == last && foreign_is_session(directory))
				TRY(import_session(arguments, directory));
		}
	}
	return NULL;
}

static struct error *run(struct arguments *arguments, int argc, char **argv)
{
	const struct cli_group groups[] = { { "Options", database_option, &arguments->database },
					    { "For a perf.data", perf_options,
					      &arguments->evidence },
					    { "For OProfile's files", options, arguments },
					    { 0 } };
	scoped(free_pointer) char *archive = NULL;

	TRY(cli_parse(&command, groups, argc, argv, &arguments->paths));
	if (arguments->paths.len != 1)
		return error_remedy(error_usage("name one thing to import"),
				    "see 'everprof import --help'");
	const char *given = *arguments->paths.at;
	struct stat st;

	arguments->database = database_path(arguments->database, LOCAL_DATABASE);
	if (streq(given, "-") || (stat(given, &st) == 0 && !S_ISDIR(st.st_mode)) ||
	    perf_is_directory(given)) {
		arguments->evidence.sysroot = arguments->evidence.sysroot ?: arguments->search.root;
		return import_perf(given, arguments->database, &arguments->evidence,
				   &arguments->notes);
	}
	scoped(free_pointer) char *path = realpath(given, NULL);

	if (!path)
		return error_remedy(error_os(errno, "cannot read %s", *arguments->paths.at),
				    "check its name");
	scoped(free_pointer) char *samples = find_samples(path, &archive);

	arguments->search.root = arguments->search.root ?: arguments->evidence.sysroot;
	arguments->search.archive = archive;
	TRY(import_sessions(arguments, samples));
	return arguments->done
		       ? NULL
		       : error_remedy(error_failed("%s holds no samples of OProfile's",
						   *arguments->paths.at),
				      "name an archive, or a directory that has samples/current");
}

int cmd_import(int argc, char **argv)
{
	struct arguments arguments = { 0 };
	struct error *err = run(&arguments, argc, argv);

	say_notes(&arguments.notes);
	texts_release(&arguments.paths);
	texts_release(&arguments.sessions);
	texts_release(&arguments.search.trees);
	return say_error(err);
}
