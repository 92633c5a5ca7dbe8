#include "libimage/debugfile.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/facts.h"

struct search_paths {
	struct texts by_link; /* must match the CRC, which tells apart builds with one build id */
	struct texts by_id;
};

static void search_paths_release(struct search_paths *paths)
{
	texts_release(&paths->by_link);
	texts_release(&paths->by_id);
}

char *debug_path_by_id(const char *dir, const char *build_id)
{
	return eformat("%s/.build-id/%.2s/%s.debug", dir, build_id,
		       build_id + strnlen(build_id, 2));
}

static void list_paths(const struct debug_search *search, struct search_paths *out)
{
	const char *id = search->build_id;
	const char *link = search->debuglink;
	const char *base = path_base(search->path);
	int home = (int)(base - search->path);
	bool has_id = is_build_id(id);
	bool has_link = *link && !strchr(link, '/');
	size_t extra = search->dirs ? search->dirs->len : 0;

	if (has_link && !streq(link, base))
		texts_add(&out->by_link, "%.*s%s", home, search->path, link);
	if (has_link)
		texts_add(&out->by_link, "%.*s.debug/%s", home, search->path, link);
	for (size_t i = 0; i <= extra; i++) {
		const char *dir = i < extra ? search->dirs->at[i] : SYSTEM_DEBUG_DIR;

		if (has_link) {
			texts_add(&out->by_link, "%s%.*s%s", dir, home, search->path, link);
			texts_add(&out->by_link, "%s/%s", dir, link);
		}
		if (has_id)
			vec_add(&out->by_id, debug_path_by_id(dir, id));
		if (has_id && !has_link && i < extra) {
			texts_add(&out->by_id, "%s/%s.debug", dir, base);
			texts_add(&out->by_id, "%s/%s", dir, base); /* an unstripped copy */
		}
	}
}

static int open_path(const struct debug_search *search, const char *path)
{
	return search->open ? search->open(search->context, path) : debug_path_open(path);
}

static bool any_exists(const struct debug_search *search, const struct texts *paths)
{
	vec_each(path, paths) {
		scoped(fd_close) int fd = open_path(search, *path);

		if (fd >= 0)
			return true;
	}
	return false;
}

bool debug_file_may_exist(const struct debug_search *search)
{
	scoped(search_paths_release) struct search_paths paths = { 0 };

	list_paths(search, &paths);
	return any_exists(search, &paths.by_link) || any_exists(search, &paths.by_id);
}

int debug_path_open(const char *path)
{
	static const uint32_t synthetic[] = { PROC_SUPER_MAGIC,	  SYSFS_MAGIC,
					      DEBUGFS_MAGIC,	  TRACEFS_MAGIC,
					      SECURITYFS_MAGIC,	  EFIVARFS_MAGIC,
					      CGROUP_SUPER_MAGIC, CGROUP2_SUPER_MAGIC };
	scoped(fd_close) int found = open(path, O_PATH | O_CLOEXEC);
	struct statfs fs;
	struct stat st;

	if (found < 0 || fstat(found, &st) != 0 || !S_ISREG(st.st_mode) || fstatfs(found, &fs) != 0)
		return -1;
	for (size_t i = 0; i < ARRAY_LEN(synthetic); i++) {
		if ((uint32_t)fs.f_type == synthetic[i])
			return -1;
	}
	return file_reopen(found);
}

struct error *debug_file_offer(struct worker *worker, int fd, const char *build_id, uint32_t crc,
			       uint32_t *flags)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_string(&body, build_id);
	buf_varint(&body, crc);
	TRY(worker_call(worker, REQUEST_ATTACH, &body, fd, &reply));
	TRY(image_facts_decode(&facts, &reply));
	*flags = facts.flags;
	return NULL;
}

struct attachment {
	int fd; /* of the file that the worker holds, or -1 */
	uint32_t flags;
	bool is_lost; /* the worker has lost its image */
};

/* A file without lines is used only if no later one has any. */
static void attach_best(struct worker *worker, const struct debug_search *search,
			const struct texts *paths, const char *build_id, struct texts *notes,
			struct attachment *best)
{
	for (size_t i = 0; i < paths->len && !best->is_lost && !(best->flags & IMAGE_HAS_LINES);
	     i++) {
		scoped(fd_close) int fd = open_path(search, paths->at[i]);
		uint32_t flags = 0;

		if (fd < 0)
			continue;
		struct error *err =
			debug_file_offer(worker, fd, build_id, search->debuglink_crc, &flags);

		best->is_lost = err && err->kind != ERROR_CORRUPT;
		if (best->is_lost || (flags & (IMAGE_ALL_SYMBOLS | IMAGE_HAS_LINES))) {
			fd_close(&best->fd);
			best->fd = err ? -1 : fd_take(&fd);
			best->flags = flags;
		}
		if (notes && err)
			texts_add_once(
				notes, "%s is not used for %s: %s%s", paths->at[i], search->path,
				err->text,
				best->is_lost ? "" : "; supply the debug file of that very build");
		error_free(err);
	}
}

int debug_file_find(struct worker *worker, const struct debug_search *search, struct texts *notes,
		    uint32_t *flags)
{
	scoped(search_paths_release) struct search_paths paths = { 0 };
	struct attachment best = { .fd = -1 };

	list_paths(search, &paths);
	attach_best(worker, search, &paths.by_link, "", notes, &best);
	attach_best(worker, search, &paths.by_id, search->build_id, notes, &best);
	*flags = best.flags;
	return best.fd;
}
