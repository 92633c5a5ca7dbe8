#include "daemon/import/identify.h"

#include <stdio.h>

#include "daemon/files/find_file.h"
#include "daemon/import/kernel.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/debugfile.h"
#include "libimage/running/vdso.h"

/* How far the scheduler's clock may have drifted from the wall clock. */
#define DRIFT (200 * MILLISECOND)

/* On the machine that made the recording, accepts the same inode if it has not changed since it was
 * sampled. */
static int find_by_inode(const struct binaries *e, const struct mapped_file *file)
{
	scoped(fd_close) int fd =
		e->origin.may_be_here && file->mapping.inode ? debug_path_open(file->path) : -1;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0 || !has_inode_of(fd, &st, &file->mapping) ||
	    timespec_ns(st.st_ctim) > file->sampled_at + e->origin.wall_offset + DRIFT)
		return -1;
	return fd_take(&fd);
}

static int find_vdso(struct binaries *e, const struct mapped_file *file, const char *build_id)
{
	scoped(free_pointer) char *cached = binaries_cached(e, build_id, "vdso");
	int fd = binaries_try(e, cached, build_id, false);

	if (fd < 0 &&
	    (*build_id || (kernel_is_running(e) && vdso_is_like_ours(file->mapping.start))))
		fd = binaries_if_build(e, vdso_open_ours(), build_id, NULL);
	return fd;
}

static struct error *load_user_code(struct binaries *e, const struct mapped_file *file,
				    struct image_info *out)
{
	struct perf_path known = *perf_facts_path(e->facts, file->raw_path);
	bool is_doubtful = !file->label && known.is_ambiguous;
	const char *build_id = file->label ? file->label : is_doubtful ? "" : known.build_id;
	int fd = file->kind == DB_IMAGE_VDSO ? find_vdso(e, file, build_id)
		 : is_doubtful		     ? -1
					     : binaries_find(e, file->path, build_id);

	if (fd < 0 && !*build_id)
		fd = find_by_inode(e, file);
	snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s", build_id);
	return fd < 0 ? NULL : binaries_read(e, fd, file->path, out);
}

const struct image_info *binaries_load(void *binaries, struct mapped_file *file)
{
	struct binaries *e = binaries;
	bool is_file = file->kind == DB_IMAGE_ELF;
	bool is_user = is_file || file->kind == DB_IMAGE_VDSO;

	if (!mapped_has_content(file) || file->kind == DB_IMAGE_JIT)
		return NULL;
	/* 32-bit programs have a different vDSO, so it gets its own key. */
	scoped(free_pointer) char *key =
		eformat("%d %" PRIx64 " %" PRIx64 " %s %s", file->kind, file->mapping.device,
			is_file	  ? file->mapping.inode
			: is_user ? !(file->mapping.start >> 32)
				  : file->mapping.start,
			file->label ? file->label : "", file->raw_path);
	size_t number = strpool_add(&e->keys, key) - 1;

	if (number == e->info.len) {
		struct image_info *info = *vec_add(&e->info, ecalloc(1, sizeof(*info)));
		struct error *err =
			is_user ? load_user_code(e, file, info) : kernel_load(e, file, info);

		image_close(&e->worker);
		if (!note_failure(e->notes, err, "no names for %s", file->path) && !info->stored)
			texts_add_once(&e->nameless, "%s", path_base(file->path));
	}
	return file->kind == DB_IMAGE_VDSO && !e->info.at[number]->stored ? NULL
									  : e->info.at[number];
}
