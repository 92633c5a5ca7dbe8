#include "events/watch/cgroup_watch.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include "libbase/os/file.h"

static bool is_cgroup(const char *directory)
{
	struct statfs fs;

	return statfs(directory, &fs) == 0 &&
	       (fs.f_type == CGROUP2_SUPER_MAGIC || fs.f_type == CGROUP_SUPER_MAGIC);
}

void cgroup_watch_renew(int *fd, const char *directory)
{
	char events[4096];

	while (*fd >= 0 && read(*fd, events, sizeof(events)) > 0)
		continue;
	/* From the top down, so that no cgroup on the way can be created unnoticed. */
	for (const char *end = directory; end && (end = strchr(end + 1, '/'));) {
		scoped(free_pointer) char *above = estrndup(directory, (size_t)(end - directory));

		if (!is_cgroup(above))
			continue;
		if (*fd < 0)
			*fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
		inotify_add_watch(*fd, above, IN_CREATE | IN_ONLYDIR);
	}
}
