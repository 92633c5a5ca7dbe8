#include "daemon/import/binaries.h"

#include "daemon/files/find_file.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"

void binaries_open(struct binaries *e)
{
	e->id_cache = id_cache_open(e->db);
	e->copy_lru = db_copy_lru_open(e->db);
}

bool build_id_is(const char *recorded, const char *found)
{
	size_t len = MIN(strlen(recorded), strlen(found));

	/* perf pads a short build id with zeroes, and truncates a long one. */
	return len && strncmp(recorded, found, len) == 0 &&
	       !recorded[len + strspn(recorded + len, "0")] &&
	       (!found[len] || len == PERF_BUILD_ID_TEXT - 1);
}

char *binaries_cached(const struct binaries *e, const char *build_id, const char *name)
{
	const char *chosen = e->options->cache ? e->options->cache : getenv("PERF_BUILDID_DIR");
	const char *home = getenv("HOME");
	struct stat st;

	if (!is_build_id(build_id) || (!chosen && !home))
		return NULL;
	scoped(free_pointer) char *entry = eformat("%s%s/.build-id/%.2s/%s", chosen ? chosen : home,
						   chosen ? "" : "/.debug", build_id, build_id + 2);

	if (stat(entry, &st) != 0)
		return NULL;
	return S_ISDIR(st.st_mode) ? eformat("%s/%s", entry, name) : TAKE(entry);
}

int binaries_if_build(struct binaries *e, int candidate, const char *build_id, const char *blamed)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int fd = candidate;

	if (fd < 0 || !*build_id)
		return fd_take(&fd);
	bool is_same = !failed(image_open(&e->worker, fd, &facts)) &&
		       build_id_is(build_id, facts.build_id);

	image_close(&e->worker);
	if (!is_same && blamed)
		texts_add_once(e->notes,
			       "%s is not used: its build id is not %s, as in the recording",
			       blamed, build_id);
	return is_same ? fd_take(&fd) : -1;
}

int binaries_try(struct binaries *e, const char *path, const char *build_id, bool blames)
{
	return path ? binaries_if_build(e, debug_path_open(path), build_id, blames ? path : NULL)
		    : -1;
}

static int open_sysroot(const struct binaries *e)
{
	return e->options->sysroot ? open(e->options->sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC)
				   : -1;
}

static int try_sysroot(struct binaries *e, const char *path, const char *build_id)
{
	scoped(fd_close) int root = open_sysroot(e);
	scoped(fd_close) int found = root < 0 ? -1 : find_in_root(root, path);

	if (found < 0)
		return -1;
	scoped(free_pointer) char *link = eformat("/proc/self/fd/%d", found);
	scoped(free_pointer) char *shown = eformat("%s%s", e->options->sysroot, path);

	return binaries_if_build(e, debug_path_open(link), build_id, shown);
}

int binaries_find(struct binaries *e, const char *path, const char *build_id)
{
	scoped(free_pointer) char *cached = binaries_cached(e, build_id, "elf");
	int fd = try_sysroot(e, path, build_id);

	if (fd < 0 && *build_id)
		fd = binaries_try(e, path, build_id, false);
	return fd < 0 ? binaries_try(e, cached, build_id, true) : fd;
}

void binaries_keep(struct binaries *e, const struct image_info *info, const char *name, int fd)
{
	db_copy_lru_warm(e->copy_lru, info->id, 1);
	db_copy_keep_once(e->copy_lru, info->id, name, fd);
}

struct error *binaries_read(struct binaries *e, int fd, const char *path, struct image_info *out)
{
	scoped(image_file_close) struct image_file found = { .fd = fd,
							     .root = open_sysroot(e),
							     .debug = -1 };

	fstat(fd, &found.st);
	out->wants_table = e->wants_tables && !out->is_linked;
	TRY(image_load_file(e->db, e->id_cache, &e->worker, &found, path, out));
	if (!out->stored)
		return NULL;
	binaries_keep(e, out, DB_COPY_BINARY, fd);
	if (!e->options->sysroot || (out->facts.flags & IMAGE_HAS_LINES))
		return NULL;
	/* Reports will not look in the sysroot. */
	scoped(image_facts_release) struct image_facts again = { 0 };

	if (!found.debug_was_sought && !failed(image_open(&e->worker, fd, &again)))
		image_file_seek_debug(&found, &e->worker, path, &again);
	image_close(&e->worker);
	binaries_keep(e, out, DB_COPY_DEBUG, found.debug);
	return NULL;
}

void binaries_release(struct binaries *e)
{
	worker_stop(&e->worker);
	vec_each(info, &e->info) {
		image_info_release(*info);
		free(*info);
	}
	vec_release(&e->info);
	strpool_release(&e->keys);
	texts_release(&e->nameless);
	free(e->anchor);
	if (!e->copy_lru)
		return;
	db_copy_lru_save(e->copy_lru);
	db_copy_lru_close(e->copy_lru);
	id_cache_close(e->id_cache);
}
