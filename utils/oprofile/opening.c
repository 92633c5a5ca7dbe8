#include "utils/oprofile/opening.h"

#include "daemon/config/options.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/os/scratch.h"
#include "libbase/text/text.h"
#include "libcli/output.h"
#include "libcli/say.h"
#include "libdb/admin/archive.h"
#include "pp/query/run.h"
#include "pp/time/range.h"
#include "utils/common/option_parsers.h"
#include "utils/common/output_file.h"
#include "utils/import/convert.h"
#include "utils/oprofile/sessions.h"

static struct error *set_merge(void *field, const char *value)
{
	static const char *const names[] = { "cpu", "tid", "tgid", "lib", "unitmask", "all" };
	scoped(texts_release) struct texts words = { 0 };
	size_t found;

	text_split(value, &words);
	vec_each(word, &words) {
		TRY(text_choose("thing to merge", *word, names, ARRAY_LEN(names), &found));
		*(unsigned *)field |= streq(names[found], "all") ? (1U << found) - 1 : 1U << found;
	}
	return NULL;
}

static struct error *set_demangling(void *field, const char *value)
{
	static const char *const names[] = { "normal", "none", "smart" };
	size_t found;

	TRY(text_choose("way to demangle", value, names, ARRAY_LEN(names), &found));
	*(enum op_demangling *)field = (enum op_demangling)found;
	return NULL;
}

/* A demangled name may contain commas, so the unsplit value is added too. */
static struct error *append_symbols(void *field, const char *value)
{
	op_split(value, field);
	return strchr(value, ',') ? cli_append(field, value) : NULL;
}

#define FIELD(name) offsetof(struct opening, name)

static const struct cli_option symbol_options[] = {
	{ "include-symbols", 'i', "NAME,...", append_symbols, FIELD(choice.included),
	  "only these symbols, mangled or not" },
	{ "exclude-symbols", 'e', "NAME,...", append_symbols, FIELD(choice.excluded),
	  "all but these" },
	{ "merge", 'm', "LIST", set_merge, FIELD(choice.merge),
	  "add up what differs only by cpu, tid, tgid, lib or unitmask; or all" },
	{ "demangle", 'D', "HOW", set_demangling, FIELD(choice.demangling),
	  "none, normal (the default) or smart" },
	{ 0 },
};

static const struct cli_option shared_options[] = {
	{ "exclude-dependent", 'x', NULL, cli_flag, FIELD(excludes_dependent),
	  "leave out the libraries and the kernel under each program" },
	{ "session-dir", 0, "DIR", cli_text, FIELD(session_dir),
	  "the samples' directory (default " OPERF_DIR " if it exists, else " OP_SESSION_DIR ")" },
	{ "image-path", 'p', "DIR,...", append_list, FIELD(search.trees),
	  "look below these for binaries and modules" },
	{ "root", 'R', "DIR", cli_text, FIELD(search.root),
	  "put DIR before the path of each binary" },
	{ "verbose", 'V', "LIST", cli_ignore, 0, "has no effect" },
	{ 0 },
};

struct error *opening_parse(struct opening *opening, const struct cli_command *command,
			    const struct cli_option *options, void *own,
			    const struct invocation *call)
{
	const struct cli_group groups[] = {
		{ "Options", options, own },
		{ "", opening->takes_symbol_options ? symbol_options : &(struct cli_option){ 0 },
		  opening },
		{ "", shared_options, opening },
		{ 0 },
	};

	for (int i = 0; i < call->argc; i++)
		buf_printf(&opening->command_line, "%s ", i ? call->argv[i] : command->name);
	TRY(cli_parse(command, groups, call->argc, call->argv, &opening->words));
	TRY(op_spec_parse(&opening->words, opening->sides, &opening->choice.is_diff));
	opening->sides[0].excludes_dependent = opening->sides[1].excludes_dependent =
		opening->excludes_dependent;
	opening->arrangement.choice = &opening->choice;
	opening->search.is_classic = true;
	return NULL;
}

static struct op_session *add_session(struct opening *opening, enum op_side side, const char *name,
				      const char *directory)
{
	struct op_session *session = ecalloc(1, sizeof(*session));

	*session = (struct op_session){ .name = estrdup(path_base(name)),
					.side = side,
					.symbolizer = &opening->symbolizer,
					.spec = &opening->sides[side],
					.directory = estrdup(directory),
					.query = { .selection = SELECTION_DEFAULT,
						   .needs.keys = op_choice_keys(&opening->choice),
						   .is_lenient = true } };
	opening->symbolizer.notes = &opening->arrangement.notes;
	session->query.selection.database = session->query.selection.directory = session->directory;
	session->query.selection.range.run = DB_RUN_ALL;
	session->query.selection.frames = FRAMES_NATIVE;
	vec_each(tree, &opening->search.trees)
		texts_add(&session->query.debug_dirs, "%s", *tree);
	if (opening->search.root)
		texts_add(&session->query.debug_dirs, "%s", opening->search.root);
	return *vec_add(&opening->arrangement.sessions, session);
}

static struct error *load(struct op_session *session)
{
	TRY(query_run(&session->query, session->symbolizer, &session->result));
	profile_overlay(&session->result, &session->profile);
	op_session_settle(session);
	return NULL;
}

static struct error *load_foreign(struct opening *opening, enum op_side side, const char *name,
				  const char *directory)
{
	scoped(foreign_release) struct foreign_session files = { 0 };
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	const struct op_spec *spec = &opening->sides[side];

	if (op_spec_value(spec, TAG_SINCE) || op_spec_value(spec, TAG_UNTIL))
		return error_remedy(error_failed("OProfile wrote %s, and kept no times", directory),
				    "leave since: and until: out");
	foreign_read(directory, spec, opening->choice.with_arcs, &files,
		     &opening->arrangement.notes);
	if (!files.files.len)
		return NULL;
	struct op_session *session = add_session(opening, side, name, directory);
	struct conversion job = {
		&files, &opening->search, session, "", "", &opening->arrangement.notes, 0
	};

	session->is_foreign = true;
	TRY(scratch_directory(&session->query.selection.directory));
	TRY(db_writer_open(session->query.selection.directory, true, &writer));
	TRY(convert_session(&job, &writer));
	return load(session);
}

/* `range` may be NULL. */
static struct error *load_native(struct opening *opening, enum op_side side, const char *name,
				 const char *database, const struct named_range *range)
{
	struct op_session *session = add_session(opening, side, name, database);
	struct selection *selection = &session->query.selection;

	TRY(db_archive_unpack(&selection->directory));
	TRY(range_resolve(selection->directory, op_spec_value(session->spec, TAG_SINCE),
			  op_spec_value(session->spec, TAG_UNTIL), clock_wall(),
			  &selection->range));
	if (range) {
		uint64_t *through = &selection->range.through_slice;

		selection->range.after_slice = MAX(selection->range.after_slice, range->after);
		*through = *through && range->through ? MIN(*through, range->through)
						      : *through + range->through;
	}
	return load(session);
}

/* If no session was named and the current one is empty, chooses the session saved last. A script
 * that saves its session and then asks for a report means that one. */
static const struct named_range *choose_range(struct opening *opening, const char *database,
					      const struct named_ranges *ranges, const char *name,
					      bool is_default)
{
	const struct named_range *range = sessions_find(ranges, name);

	if (!range || !is_default || ranges->len < 2 || !*range[-1].name ||
	    streq(range[-1].name, OP_PREVIOUS) || sessions_have_samples(database, range))
		return range;
	texts_add(
		&opening->arrangement.notes,
		"the current session is empty, so this is the one that was saved last, session:%s",
		range[-1].name);
	return range - 1;
}

static struct error *unknown_session(const char *directory, const struct named_ranges *ranges,
				     const char *name)
{
	scoped(free_pointer) char *samples = eformat("%s/samples", directory);
	scoped(texts_release) struct texts names = { 0 };
	scoped(buf_release) struct buf list = { 0 };

	dir_list_sorted(AT_FDCWD, samples, &names);
	vec_each(range, ranges)
		texts_add(&names, "%s", range->name);
	vec_each(known, &names) {
		if (!**known || text_ends_with(*known, ".log") || streq(*known, name))
			continue;
		buf_printf(&list, "%s%s", list.len ? ", " : "", *known);
		list.len -= text_ends_with(*known, NATIVE_ARCHIVE) ? strlen(NATIVE_ARCHIVE) : 0;
	}
	struct error *err =
		error_failed("no sample files found: %s has no session %s", directory, name);

	if (list.len)
		return error_remedy(err, "choose with session: one of %s", buf_text(&list));
	return error_remedy(err,
			    "run operf or opcontrol first, or give --session-dir; " DAEMON_DATABASE
			    " has the system daemon's samples");
}

static struct error *load_session(struct opening *opening, enum op_side side, const char *directory,
				  const char *name, bool is_default)
{
	bool is_path = *name == '/' || *name == '.';
	scoped(free_pointer) char *foreign =
		is_path ? estrdup(name) : eformat("%s/samples/%s", directory, name);
	scoped(free_pointer) char *packed = eformat("%s%s", foreign, is_path ? "" : NATIVE_ARCHIVE);
	scoped(free_pointer) char *database = sessions_database(is_path ? name : directory);
	scoped(sessions_release) struct named_ranges ranges = { 0 };
	struct stat st;

	if (stat(packed, &st) == 0 && S_ISREG(st.st_mode))
		return load_native(opening, side, name, packed, NULL);
	if (sessions_exist(database)) {
		TRY(sessions_list(database, &ranges));
		const struct named_range *range = choose_range(
			opening, database, &ranges, is_path ? OP_CURRENT : name, is_default);

		if (range && (!foreign_is_session(foreign) ||
			      sessions_have_samples(database, range) || ranges.len > 1))
			return load_native(opening, side, range->name, database, range);
	}
	return access(foreign, F_OK) == 0 ? load_foreign(opening, side, name, foreign)
					  : unknown_session(directory, &ranges, name);
}

/* Sets `out` to the session directory, which the caller frees. Also sets `search.archive`, if the
 * specification names an archive. */
static struct error *find_directory(struct opening *opening, const struct op_spec *spec, char **out)
{
	const char *archive = op_spec_value(spec, TAG_ARCHIVE);
	const char *given = opening->session_dir;

	opening->search.archive = NULL;
	if (!archive) {
		*out = estrdup(given			      ? given
			       : access(OPERF_DIR, F_OK) == 0 ? OPERF_DIR
							      : OP_SESSION_DIR);
		if (!given)
			say("reading %s", *out);
		return NULL;
	}
	char *real = realpath(archive, NULL);

	if (!real)
		return error_remedy(error_os(errno, "cannot read the archive %s", archive),
				    "name the directory that oparchive wrote");
	opening->search.archive = *vec_add(&opening->archives, real);
	/* Before OProfile 1.0, an archive kept the samples under their original directory. */
	*out = eformat("%s/%s", real, given ? given + (*given == '/') : &OP_SESSION_DIR[1]);
	if (given && access(*out, F_OK) != 0) {
		free(*out);
		*out = eformat("%s" OP_SESSION_DIR, real);
	}
	return NULL;
}

static bool is_among(const char *name, char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (streq(names[i], name))
			return true;
	}
	return false;
}

static struct error *load_side(struct opening *opening, enum op_side side)
{
	const struct op_spec *spec = &opening->sides[side];
	const struct texts *names = &spec->values[TAG_SESSION];
	const struct texts *excluded = &spec->values[TAG_SESSION_EXCLUDE];
	scoped(free_pointer) char *directory = NULL;

	TRY(find_directory(opening, spec, &directory));
	for (size_t i = 0; i < MAX(names->len, 1); i++) {
		const char *name = names->len ? names->at[i] : OP_CURRENT;

		if (!is_among(name, excluded->at, excluded->len) && !is_among(name, names->at, i))
			TRY(load_session(opening, side, directory, name, !names->len));
	}
	return NULL;
}

struct error *opening_load(struct opening *opening)
{
	allow_many_descriptors();
	TRY(load_side(opening, SIDE_NEW));
	if (opening->choice.is_diff)
		TRY(load_side(opening, SIDE_OLD));
	return op_arrangement_build(&opening->arrangement);
}

static struct error *write_result(const struct opening *opening)
{
	if (!opening->output)
		return output_write(&(struct output_settings){ .no_pager = true }, &opening->text);
	return output_file_write(opening->output, &opening->text);
}

static void gather_notes(struct op_arrangement *arrangement, const struct profile *profile)
{
	uint64_t lost = profile_lost(profile);

	vec_each(event, &profile->events) {
		if (event->throttled)
			texts_add_once(&arrangement->notes,
				       "the kernel throttled %s; a higher count would avoid that",
				       profile_text(profile, event->name));
	}
	if (lost && profile->coverage.covered)
		texts_add_once(&arrangement->notes,
			       "%s sample%s lost; a higher count would avoid that",
			       show_count(lost).text, lost == 1 ? " was" : "s were");
}

struct error *opening_finish(struct opening *opening, struct error *err)
{
	scoped(texts_release) struct texts notes = { 0 };

	vec_each(session, &opening->arrangement.sessions)
		gather_notes(&opening->arrangement, &(*session)->profile);
	vec_each(note, &opening->arrangement.notes)
		texts_add_once(&notes, "%s", *note);
	say_notes(&notes);
	symbolizer_release(&opening->symbolizer);
	op_arrangement_release(&opening->arrangement);
	err = err ?: write_result(opening);
	op_spec_release(&opening->sides[0]);
	op_spec_release(&opening->sides[1]);
	texts_release(&opening->search.trees);
	texts_release(&opening->words);
	texts_release(&opening->archives);
	texts_release(&opening->choice.included);
	texts_release(&opening->choice.excluded);
	buf_release(&opening->command_line);
	buf_release(&opening->text);
	return err;
}
