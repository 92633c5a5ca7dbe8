#include "pp/query/binary.h"

#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libdb/copies.h"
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

static bool is_elf(const struct db_image *image)
{
	return image->kind == DB_IMAGE_ELF ||
	       (image->id && (image->kind == DB_IMAGE_VDSO || image->kind == DB_IMAGE_JIT));
}

static bool may_offer(const struct profile *profile, uint32_t number, uint32_t own_flags)
{
	const struct db_image *image = &profile->tables.images.at[number];
	struct debug_search search = search_for(profile, image);

	return is_elf(image) &&
	       ((image->flags & (own_flags | DB_IMAGE_NAMES_MISSING)) ||
		debug_file_may_exist(&search) || content_is_kept(profile, image, DB_COPY_DEBUG));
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
	struct stat at_path;

	if (fd < 0 || fstat(fd, &st) != 0)
		return error_remedy(
			access(path, R_OK) == 0
				? error_failed("%s has changed since it was sampled", path)
				: error_os(errno, "cannot read %s", path),
			"put a copy of that build (SHA-256 %.12s...) in a directory, and name that with --debug-dir",
			profile_text(profile, image->id));
	TRY(error_wrap(image_open(&profile->worker, fd, &facts), "cannot read %s", path));
	*out = (struct opened_binary){ true, facts.flags, timespec_ns(st.st_mtim), OWNER_UNKNOWN };
	if (stat(path, &at_path) == 0 && at_path.st_dev == st.st_dev && at_path.st_ino == st.st_ino)
		out->owner = st.st_uid;
	used_files_add(&profile->used, DB_COPY_BINARY, fd_take(&fd));
	return NULL;
}

static int attach_kept(struct profile *profile, const struct db_image *image, uint32_t *flags)
{
	scoped(fd_close) int fd = content_open_kept(profile, image, DB_COPY_DEBUG);
	struct worker *worker = &profile->worker;

	if (fd < 0)
		return -1;
	struct error *err = debug_file_offer(worker, fd, profile_text(profile, image->build_id),
					     image->debuglink_crc, flags);

	if (err && image->build_id &&
	    !failed(debug_file_offer(worker, fd, "", image->debuglink_crc, flags)))
		error_free(TAKE(err));
	if (error_to_note(error_wrap(err, "the kept debug file of %s is not used",
				     profile_text(profile, image->path)),
			  &profile->notes))
		return -1;
	return fd_take(&fd);
}

static void attach_debug(struct profile *profile, const struct db_image *image,
			 struct opened_binary *opened)
{
	struct debug_search search = search_for(profile, image);
	uint32_t flags = 0;
	int fd = attach_kept(profile, image, &flags);
	struct stat st;

	opened->flags |= flags;
	if (!(flags & IMAGE_HAS_LINES)) {
		int found = debug_file_find(&profile->worker, &search, &profile->notes, &flags);

		if (found >= 0) {
			fd_close(&fd);
			fd = found;
		}
	}
	if (fd < 0)
		return;
	opened->flags |= flags;
	if (fstat(fd, &st) != 0 || (st.st_uid && st.st_uid != opened->owner))
		opened->owner = OWNER_UNKNOWN;
	used_files_add(&profile->used, DB_COPY_DEBUG, fd);
}

struct opened_binary binary_open(struct profile *profile, uint32_t number, bool wants_code)
{
	const struct db_image *image = &profile->tables.images.at[number];
	struct opened_binary opened = { .owner = OWNER_UNKNOWN };
	struct error *missing = NULL;

	image_close(&profile->worker);
	used_files_release(&profile->used);
	if (!is_elf(image))
		return opened;
	if (wants_code || (image->flags & (DB_IMAGE_HAS_LINES | DB_IMAGE_NAMES_MISSING)))
		missing = open_code(profile, image, &opened);
	if (!(opened.flags & IMAGE_HAS_LINES))
		attach_debug(profile, image, &opened);
	if (wants_code || !opened.flags)
		error_to_note(missing, &profile->notes);
	else
		error_free(missing);
	return opened;
}
