/* oparchive: copies sessions with their binaries and debug files into a portable directory. */
#include <sys/sendfile.h>

#include "libbase/language.h"
#include "libbase/os/file.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"
#include "pp/archive/archive.h"
#include "pp/symbolize/open_image.h"
#include "utils/commands.h"
#include "utils/common/output_file.h"
#include "utils/oprofile/opening.h"

struct arguments {
	struct opening opening;
	const char *directory;
	bool only_lists;
	struct strpool done; /* paths already written to the archive */
};

static const struct cli_command command = {
	.name = "oparchive",
	.operands = "[SPECIFICATION...]",
	.description =
		"Copies sessions with their binaries and debug files, for archive: on any machine.\n"
		"Run it again to add further sessions.",
	.examples = "  oparchive -o night && opreport -l archive:night",
	.is_classic = true,
};

static const struct cli_option options[] = {
	{ "output-directory", 'o', "DIR", cli_text, offsetof(struct arguments, directory),
	  "the archive" },
	{ "list-files", 'l', NULL, cli_flag, offsetof(struct arguments, only_lists),
	  "only name the files that it would copy" },
	{ 0 },
};

/* Leaves `file` closed if there is nothing to write. */
static struct error *begin_file(struct arguments *arguments, const char *source, const char *name,
				struct output_file *file)
{
	scoped(free_pointer) char *tidy = eformat("/%s", name);

	path_tidy(tidy); /* the name comes from the samples; keep it inside the archive */
	if (strpool_find(&arguments->done, tidy))
		return NULL;
	strpool_add(&arguments->done, tidy);
	if (arguments->only_lists) {
		escape_terminal(&arguments->opening.text, source);
		buf_byte(&arguments->opening.text, '\n');
		return NULL;
	}
	scoped(free_pointer) char *path = eformat("%s%s", arguments->directory, tidy);
	scoped(free_pointer) char *parent = estrndup(path, (size_t)(path_base(path) - path));
	int errnum = dir_make_path(parent);

	if (errnum)
		return error_remedy(error_os(errnum, "cannot make %s", parent),
				    "give --output-directory one that you may write");
	return output_file_open(path, file);
}

static struct error *copy_open_file(struct arguments *arguments, int fd, const char *source,
				    const char *name)
{
	scoped(output_file_discard) struct output_file file = { .fd = -1 };
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0)
		return NULL;
	TRY(begin_file(arguments, source, name, &file));
	if (file.fd < 0)
		return NULL;
	for (off_t at = 0; at < st.st_size;) {
		if (sendfile(file.fd, fd, &at, (size_t)(st.st_size - at)) <= 0)
			return error_remedy(error_os(errno, "cannot copy %s", source),
					    "make room in %s", arguments->directory);
	}
	futimens(file.fd, (struct timespec[]){ st.st_atim, st.st_mtim });
	return output_file_commit(&file);
}

static struct error *copy_file(struct arguments *arguments, const char *source, const char *name)
{
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, source);

	return copy_open_file(arguments, fd, source, name);
}

static struct error *copy_image(struct arguments *arguments, struct op_session *session,
				uint32_t number)
{
	struct profile *profile = &session->profile;
	const struct db_image *image = &profile->tables.images.at[number];
	const char *name = op_session_image(session, number);
	const struct op_file *file = op_session_file(session, name);

	if (file && file->found && streq(path_base(name), "kallsyms") && image->id) {
		scoped(output_file_discard) struct output_file copy = { .fd = -1 };
		scoped(buf_release) struct buf text = { 0 };

		TRY(file_read(AT_FDCWD, file->found, (size_t)1 << 30, &text));
		TRY(begin_file(arguments, file->found, name, &copy));
		TRY(copy.fd < 0 ? NULL : fd_write_all(copy.fd, text.data, text.len));
		return output_file_commit(&copy);
	}
	if (image->kind == DB_IMAGE_MODULE && file && file->found)
		return copy_file(arguments, file->found,
				 strchr(name + 1, '/') ? name : path_base(file->found));
	if (image->kind != DB_IMAGE_ELF ||
	    !binary_open(session->symbolizer, profile, number, true).has_code)
		return NULL;
	int debug = used_files_get(&session->symbolizer->used, DB_COPY_DEBUG);
	scoped(free_pointer) char *debug_source = file_path(debug);
	scoped(free_pointer) char *beside = eformat("%.*s.debug/%s", (int)(path_base(name) - name),
						    name, profile_text(profile, image->debuglink));
	const char *id = profile_text(profile, image->build_id);
	scoped(free_pointer) char *by_id = debug_path_by_id(SYSTEM_DEBUG_DIR, id);

	TRY(copy_open_file(arguments, used_files_get(&session->symbolizer->used, DB_COPY_BINARY),
			   file && file->found ? file->found : name, name));
	return copy_open_file(arguments, debug, debug_source, image->debuglink ? beside : by_id);
}

static struct error *copy_beside(struct arguments *arguments, const char *directory,
				 const char *relative, const char *name)
{
	scoped(free_pointer) char *source = eformat("%s/%s", directory, relative);
	scoped(free_pointer) char *target =
		eformat(OP_SESSION_DIR "/samples/%s/%s", name, relative);

	return copy_file(arguments, source, target);
}

static struct error *copy_sample_files(struct arguments *arguments,
				       const struct op_session *session)
{
	static const char *const others[] = { "../../abi", "../operf.log", "../oprofiled.log" };
	scoped(foreign_release) struct foreign_session files = { 0 };
	scoped(texts_release) struct texts names = { 0 };
	scoped(texts_release) struct texts ignored = { 0 };
	scoped(free_pointer) char *stats = eformat("%s/stats", session->directory);

	foreign_read(session->directory, session->spec, true, &files, &ignored);
	vec_each(file, &files.files) {
		TRY(copy_beside(arguments, session->directory,
				file->path + strlen(session->directory) +
					(file->path[strlen(session->directory)] == '/'),
				session->name));
		const struct op_file *image =
			file->image.anon ? op_session_file(session, file->image.text) : NULL;

		if (image && image->found)
			TRY(copy_beside(arguments, session->directory,
					image->found + strlen(session->directory), session->name));
	}
	dir_list_sorted(AT_FDCWD, stats, &names);
	vec_each(name, &names) {
		scoped(free_pointer) char *relative = eformat("stats/%s", *name);

		TRY(copy_beside(arguments, session->directory, relative, session->name));
	}
	for (size_t i = 0; i < ARRAY_LEN(others); i++)
		TRY(copy_beside(arguments, session->directory, others[i], session->name));
	return NULL;
}

/* Narrows the query to the images, programs and events that the specification selects. */
static void narrow(struct op_session *session)
{
	const struct profile *profile = &session->profile;
	struct selection *selection = &session->query.selection;

	vec_each(bucket, &profile->buckets) {
		const struct db_context *context = &profile->tables.contexts.at[bucket->context];
		uint32_t image = profile->locations.at[bucket->location].image;
		struct op_key key;

		if (op_session_key(session, bucket->context, image, &key)) {
			texts_add_once(
				&selection->images, "%s",
				profile_text(profile, profile->tables.images.at[image].path));
			texts_add_once(&selection->apps, "%s", profile_text(profile, context->app));
			texts_add_once(&selection->events, "%s",
				       profile_text(profile, context->event));
		}
		free_pointer(&key.event);
	}
	/* The samples of an interpreter's loop are stored under its language. */
	for (size_t i = 0; selection->images.len && i < LANGUAGE_COUNT; i++)
		texts_add(&selection->images, "[%s]", language_names[i]);
}

/* Stores the session as an Everprof archive, because OProfile's files cannot hold whole stacks,
 * times, or two builds of one path. */
static struct error *pack_database(struct arguments *arguments, struct op_session *session)
{
	scoped(free_pointer) char *name =
		eformat(OP_SESSION_DIR "/samples/%s" NATIVE_ARCHIVE, session->name);
	scoped(output_file_discard) struct output_file file = { .fd = -1 };

	TRY(begin_file(arguments, session->directory, name, &file));
	if (file.fd < 0)
		return NULL;
	if (arguments->opening.words.len || arguments->opening.excludes_dependent)
		narrow(session);
	TRY(archive_write(&session->query, &(struct archive_settings){ 0 }, file.fd,
			  session->symbolizer, &(struct archive_summary){ 0 }));
	return output_file_commit(&file);
}

static struct error *run(struct arguments *arguments, const struct invocation *call)
{
	struct opening *opening = &arguments->opening;

	TRY(opening_parse(opening, &command, options, arguments, call));
	if (!arguments->directory && !arguments->only_lists)
		return error_remedy(error_usage("the archive needs a directory"),
				    "add --output-directory DIR");
	scoped(free_pointer) char *real =
		arguments->directory ? realpath(arguments->directory, NULL) : NULL;

	if (real && streq(real, "/"))
		return error_remedy(
			error_usage("an archive in / would replace the machine's own files"),
			"give --output-directory a new directory");
	if (opening->choice.is_diff)
		return error_remedy(error_usage("an archive is no differential profile"),
				    "write session:A,B for several");
	opening->choice.allows_axes = opening->choice.with_arcs = true;
	TRY(opening_load(opening));
	vec_each(symbol, &opening->arrangement.symbols)
		TRY(copy_image(arguments, symbol->session, symbol->image_number));
	vec_each(session, &opening->arrangement.sessions)
		TRY((*session)->is_foreign ? copy_sample_files(arguments, *session)
					   : pack_database(arguments, *session));
	return NULL;
}

struct error *cmd_oparchive(struct invocation *call)
{
	struct arguments arguments = { 0 };
	struct error *err = run(&arguments, call);

	strpool_release(&arguments.done);
	return opening_finish(&arguments.opening, err);
}
