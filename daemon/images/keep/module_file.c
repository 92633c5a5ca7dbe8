#include "daemon/images/keep/module_file.h"

#include <sys/utsname.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"
#include "libimage/image.h"
#include "libimage/running/modules.h"

/* Each line of modules.dep begins with a module's path and a colon. Returns NULL if none is this.
 */
static char *find_path(const char *name)
{
	scoped(buf_release) struct buf list = { 0 };
	struct utsname kernel;

	uname(&kernel);
	scoped(free_pointer) char *path = eformat("/lib/modules/%s/modules.dep", kernel.release);

	error_free(file_read(AT_FDCWD, path, 16 << 20, &list));
	for (char *rest = buf_text(&list), *line; (line = strsep(&rest, "\n"));) {
		line = strsep(&line, ":");
		if (is_module_file(path_base(line), name))
			return *line == '/' ? estrdup(line)
					    : eformat("/lib/modules/%s/%s", kernel.release, line);
	}
	return NULL;
}

/* Returns whether the file is of that build. */
static bool keep_if_build(struct db_copy_lru *copy_lru, struct worker *worker, const char *id,
			  const char *copy, const char *path, const char *build_id)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int fd = debug_path_open(path);
	bool is_same = fd >= 0 && !failed(image_open(worker, fd, &facts)) &&
		       streq(facts.build_id, build_id);

	image_close(worker);
	if (is_same)
		db_copy_keep_once(copy_lru, id, copy, fd);
	return is_same;
}

void module_file_keep(struct db_copy_lru *copy_lru, struct worker *worker, const char *id,
		      const char *name, const char *build_id)
{
	scoped(free_pointer) char *path = is_build_id(build_id) ? find_path(name) : NULL;
	scoped(texts_release) struct texts debug = { 0 };

	if (!path || !keep_if_build(copy_lru, worker, id, DB_COPY_BINARY, path, build_id))
		return;
	int plain = (int)(strstr(path_base(path), ".ko") - path);

	vec_add(&debug, debug_path_by_id(SYSTEM_DEBUG_DIR, build_id));
	texts_add(&debug, SYSTEM_DEBUG_DIR "%.*s.ko", plain, path);
	texts_add(&debug, SYSTEM_DEBUG_DIR "%.*s.ko.debug", plain, path);
	for (size_t i = 0; i < debug.len && !keep_if_build(copy_lru, worker, id, DB_COPY_DEBUG,
							   debug.at[i], build_id);)
		i++;
}
