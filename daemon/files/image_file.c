#include "daemon/files/image_file.h"

#include "daemon/files/find_file.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/debugfile.h"

/* One of the two roots in which a debug file is sought. */
struct search_root {
	int root; /* -1 for our own */
	uid_t owner;
	bool skips_system;
};

void image_file_close(struct image_file *found)
{
	fd_close(&found->fd);
	fd_close(&found->root);
	fd_close(&found->debug);
}

/* Whether the file is in the system's debug directory. A file in a container may have such a path
 * too, so the path must lead to the same file from our root. */
static bool is_the_systems(int fd, const struct stat *st)
{
	scoped(free_pointer) char *path = file_path(fd);
	scoped(free_pointer) char *dir = realpath(SYSTEM_DEBUG_DIR, NULL);
	const char *below = dir ? text_after(path, dir) : NULL;

	return below && *below == '/' && file_is_at(path, st);
}

static int open_in_root(int root, const char *path)
{
	scoped(fd_close) int found = find_in_root(root, path);
	scoped(free_pointer) char *link = eformat("/proc/self/fd/%d", found);

	return found < 0 ? -1 : debug_path_open(link);
}

static int open_candidate(void *context, const char *path)
{
	const struct search_root *search_root = context;
	scoped(fd_close) int fd = search_root->root < 0 ? debug_path_open(path)
							: open_in_root(search_root->root, path);
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0 ||
	    (st.st_uid && st.st_uid != geteuid() && st.st_uid != search_root->owner) ||
	    (search_root->skips_system && is_the_systems(fd, &st)))
		return -1;
	return fd_take(&fd);
}

static struct debug_search search_in(struct search_root *search_root, const char *path,
				     const struct image_facts *facts)
{
	return (struct debug_search){ .path = path,
				      .build_id = facts->build_id,
				      .debuglink = facts->debuglink,
				      .debuglink_crc = facts->debuglink_crc,
				      .open = open_candidate,
				      .context = search_root };
}

uint32_t image_file_seek_debug(struct image_file *found, struct worker *worker, const char *path,
			       const struct image_facts *facts)
{
	struct search_root search_root = { found->root, found->st.st_uid, false };
	const struct debug_search search = search_in(&search_root, path, facts);
	uint32_t flags = 0;

	if (found->debug_was_sought)
		return 0;
	found->debug_was_sought = true;
	if (found->root >= 0)
		found->debug = debug_file_find(worker, &search, NULL, &flags);
	fd_close(&found->root);
	search_root.root = -1;
	uint32_t our_flags = 0;
	int ours = !(flags & IMAGE_HAS_LINES) && worker->has_child
			   ? debug_file_find(worker, &search, NULL, &our_flags)
			   : -1;

	if (ours >= 0 || !worker->has_child) {
		fd_close(&found->debug);
		found->debug = ours;
		flags = our_flags;
	}
	if (found->debug >= 0 && fstat(found->debug, &found->debug_st) != 0)
		fd_close(&found->debug);
	return flags;
}

bool image_file_may_have_own_debug(const struct image_file *found, const char *path,
				   const struct image_facts *facts)
{
	struct search_root theirs = { found->root, found->st.st_uid, true };
	struct search_root ours = { -1, found->st.st_uid, true };
	const struct debug_search searches[] = { search_in(&theirs, path, facts),
						 search_in(&ours, path, facts) };

	return debug_file_may_exist(&searches[0]) || debug_file_may_exist(&searches[1]);
}

struct error *image_file_complete_id(const struct image_file *found, struct id_cache *id_cache,
				     char id[DB_ID_TEXT])
{
	id[DB_HASH_DIGITS] = 0;
	if (found->debug < 0 || is_the_systems(found->debug, &found->debug_st))
		return NULL;
	TRY(id_cache_id_of_file(id_cache, found->debug, &found->debug_st, id + DB_HASH_DIGITS + 1));
	id[DB_HASH_DIGITS] = '-';
	return NULL;
}
