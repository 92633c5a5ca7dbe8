#include "daemon/images/keep/companions.h"

#include "daemon/files/text_file.h"
#include "libbase/os/file.h"
#include "libdb/images/copies.h"
#include "libimage/supplements.h"

#define NO_GROUP 65534
#define MOST_FILES 1024 /* of each kind, in one go */

struct keeping {
	const struct companions *of;
	int db, own_root;
	int their_root; /* -1 if that is the same directory, or unknown */
	struct rights rights;
};

/* Anyone can run the bytes of a binary in a root of their own. What they put there must not stand
 * for the files of others who run it; nor may such a binary have our private files copied. */
static bool is_trusted(const struct keeping *k, int root, int fd, const struct stat *st)
{
	if (root == k->their_root)
		return !st->st_uid || st->st_uid == geteuid();
	return k->their_root < 0 || file_is_public(fd);
}

static void keep(const struct keeping *k, const char *name, int fd, const struct stat *st)
{
	db_copy_keep(k->of->copy_lru, k->of->id, name, fd, st, file_is_public(fd));
}

static bool supply_from(const struct keeping *k, int root, enum supplement kind, const char *name,
			const struct texts *paths)
{
	struct stat st;

	vec_each(path, paths) {
		scoped(fd_close) int fd = plain_file_open(root, *path, k->rights, &st);

		if (fd < 0 || !is_trusted(k, root, fd, &st) ||
		    failed(image_supply(k->of->worker, kind, fd)))
			continue;
		if (!db_copy_exists(k->db, k->of->id, name))
			keep(k, name, fd, &st);
		return true;
	}
	return false;
}

static bool supply(const struct keeping *k, enum supplement kind, const char *name,
		   const struct texts *paths)
{
	return supply_from(k, k->their_root, kind, name, paths) ||
	       supply_from(k, k->own_root, kind, name, paths);
}

static void keep_supplements(const struct keeping *k, const uint64_t *addresses, size_t count)
{
	scoped(supplement_search_release) struct supplement_search search =
		supplement_search_for(k->of->path, k->of->dwarf, NULL);
	scoped(texts_release) struct texts packages = { 0 };
	scoped(wants_release) struct wants wants = { 0 };

	if (failed(image_wants(k->of->worker, addresses, count, &wants)) || !wants.len)
		return;
	supplement_package_paths(&search, &packages);
	bool has_package = wants.at[wants.len - 1].kind == SUPPLEMENT_SPLIT &&
			   supply(k, SUPPLEMENT_SPLIT, PACKAGE_COPY, &packages);

	for (size_t i = 0; i < MIN(wants.len, MOST_FILES); i++) {
		scoped(free_pointer) char *name = supplement_copy_name(&wants.at[i]);
		scoped(texts_release) struct texts paths = { 0 };

		if (wants.at[i].kind == SUPPLEMENT_SPLIT
			    ? has_package
			    : !count && db_copy_exists(k->db, k->of->id, name))
			continue;
		supplement_paths(&search, &wants.at[i], &paths);
		supply(k, wants.at[i].kind, name, &paths);
	}
}

static bool has_checksum(int fd, const struct stat *st, const char *md5)
{
	scoped(buf_release) struct buf text = { 0 };
	char own[MD5_TEXT];

	if (failed(fd_read_at(fd, 0, (size_t)st->st_size, &text)))
		return false;
	md5_of_bytes(text.data, text.len, own);
	return streq(own, md5);
}

static bool is_later(struct timespec a, struct timespec b)
{
	return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

static bool keep_source_from(const struct keeping *k, int root, const char *path, const char *md5,
			     const char *name)
{
	struct stat st;
	scoped(fd_close) int fd = text_file_open(root, path, k->rights, &st);

	if (fd < 0 || !is_trusted(k, root, fd, &st) ||
	    (*md5 ? !has_checksum(fd, &st, md5) : is_later(st.st_mtim, k->of->binary.st_mtim)))
		return false;
	keep(k, name, fd, &st);
	return true;
}

static void keep_sources(const struct keeping *k, const uint64_t *addresses, size_t count)
{
	scoped(image_lines_release) struct image_lines lines = { 0 };

	if (failed(image_lines(k->of->worker, addresses, count, LINES_PLAIN, &lines)))
		return;
	for (size_t i = 0; i < MIN(lines.files.len, MOST_FILES); i++) {
		const char *path = strpool_get(&lines.strings, lines.files.at[i].path);
		const char *md5 = strpool_get(&lines.strings, lines.files.at[i].md5);
		scoped(free_pointer) char *name = source_copy_name(path);

		if (*path == '/' && !db_copy_exists(k->db, k->of->id, name) &&
		    !keep_source_from(k, k->their_root, path, md5, name))
			keep_source_from(k, k->own_root, path, md5, name);
	}
}

void companions_keep(const struct companions *of, const uint64_t *addresses, size_t count)
{
	scoped(fd_close) int own_root = open("/", O_PATH | O_CLOEXEC);
	const struct keeping k = { of,
				   db_copy_lru_quota(of->copy_lru)->dir,
				   own_root,
				   is_own_root(of->root) ? -1 : of->root,
				   { of->binary.st_uid, NO_GROUP, 0 } };

	keep_supplements(&k, addresses, count);
	if (count)
		keep_sources(&k, addresses, count);
}
