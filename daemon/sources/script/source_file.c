#include "daemon/sources/script/source_file.h"

#include "daemon/files/find_file.h"
#include "daemon/files/fs_identity.h"
#include "daemon/files/text_file.h"
#include "libbase/os/file.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"

/* A text that the process still has shows whether the file is what it loaded. */
static bool has_lines_of(const struct mapped_file *source, int fd, struct line_index *lines,
			 bool *is_newer)
{
	scoped(line_index_release) struct line_index of_file = { 0 };

	if (!lines->starts.len)
		return !*is_newer && line_index_of_file(source, fd, lines);
	*is_newer = false;
	return line_index_of_file(source, fd, &of_file) && line_index_equals(lines, &of_file);
}

bool source_file_keep(struct db_copy_lru *copy_lru, struct id_cache *id_cache,
		      const struct mapped_file *source, struct kept_source *out,
		      struct line_index *lines)
{
	struct db_quota *db = db_copy_lru_quota(copy_lru);
	struct stat *st = &out->st;

	if (source->script.width && !line_index_may_read(source))
		return false;
	if (source->script.width)
		line_index_of_memory(source, lines);
	scoped(fd_close) int start = find_start_of_path(source);
	scoped(fd_close) int fd =
		text_file_open(start, source->path,
			       (struct rights){ source->script.uid, source->script.gid,
						source->candidate_pids[CANDIDATE_PROCESS] },
			       st);

	if (fd < 0)
		return false;
	out->is_newer = changed_after(st, source->born_at);
	if ((source->script.width && !has_lines_of(source, fd, lines, &out->is_newer)) ||
	    failed(id_cache_id_of_file(id_cache, fd, st, out->id)) || !file_is_unchanged(fd, st))
		return false;
	out->mount_id = fs_mount_id_of(fd, st);
	out->is_in_reach = is_own_root(start) && fs_is_local(fd, st);
	db_image_pin(db, out->id);
	if (!db_copy_exists(db->dir, out->id, DB_COPY_BINARY))
		db_copy_keep(copy_lru, out->id, DB_COPY_BINARY, fd, st, file_is_public(fd));
	else
		db_copy_share(db->dir, out->id, DB_COPY_BINARY, fd);
	return true;
}
