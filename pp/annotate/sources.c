#include "pp/annotate/sources.h"

#include "libbase/clock.h"
#include "libbase/escape.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libimage/digest.h"

#define LARGEST_SOURCE ((size_t)256 << 20)

static void list_places(const struct annotate_settings *settings, const char *tidy,
			const char *spelt, struct texts *out)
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
	texts_add(out, "%s", tidy);
	texts_add_once(out, "%s", spelt); /* its ".." may lead through a link */
	/* The longest ending of the path that exists below any of the directories. */
	for (const char *ending = tidy; ending; ending = strchr(ending + 1, '/')) {
		vec_each(dir, &settings->source_dirs)
			texts_add(out, "%s/%s", *dir, ending + (*ending == '/'));
		if (!*ending)
			break;
	}
}

static bool read_source(const char *path, struct source *source)
{
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);

	source->text.len = 0;
	/* By its size, which is 0 for the files under /proc that never end. */
	return fd >= 0 && fstat(fd, &source->st) == 0 && source->st.st_size > 0 &&
	       (size_t)source->st.st_size <= LARGEST_SOURCE &&
	       !failed(fd_read_at(fd, 0, (size_t)source->st.st_size, &source->text));
}

static void index_lines(struct source *source)
{
	const struct buf *text = &source->text;
	size_t at = text->len >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;

	while (at < text->len) {
		const uint8_t *end = memchr(text->data + at, '\n', text->len - at);

		vec_add(&source->starts, at);
		at = end ? (size_t)(end - text->data) + 1 : text->len;
	}
	vec_add(&source->starts, text->len);
}

static void find(struct listing *listing, const struct line *line, struct source *source)
{
	struct profile *profile = listing->profile;
	const char *name = profile_text(profile, line->file);
	scoped(texts_release) struct texts places = { 0 };
	const char *differing = NULL;

	list_places(listing->settings, name, profile_text(profile, line->spelt), &places);
	for (size_t i = 0; i < places.len && !source->path; i++) {
		char md5[MD5_TEXT] = "";

		if (!read_source(places.at[i], source))
			continue;
		if (line->md5)
			md5_of_bytes(source->text.data, source->text.len, md5);
		if (streq(md5, profile_text(profile, line->md5)))
			source->path = estrdup(places.at[i]);
		else if (!differing)
			differing = places.at[i];
	}
	if (source->path) {
		index_lines(source);
		if (line->md5 || !source->built || timespec_ns(source->st.st_mtim) <= source->built)
			return;
		source->caveat = "newer than the binary, so its lines may have moved";
		texts_add_once(&profile->notes,
			       "%s is %s; rebuild, or name the old sources with --source-map",
			       source->path, source->caveat);
	} else if (differing) {
		source->caveat = "not shown: it has changed since it was compiled";
		texts_add_once(
			&profile->notes,
			"%s does not match the checksum in the debug information, and is not shown; name the sources of that build with --source-map or --source-dir",
			differing);
	} else {
		source->caveat = "source not found";
		texts_add_once(
			&profile->notes,
			"some source files were not found; say where they are with --source-dir DIR or --source-map OLD=NEW");
	}
}

const struct source *sources_get(struct sources *sources, const struct line *line, int64_t built)
{
	vec_each(known, &sources->read) {
		if ((*known)->file == line->file && (*known)->md5 == line->md5 &&
		    (*known)->built == built)
			return *known;
	}
	struct source *source = *vec_add(&sources->read, ecalloc(1, sizeof(*source)));

	*source = (struct source){ .file = line->file, .md5 = line->md5, .built = built };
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
