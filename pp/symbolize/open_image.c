#include "pp/symbolize/open_image.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"
#include "libimage/digest.h"
#include "libimage/image.h"
#include "pp/symbolize/access.h"
#include "pp/symbolize/debuginfod.h"
#include "pp/symbolize/find_binary.h"
#include "pp/symbolize/vmlinux.h"

static struct debug_search search_for(const struct profile *profile, const struct db_image *image)
{
	return (struct debug_search){ .path = profile_text(profile, image->path),
				      .build_id = profile_text(profile, image->build_id),
				      .debuglink = profile_text(profile, image->debuglink),
				      .debuglink_crc = image->debuglink_crc,
				      .dirs = &profile->query->debug_dirs };
}

static bool is_elf(const struct db_image *image)
{
	return image->kind == DB_IMAGE_ELF ||
	       (image->id && (image->kind == DB_IMAGE_VDSO || image->kind == DB_IMAGE_JIT));
}

static bool has_kernel_file(const struct db_image *image)
{
	return image->kind == DB_IMAGE_KERNEL || image->kind == DB_IMAGE_MODULE;
}

static bool may_offer(const struct profile *profile, uint32_t number, uint32_t own_flags)
{
	const struct db_image *image = &profile->tables.images.at[number];
	struct debug_search search = search_for(profile, image);

	if (has_kernel_file(image))
		return image->build_id &&
		       (own_flags == DB_IMAGE_HAS_LINES || (image->flags & DB_IMAGE_NAMES_MISSING));
	return is_elf(image) &&
	       ((image->flags & (own_flags | DB_IMAGE_NAMES_MISSING)) ||
		(image->build_id && debuginfod_is_on()) || debug_file_may_exist(&search) ||
		has_kept_copy(profile, image, DB_COPY_DEBUG));
}

bool binary_may_name_more(const struct profile *profile, uint32_t image)
{
	return may_offer(profile, image, DB_IMAGE_ALL_SYMBOLS);
}

bool binary_may_have_lines(const struct profile *profile, uint32_t image)
{
	return may_offer(profile, image, DB_IMAGE_HAS_LINES);
}

static int fetch_code(struct symbolizer *symbolizer, const struct profile *profile,
		      const struct db_image *image)
{
	const char *path = profile_text(profile, image->path);
	scoped(free_pointer) char *fetched =
		debuginfod_fetch(&symbolizer->debuginfod, symbolizer->notes, FETCH_BINARY,
				 profile_text(profile, image->build_id), path);
	scoped(fd_close) int fd = fetched ? debug_path_open(fetched) : -1;
	char id[IMAGE_ID_TEXT];

	if (fd < 0 || failed(image_id_of_file(fd, id)))
		return -1;
	if (text_after(profile_text(profile, image->id), id))
		return fd_take(&fd);
	texts_add_once(
		symbolizer->notes,
		"debuginfod's binary is not used for %s: it has that build id, but other contents",
		path);
	return -1;
}

static struct error *open_code(struct symbolizer *symbolizer, const struct profile *profile,
			       const struct db_image *image, bool fetches,
			       struct opened_binary *out)
{
	scoped(fd_close) int fd = find_binary(profile, image);
	scoped(image_facts_release) struct image_facts facts = { 0 };
	const char *path = profile_text(profile, image->path);
	struct stat st;

	if (fd < 0 && fetches)
		fd = fetch_code(symbolizer, profile, image);
	if (fd < 0 && image->kind != DB_IMAGE_ELF) {
		out->no_code = "no copy of its code was kept";
		return NULL;
	}
	if (fd < 0 || fstat(fd, &st) != 0)
		return error_remedy(
			access(path, R_OK) == 0
				? error_failed("%s has changed since it was sampled", path)
				: error_os(errno, "cannot read %s", path),
			"put a copy of that build (SHA-256 %.12s...) in a directory, and name that with --debug-dir",
			profile_text(profile, image->id));
	TRY(error_wrap(image_open(&symbolizer->worker, fd, &facts), "cannot read %s", path));
	out->has_code = facts.segments.len;
	out->no_code = "its runtime gave names but no code, as a perf map does: use jitdump";
	out->flags = facts.flags;
	/* The time of code that was generated or copied at run time says nothing about its
	 * sources. */
	out->built = image->kind == DB_IMAGE_ELF ? timespec_ns(st.st_mtim) : 0;
	if (file_is_at(path, &st))
		out->owner = st.st_uid;
	used_files_add(&symbolizer->used, DB_COPY_BINARY, fd_take(&fd));
	return NULL;
}

static int attach_kept(struct symbolizer *symbolizer, const struct profile *profile,
		       const struct db_image *image, uint32_t *flags)
{
	scoped(fd_close) int fd = find_kept_copy(profile, image, DB_COPY_DEBUG);
	struct worker *worker = &symbolizer->worker;

	if (fd < 0)
		return -1;
	struct error *err = debug_file_offer(worker, fd, profile_text(profile, image->build_id),
					     image->debuglink_crc, flags);

	if (err && image->build_id &&
	    !failed(debug_file_offer(worker, fd, "", image->debuglink_crc, flags)))
		error_free(TAKE(err));
	if (note_failure(symbolizer->notes, err, "the kept debug file of %s is not used",
			 profile_text(profile, image->path)))
		return -1;
	return fd_take(&fd);
}

static int attach_fetched(struct symbolizer *symbolizer, const struct debug_search *search,
			  uint32_t *flags)
{
	scoped(free_pointer) char *path =
		debuginfod_fetch(&symbolizer->debuginfod, symbolizer->notes, FETCH_DEBUG,
				 search->build_id, search->path);
	scoped(fd_close) int fd = path ? debug_path_open(path) : -1;

	if (fd < 0 ||
	    note_failure(symbolizer->notes,
			 debug_file_offer(&symbolizer->worker, fd, search->build_id, 0, flags),
			 "debuginfod's debug file is not used for %s", search->path))
		return -1;
	return fd_take(&fd);
}

/* The context of open_if_trusted(), which checks who owns a debug file: anyone might have put one
 * beside an image. */
struct neighbours {
	struct texts *notes;
	const struct profile *profile;
	const struct db_image *image;
};

static bool is_in_debug_dir(const struct profile *profile, const char *path)
{
	vec_each(dir, &profile->query->debug_dirs) {
		if (path_below(path, *dir))
			return true;
	}
	return path_below(path, SYSTEM_DEBUG_DIR);
}

static int open_if_trusted(void *context, const char *path)
{
	const struct neighbours *of = context;
	scoped(fd_close) int fd = debug_path_open(path);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0)
		return -1;
	if (!st.st_uid || st.st_uid == geteuid() || is_in_debug_dir(of->profile, path) ||
	    binary_belongs_to(of->profile, of->image, st.st_uid))
		return fd_take(&fd);
	texts_add_once(
		of->notes,
		"%s is not used for %s: it does not belong to the binary's owner; to trust it, name its directory with --debug-dir",
		path, profile_text(of->profile, of->image->path));
	return -1;
}

static void attach_debug(struct symbolizer *symbolizer, const struct profile *profile,
			 const struct db_image *image, struct opened_binary *opened)
{
	struct debug_search search = search_for(profile, image);
	uint32_t flags = 0;
	int fd = attach_kept(symbolizer, profile, image, &flags);
	bool is_kept = fd >= 0; /* a kept copy's original owner is unknown */
	struct stat st;

	search.open = open_if_trusted;
	search.context = &(struct neighbours){ symbolizer->notes, profile, image };
	/* Search the disk, then debuginfod. A file without lines is used only if the rest of the
	 * search finds no other. */
	for (int attempt = 0; attempt < 2 && !(flags & IMAGE_HAS_LINES); attempt++) {
		uint32_t its_flags = 0;
		int found = attempt ? attach_fetched(symbolizer, &search, &its_flags)
				    : debug_file_find(&symbolizer->worker, &search,
						      symbolizer->notes, &its_flags);

		if (found >= 0) {
			fd_close(&fd);
			fd = found;
			is_kept = false;
			flags = its_flags;
		}
	}
	if (fd < 0)
		return;
	opened->flags |= flags;
	if (is_kept || fstat(fd, &st) != 0 || (st.st_uid && st.st_uid != opened->owner))
		opened->owner = OWNER_UNKNOWN;
	used_files_add(&symbolizer->used, DB_COPY_DEBUG, fd);
}

struct opened_binary binary_open(struct symbolizer *symbolizer, const struct profile *profile,
				 uint32_t number, bool wants_code)
{
	const struct db_image *image = &profile->tables.images.at[number];
	struct opened_binary opened = {
		.owner = OWNER_UNKNOWN,
		.no_code = "the binary that was sampled is not there any more"
	};
	struct error *missing = NULL;

	image_close(&symbolizer->worker);
	used_files_release(&symbolizer->used);
	if (has_kernel_file(image))
		return vmlinux_open(symbolizer, profile, number, wants_code);
	if (!is_elf(image))
		return opened;
	if (wants_code || (image->flags & (DB_IMAGE_HAS_LINES | DB_IMAGE_NAMES_MISSING)))
		missing = open_code(symbolizer, profile, image, wants_code, &opened);
	if (!(opened.flags & IMAGE_HAS_LINES) || (opened.flags & IMAGE_ONLY_GO_LINES))
		attach_debug(symbolizer, profile, image, &opened);
	if (wants_code || !opened.flags)
		error_to_note(missing, symbolizer->notes);
	else
		error_free(missing);
	return opened;
}
