#include "pp/query/binary.h"

#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libimage/debugfile.h"
#include "libimage/image.h"
#include "pp/query/content.h"

static struct debug_search search_for(const struct profile *profile, const struct db_image *image)
{
	return (struct debug_search){ profile_text(profile, image->path),
				      profile_text(profile, image->build_id),
				      profile_text(profile, image->debuglink), image->debuglink_crc,
				      &profile->query->debug_dirs };
}

static bool may_offer(const struct profile *profile, uint32_t number, uint32_t own_flags)
{
	const struct db_image *image = &profile->tables.images.at[number];
	struct debug_search search = search_for(profile, image);

	return image->kind == DB_IMAGE_ELF &&
	       ((image->flags & (own_flags | DB_IMAGE_NAMES_MISSING)) ||
		debug_file_may_exist(&search));
}

bool binary_may_name_more(struct profile *profile, uint32_t image)
{
	/* Asked for each image of each part, so the answer is kept. */
	while (profile->may_name_more.len <= image) {
		bool may = may_offer(profile, (uint32_t)profile->may_name_more.len,
				     DB_IMAGE_ALL_SYMBOLS);

		vec_add(&profile->may_name_more, may);
	}
	return profile->may_name_more.at[image];
}

bool binary_may_have_lines(const struct profile *profile, uint32_t image)
{
	return may_offer(profile, image, DB_IMAGE_HAS_LINES);
}

static struct error *open_code(struct profile *profile, const struct db_image *image,
			       struct opened_binary *out)
{
	scoped(fd_close) int fd = content_open(profile, image);
	scoped(image_facts_release) struct image_facts facts = { 0 };
	const char *path = profile_text(profile, image->path);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0)
		return error_remedy(
			access(path, R_OK) == 0
				? error_failed("%s has changed since it was sampled", path)
				: error_os(errno, "cannot read %s", path),
			"put a copy of that build (SHA-256 %.12s...) in a directory, and name that with --debug-dir",
			profile_text(profile, image->id));
	TRY(error_wrap(image_open(&profile->worker, fd, &facts), "cannot read %s", path));
	*out = (struct opened_binary){ true, facts.flags, timespec_ns(st.st_mtim) };
	return NULL;
}

struct opened_binary binary_open(struct profile *profile, uint32_t number, bool wants_code)
{
	const struct db_image *image = &profile->tables.images.at[number];
	struct debug_search search = search_for(profile, image);
	struct opened_binary opened = { 0 };
	struct error *missing = NULL;

	image_close(&profile->worker);
	if (image->kind != DB_IMAGE_ELF)
		return opened;
	if (wants_code || (image->flags & (DB_IMAGE_HAS_LINES | DB_IMAGE_NAMES_MISSING)))
		missing = open_code(profile, image, &opened);
	if (!(opened.flags & IMAGE_HAS_LINES))
		opened.flags |= debug_file_attach(&profile->worker, &search, &profile->notes);
	if (wants_code || !opened.flags)
		error_to_note(missing, &profile->notes);
	else
		error_free(missing);
	return opened;
}
