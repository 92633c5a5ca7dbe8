#include "pp/annotate/sources.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"
#include "libimage/digest.h"
#include "pp/symbolize/access.h"
#include "pp/symbolize/debuginfod.h"
#include "pp/symbolize/find_binary.h"

#define LARGEST_SOURCE ((size_t)256 << 20)
#define MAX_LINES 10000000

static void list_mapped(const struct annotate_settings *settings, const char *tidy,
			struct texts *out)
{
	vec_each(map, &settings->source_maps) {
		const char *to = strchr(*map, '=') + 1;
		scoped(free_pointer) char *from = estrndup(*map, (size_t)(to - 1 - *map));

		path_tidy(from);
		const char *rest = text_after(tidy, from);

		/* "." has become empty, and stands for every relative path. */
		if (rest && (*from ? *rest == '/' || !*rest || streq(from, "/") : *tidy != '/'))
			texts_add(out, "%s%s%s", to, *rest && *rest != '/' ? "/" : "", rest);
	}
}

/* The longest ending of the path comes first. */
static void list_below_dirs(const struct annotate_settings *settings, const char *tidy,
			    struct texts *out)
{
	for (const char *ending = tidy; ending; ending = strchr(ending + 1, '/')) {
		vec_each(dir, &settings->source_dirs)
			texts_add(out, "%s/%s", *dir, ending + (*ending == '/'));
		if (!*ending)
			break;
	}
}

char *source_archive_name(const struct profile *profile, uint32_t image, const struct line *line)
{
	const char *path = profile_text(profile, line->file);
	char *name = eformat("sources/%s/%s/",
			     profile_text(profile, profile->tables.images.at[image].id),
			     path + (*path == '/'));

	for (char *up; (up = strstr(name, "/../"));)
		up[1] = up[2] = '_';
	name[strlen(name) - 1] = 0;
	return name;
}

/* Why a file that was found is not shown. */
struct flaw {
	const char *caveat, *note;
};

static const struct flaw changed = {
	"not shown: it has changed since it was compiled",
	"does not match the checksum in the debug information, and is not shown; name the sources of that build with --source-map or --source-dir"
};
static const struct flaw newer = {
	"not shown: it is newer than the binary",
	"is newer than the binary, so its lines may have moved, and is not shown; name the sources of that build with --source-map or --source-dir, even if they are these"
};
static const struct flaw edited = {
	"not shown: it has changed since it ran",
	"is not the version that ran, and is not shown; name a copy of that version with --source-map or --source-dir"
};
static const struct flaw unchecked = {
	"not shown: it may not be what ran",
	"could not be matched with the code that ran, and is not shown; name the sources that ran with --source-map or --source-dir, even if they are these"
};
static const struct flaw too_large = {
	"not shown: it is too large",
	"is larger than the limit of 256 MB or 10 million lines, and is not shown"
};

/* The search for one source file. */
struct search {
	struct symbolizer *symbolizer;
	const struct profile *profile;
	const struct line *line;
	struct source *source;
	int fd;		      /* the file whose text `source` holds */
	bool is_vouched;      /* it came from the database or debuginfod, for this exact build */
	bool is_private_copy; /* the daemon kept it, and not everyone could read it */
	char *flawed;	      /* the path of a file that was found but rejected */
	const struct flaw *flaw;
};

static void search_release(struct search *search)
{
	fd_close(&search->fd);
	free(search->flawed);
}

static const struct db_image *image_of(const struct search *search)
{
	return &search->profile->tables.images.at[search->source->image];
}

static bool reject(struct search *search, const char *path, const struct flaw *flaw)
{
	/* What is wrong with a file that the user named matters more. */
	if (!search->flaw || search->flaw == &newer) {
		free(search->flawed);
		search->flawed = estrdup(path);
		search->flaw = flaw;
	}
	return false;
}

/* Returns where the next line starts. As for a compiler, a line ends in LF, CR LF or CR. */
static size_t next_line(const struct buf *text, size_t at)
{
	while (at < text->len && text->data[at] != '\n' && text->data[at] != '\r')
		at++;
	at += at + 1 < text->len && memcmp(text->data + at, "\r\n", 2) == 0;
	return MIN(at + 1, text->len);
}

static bool has_too_many_lines(const struct buf *text)
{
	size_t at = 0;

	for (size_t lines = 0; at < text->len && lines < MAX_LINES; lines++)
		at = next_line(text, at);
	return at < text->len;
}

static bool is_newer(const struct source *source, const struct stat *st)
{
	return !source->md5 && source->built && timespec_ns(st->st_mtim) > source->built;
}

static bool is_other_script(const struct search *search, const struct buf *text)
{
	char id[IMAGE_ID_TEXT];

	if (!(image_of(search)->flags & DB_IMAGE_IS_SOURCE))
		return false;
	image_id_of_bytes(text->data, text->len, id);
	return !streq(id, profile_text(search->profile, image_of(search)->id));
}

/* Whether this is a language's code whose source was not hashed when it ran. */
static bool is_unhashed_script(const struct search *search)
{
	return image_of(search)->kind == DB_IMAGE_LANGUAGE &&
	       !(image_of(search)->flags & DB_IMAGE_IS_SOURCE);
}

/* A file that is newer than the binary, or a script that cannot be checked, is accepted only if
 * `is_chosen`, which means that the user, an archive or debuginfod says that it belongs to this
 * build. Takes over `candidate`, which may be -1. */
static bool try_open_file(struct search *search, int candidate, const char *path, bool is_chosen)
{
	scoped(fd_close) int fd = candidate;
	scoped(buf_release) struct buf text = { 0 };
	struct source *source = search->source;
	char md5[MD5_TEXT] = "";
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0 || !st.st_size)
		return false;
	if (!is_chosen && is_newer(source, &st))
		return reject(search, path, &newer);
	if (!is_chosen && is_unhashed_script(search))
		return reject(search, path, &unchecked);
	if ((size_t)st.st_size > LARGEST_SOURCE)
		return reject(search, path, &too_large);
	if (failed(fd_read_at(fd, 0, (size_t)st.st_size, &text)))
		return false;
	if (has_too_many_lines(&text))
		return reject(search, path, &too_large);
	if (search->line->md5)
		md5_of_bytes(text.data, text.len, md5);
	if (!streq(md5, profile_text(search->profile, search->line->md5)))
		return reject(search, path, &changed);
	if (is_other_script(search, &text))
		return reject(search, path, &edited);
	fd_close(&search->fd);
	search->fd = fd_take(&fd);
	free(source->path);
	buf_release(&source->text);
	source->path = estrdup(path);
	source->st = st;
	source->text = text;
	text = (struct buf){ 0 };
	return true;
}

static bool try_file(struct search *search, const char *path, bool is_chosen)
{
	return try_open_file(search, debug_path_open(path), path, is_chosen);
}

/* The database keeps a script as it keeps a binary. */
static bool try_kept_script(struct search *search)
{
	return (image_of(search)->flags & DB_IMAGE_IS_SOURCE) &&
	       try_open_file(search,
			     find_kept_copy(search->profile, image_of(search), DB_COPY_BINARY),
			     "the database's copy of a script", true);
}

static bool try_kept_source(struct search *search)
{
	scoped(free_pointer) char *name =
		source_copy_name(profile_text(search->profile, search->line->spelt));
	bool is_kept =
		try_open_file(search, find_kept_copy(search->profile, image_of(search), name),
			      "the database's copy of a source", true);

	search->is_private_copy =
		is_kept && !kept_copy_is_shared(search->profile, image_of(search), name);
	return is_kept;
}

/* A process can name any file as its script, so root passes on only those that are public. */
static bool may_travel(const struct search *search, uid_t owner)
{
	if (image_of(search)->kind == DB_IMAGE_LANGUAGE)
		owner = geteuid() ?: OWNER_UNKNOWN;
	if (search->is_private_copy)
		return geteuid() || !owner;
	return search->is_vouched || file_readable_by(search->fd, owner);
}

static bool is_too_new(const struct search *search)
{
	return !search->is_vouched && is_newer(search->source, &search->source->st);
}

static void try_files(struct search *search, struct texts *paths, bool are_chosen)
{
	for (size_t i = 0; i < paths->len && !search->source->path; i++)
		try_file(search, paths->at[i], are_chosen);
	texts_release(paths);
}

static void search_for_source(struct search *search, const struct annotate_settings *settings)
{
	const struct profile *profile = search->profile;
	struct source *source = search->source;
	const char *name = profile_text(profile, search->line->file);
	scoped(free_pointer) char *kept = source_archive_name(profile, source->image, search->line);
	scoped(free_pointer) char *path =
		eformat("%s/%s", profile->query->selection.directory, kept);
	scoped(texts_release) struct texts paths = { 0 };
	/* Trust sources/ only in an unpacked archive. A database directory may belong to another
	 * user, and hold links to anywhere. */
	bool is_archive =
		!profile->query->selection.is_held_open &&
		!streq(profile->query->selection.directory, profile->query->selection.database);

	search->is_vouched =
		try_kept_script(search) || (is_archive && try_file(search, path, true));
	list_mapped(settings, name, &paths);
	try_files(search, &paths, true);
	search->is_vouched = search->is_vouched || (!source->path && try_kept_source(search));
	texts_add(&paths, "%s", name);
	/* Also try the path as the compiler wrote it, because a ".." may follow a symlink. */
	texts_add_once(&paths, "%s", profile_text(profile, search->line->spelt));
	try_files(search, &paths, false);
	list_below_dirs(settings, name, &paths);
	try_files(search, &paths, true);
	if ((source->path && !is_too_new(search)) || image_of(search)->kind == DB_IMAGE_LANGUAGE)
		return;
	scoped(free_pointer) char *fetched = debuginfod_fetch(
		&search->symbolizer->debuginfod, search->symbolizer->notes, FETCH_SOURCE,
		profile_text(profile, profile->tables.images.at[source->image].build_id),
		profile_text(profile, search->line->spelt));

	search->is_vouched = fetched && try_file(search, fetched, true);
}

int source_open(struct symbolizer *symbolizer, const struct profile *profile,
		const struct annotate_settings *settings, uint32_t image, const struct line *line,
		int64_t built, uid_t owner, bool *allowed)
{
	struct source source = { .image = image, .md5 = line->md5, .built = built };
	scoped(search_release) struct search search = { .symbolizer = symbolizer,
							.profile = profile,
							.line = line,
							.source = &source,
							.fd = -1 };

	search_for_source(&search, settings);
	if (is_too_new(&search))
		fd_close(&search.fd);
	*allowed = search.fd >= 0 && may_travel(&search, owner);
	free(source.path);
	buf_release(&source.text);
	return fd_take(&search.fd);
}

static void index_lines(struct source *source)
{
	const struct buf *text = &source->text;
	size_t at = text->len >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

	for (; at < text->len; at = next_line(text, at))
		vec_add(&source->starts, (uint32_t)at);
	vec_add(&source->starts, (uint32_t)text->len);
}

static void find(struct listing *listing, const struct line *line, struct source *source)
{
	const struct profile *profile = listing->profile;
	scoped(search_release) struct search search = { .symbolizer = listing->symbolizer,
							.profile = profile,
							.line = line,
							.source = source,
							.fd = -1 };

	search_for_source(&search, listing->settings);
	if (source->path) {
		index_lines(source);
		source->may_travel = may_travel(&search, source->owner);
		/* Show its own path, not where it was unpacked or cached. */
		if (search.is_vouched) {
			free(source->path);
			source->path = estrdup(profile_text(profile, line->file));
		}
		if (image_of(&search)->flags & DB_IMAGE_SOURCE_IS_NEWER)
			source->caveat =
				"it changed after the program started, so its lines may have moved";
		if (is_unhashed_script(&search))
			source->caveat = "not checked against the code that ran";
		if (!is_too_new(&search))
			return;
		source->caveat = "newer than the binary, so its lines may have moved";
		texts_add_once(listing->symbolizer->notes,
			       "%s is %s; make sure that it is of that build", source->path,
			       source->caveat);
	} else if (search.flaw) {
		source->caveat = search.flaw->caveat;
		texts_add_once(listing->symbolizer->notes, "%s %s", search.flawed,
			       search.flaw->note);
	} else if (is_unhashed_script(&search) && *profile_text(profile, line->file) != '/') {
		source->caveat = "no source was kept"; /* as for the code of an eval */
	} else {
		source->caveat = "source not found";
		texts_add_once(
			listing->symbolizer->notes,
			"some source files were not found; say where they are with --source-dir DIR or --source-map OLD=NEW");
	}
}

const struct source *sources_get(struct sources *sources, const struct line *line,
				 const struct function *function)
{
	vec_each(known, &sources->read) {
		if ((*known)->file == line->file && (*known)->md5 == line->md5 &&
		    (*known)->image == function->image)
			return *known;
	}
	struct source *source = *vec_add(&sources->read, ecalloc(1, sizeof(*source)));

	*source = (struct source){ .image = function->image,
				   .file = line->file,
				   .md5 = line->md5,
				   .built = function->built,
				   .owner = function->owner };
	find(sources->listing, line, source);
	return source;
}

void sources_release(struct sources *sources)
{
	vec_each(source, &sources->read) {
		free((*source)->path);
		buf_release(&(*source)->text);
		vec_release(&(*source)->starts);
		free(*source);
	}
	vec_release(&sources->read);
}

size_t source_line_count(const struct source *source)
{
	return source->starts.len ? source->starts.len - 1 : 0;
}

void source_put_line(const struct source *source, uint32_t number, struct buf *out)
{
	if (!number || number > source_line_count(source))
		return;
	const char *text = (const char *)source->text.data + source->starts.at[number - 1];
	size_t len = source->starts.at[number] - source->starts.at[number - 1];

	while (len && text[len - 1] && strchr("\r\n\f \t", text[len - 1]))
		len--;
	escape_source(out, text, len);
}
