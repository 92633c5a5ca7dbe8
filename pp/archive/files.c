#include "pp/archive/files.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/format/position.h"
#include "libdb/images/copies.h"
#include "pp/annotate/sources.h"
#include "pp/profile/inlining.h"
#include "pp/profile/language.h"
#include "pp/symbolize/access.h"
#include "pp/symbolize/find_binary.h"
#include "pp/symbolize/names.h"
#include "pp/symbolize/open_image.h"

struct packing {
	struct symbolizer *symbolizer;
	struct profile *profile; /* an overlay */
	const struct archive_settings *settings;
	struct db_archive *archive;
	struct archive_summary *summary;
	struct strpool seen; /* the archive names that were already stored or skipped */
	size_t sources_missing;
};

static bool is_new(struct packing *p, const char *name)
{
	return !strpool_find(&p->seen, name) && strpool_add(&p->seen, name);
}

static void note_withheld(struct packing *p, int fd, uint32_t image)
{
	scoped(free_pointer) char *path = file_path(fd);

	if (image_is_language(p->profile, image)) {
		texts_add_once(
			p->symbolizer->notes,
			"%s is left out: the database has no copy of it, and not everyone may read it",
			path);
		return;
	}
	texts_add_once(
		p->symbolizer->notes,
		"%s is left out: %s names it, but that binary's owner may not be able to read it",
		path, image_path(p->profile, image));
}

static bool is_public_debug_file(const struct used_file *file)
{
	return streq(file->name, DB_COPY_DEBUG) && file_is_public(file->fd);
}

static struct error *pack_used(struct packing *p, uint32_t number, uid_t owner)
{
	const struct db_image *image = &p->profile->tables.images.at[number];

	vec_each(file, &p->symbolizer->used) {
		scoped(free_pointer) char *name =
			eformat("images/%s/%s", profile_text(p->profile, image->id), file->name);
		bool is_binary = streq(file->name, DB_COPY_BINARY);

		if (!is_new(p, name))
			continue;
		/* The binary's DWARF chooses the other files' paths, so check its owner's
		 * access. */
		if (!is_binary && !is_public_debug_file(file) && image->kind == DB_IMAGE_ELF &&
		    !has_kept_copy(p->profile, image, file->name) &&
		    !file_readable_by(file->fd, owner)) {
			note_withheld(p, file->fd, number);
			continue;
		}
		TRY(db_archive_add(p->archive, name, file->fd));
		p->summary->binaries += is_binary;
	}
	return NULL;
}

/* A script whose hash is known goes where the database keeps it, as a binary does. */
static char *name_of_source(const struct profile *profile, uint32_t number, const struct line *line)
{
	const struct db_image *image = &profile->tables.images.at[number];

	return image->flags & DB_IMAGE_IS_SOURCE
		       ? eformat("images/%s/" DB_COPY_BINARY, profile_text(profile, image->id))
		       : source_archive_name(profile, number, line);
}

static struct error *pack_source(struct packing *p, uint32_t image, struct line line,
				 const struct opened_binary *opened)
{
	scoped(free_pointer) char *name = name_of_source(p->profile, image, &line);
	bool allowed = false;

	if (!is_new(p, name))
		return NULL;
	scoped(fd_close) int fd = source_open(p->symbolizer, p->profile, &p->settings->lookup,
					      image, &line, opened->built, opened->owner, &allowed);

	p->sources_missing += fd < 0;
	if (fd >= 0 && !allowed)
		note_withheld(p, fd, image);
	if (fd < 0 || !allowed)
		return NULL;
	p->summary->sources++;
	return db_archive_add(p->archive, name, fd);
}

/* The scripts that ran are stored even without --sources, because they are the program. */
static struct error *pack_scripts(struct packing *p, const struct db_position *spots, size_t count)
{
	struct profile *profile = p->profile;
	bool is_hashed = profile->tables.images.at[spots->image].flags & DB_IMAGE_IS_SOURCE;

	for (size_t i = 0; i < count && (is_hashed || p->settings->sources); i++) {
		uint32_t line =
			language_add_line(profile, profile->locations.at[spots[i].index].defined_in,
					  spots[i].address);

		if (line)
			TRY(pack_source(p, spots->image, *profile_line(profile, line),
					&(struct opened_binary){ .owner = OWNER_UNKNOWN }));
	}
	return NULL;
}

/* `spots` are the addresses of one image, ascending. */
static struct error *pack_image(struct packing *p, const struct db_position *spots, size_t count)
{
	struct profile *profile = p->profile;
	uint32_t image = spots->image;
	struct opened_binary opened = binary_open(p->symbolizer, profile, image, true);
	scoped(free_pointer) uint64_t *addresses = ecalloc(count, sizeof(*addresses));
	scoped(free_pointer) uint32_t *lines = ecalloc(count, sizeof(*lines));

	for (size_t i = 0; i < count; i++)
		addresses[i] = spots[i].address;
	if (opened.flags & IMAGE_HAS_LINES)
		names_find_lines(p->symbolizer, profile, image, addresses, count, lines);
	if (!p->settings->no_binaries)
		TRY(pack_used(p, image, opened.owner));
	for (size_t i = 0; p->settings->sources && i < count; i++) {
		for (uint32_t at = lines[i]; at; at = profile->lines.at[at - 1].call_site)
			TRY(pack_source(p, image, profile->lines.at[at - 1], &opened));
	}
	return NULL;
}

/* Returns the locations that a selected sample passes through, sorted. The caller frees them. */
static struct db_position *find_spots(const struct profile *profile, size_t *count)
{
	scoped(free_pointer) bool *used = ecalloc(profile->locations.len, sizeof(bool));
	scoped(free_pointer) bool *walked = ecalloc(profile->calls.len + 1, sizeof(bool));
	struct db_position *spots = ecalloc(profile->locations.len, sizeof(*spots));

	vec_each(bucket, &profile->buckets) {
		used[bucket->location] = true;
		for (uint32_t at = bucket->caller; at && !walked[at];
		     at = profile->calls.at[at - 1].caller)
			walked[at] = used[profile->calls.at[at - 1].location] = true;
	}
	*count = 0;
	for (size_t i = 0; i < profile->locations.len; i++) {
		const struct location *location = &profile->locations.at[i];

		if (used[i] && location->address != DB_NO_ADDRESS &&
		    profile->tables.images.at[location->image].id)
			spots[(*count)++] = (struct db_position){ .address = location->address,
								  .image = location->image,
								  .index = (uint32_t)i };
	}
	db_positions_sort(spots, *count);
	return spots;
}

struct error *archive_files(struct symbolizer *symbolizer, const struct profile *profile,
			    const struct archive_settings *settings, struct db_archive *archive,
			    struct archive_summary *summary)
{
	scoped(profile_release) struct profile with_lines = { 0 };
	struct packing p = { .symbolizer = symbolizer,
			     .profile = &with_lines,
			     .settings = settings,
			     .archive = archive,
			     .summary = summary };
	struct error *err = NULL;
	size_t count;
	scoped(free_pointer) struct db_position *spots = find_spots(profile, &count);

	profile_overlay(profile, &with_lines);
	for (size_t first = 0, end = 0; first < count && !err; first = end) {
		while (end < count && spots[end].image == spots[first].image)
			end++;
		err = (image_is_language(profile, spots[first].image) ? pack_scripts : pack_image)(
			&p, spots + first, end - first);
	}
	if (p.sources_missing)
		texts_add(
			symbolizer->notes,
			"%zu source file%s could not be found in the version that was sampled; --source-dir and --source-map say where else to look",
			p.sources_missing, plural(p.sources_missing));
	strpool_release(&p.seen);
	return err;
}
