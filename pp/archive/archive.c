#include "pp/archive/archive.h"

#include "libbase/os/file.h"
#include "libbase/os/scratch.h"
#include "libdb/admin/extract.h"
#include "pp/archive/files.h"
#include "pp/query/advice.h"
#include "pp/query/run.h"

struct choice {
	const struct profile *profile;
	struct db_range range;
	struct db_tables *images; /* starts with the profile's images, under the same numbers */
};

static bool has_slice(void *context, const struct db_tables *tables, const struct db_slice *slice)
{
	const struct choice *choice = context;

	return selects_slice_and_host(&choice->profile->query->selection, choice->range, tables,
				      slice);
}

static bool has_context(void *context, const struct db_tables *tables, const struct db_context *who)
{
	return selects_context(&((struct choice *)context)->profile->query->selection, tables, who);
}

static uint32_t image_number(void *context, const struct db_tables *tables,
			     const struct db_image *image)
{
	struct choice *choice = context;

	return selects_image(&choice->profile->query->selection, tables, image)
		       ? db_copy_image(choice->images, tables, *image)
		       : DB_LEFT_OUT;
}

/* Ask the profile, which knows each address's name, even one from a debug file. */
static bool has_address(void *context, uint32_t image, uint64_t address)
{
	const struct profile *profile = ((struct choice *)context)->profile;
	struct location key = { .address = address, .image = image };

	if (!profile->query->selection.symbols.len)
		return true;
	uint32_t location = set_find(&profile->locations, &key, offsetof(struct location, line));

	return location != UINT32_MAX && profile->locations.at[location].selected;
}

static struct error *write_samples(struct db_snapshot *snapshot, const char *scratch,
				   const struct profile *profile, struct db_archive *archive,
				   uint64_t *samples)
{
	scoped(db_tables_release) struct db_tables images = { 0 };
	struct choice choice = { profile, db_snapshot_range(snapshot), &images };
	const struct db_filter filter = { &choice, has_slice, has_context, image_number,
					  has_address };
	scoped(texts_release) struct texts damage = { 0 };
	scoped(fd_close) int dir = -1;

	vec_each(image, &profile->tables.images)
		db_copy_image(&images, &profile->tables, *image);
	TRY(dir_open(AT_FDCWD, scratch, &dir));
	TRY(db_extract(snapshot, &filter, dir, archive, samples, &damage));
	if (damage.len)
		return error_remedy(error_failed("it would lack %s", damage.at[0]),
				    "run 'everprof check --repair' first, or select another range");
	return NULL;
}

struct error *archive_write(struct query *query, const struct archive_settings *settings, int fd,
			    struct symbolizer *symbolizer, struct archive_summary *out)
{
	scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
	scoped(profile_release) struct profile profile = { 0 };
	struct db_archive archive = { .fd = fd };
	const char *scratch;

	TRY(scratch_directory(&scratch));
	/* Open the snapshot before the query runs, so that the profile covers all of it. */
	TRY(db_snapshot_open(query->selection.directory, query->selection.range, &snapshot));
	query->selection.range = db_snapshot_range(snapshot);
	query->selection.frames = FRAMES_STORED;
	query->selection.takes_asides = true;
	query->needs = (struct needs){ .keys = BY_ADDRESS | BY_STACK };
	TRY(query_run(query, symbolizer, &profile));
	if (!profile_samples(&profile)) {
		advise_on_samples(&profile, symbolizer->notes);
		return error_remedy(error_failed("there are no samples to put in it"),
				    "widen the selection");
	}
	TRY(write_samples(snapshot, scratch, &profile, &archive, &out->samples));
	if (settings->sources || !settings->no_binaries)
		TRY(archive_files(symbolizer, &profile, settings, &archive, out));
	TRY(db_archive_finish(&archive));
	out->bytes = archive.bytes;
	return NULL;
}
