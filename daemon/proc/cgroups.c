#include "daemon/proc/cgroups.h"

#include <dirent.h>
#include <linux/magic.h>
#include <sched.h>
#include <stdio.h>
#include <sys/vfs.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define CONTROLLER "perf_event"
/* Nothing reports the removal of a cgroup, so the table starts afresh after so many new ones. */
#define MAX_NEW 8192
#define INITIAL_CGROUP_NAMESPACE 0xEFFFFFFBU

static bool list_has(const char *list, const char *word)
{
	scoped(free_pointer) char *padded = eformat(",%s,", list);
	scoped(free_pointer) char *wanted = eformat(",%s,", word);

	return strstr(padded, wanted) != NULL;
}

static void find_mount(struct cgroups *cgroups, const char *mountinfo)
{
	scoped(buf_release) struct buf text = { 0 };

	error_free(file_read(AT_FDCWD, mountinfo, (size_t)64 << 20, &text));
	/* 1 2 0:3 ROOT MOUNT OPTIONS [...] - TYPE SOURCE OPTIONS */
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		const char *tail = strstr(line, " - ");
		bool is_v1 = tail && text_after(tail, " - cgroup ") &&
			     list_has(strrchr(tail, ' ') + 1, CONTROLLER);
		char *fields[5] = { 0 };

		if (is_v1 ? cgroups->is_v1
			  : !tail || !text_after(tail, " - cgroup2 ") || cgroups->mount)
			continue;
		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			fields[i] = strsep(&line, " ");
		if (!fields[4])
			continue;
		free(cgroups->mount);
		free(cgroups->root);
		cgroups->root = estrdup(streq(fields[3], "/") ? "" : fields[3]);
		cgroups->mount = estrdup(fields[4]);
		cgroups->is_v1 = is_v1;
	}
}

/* Records give cgroup paths from the true root, but /proc gives them from the root of our cgroup
 * namespace. So join the host's namespace. */
static void leave_namespace(void)
{
	struct stat st;

	if (stat("/proc/self/ns/cgroup", &st) != 0 || st.st_ino == INITIAL_CGROUP_NAMESPACE)
		return;
	scoped(fd_close) int hosts = open("/proc/1/ns/cgroup", O_RDONLY | O_CLOEXEC);

	if (hosts >= 0)
		setns(hosts, CLONE_NEWCGROUP);
}

void cgroups_init(struct cgroups *cgroups)
{
	scoped(cgroups_release) struct cgroups host = { 0 };

	leave_namespace();
	find_mount(cgroups, "/proc/thread-self/mountinfo");
	if (cgroups->mount && !*cgroups->root)
		return;
	find_mount(&host, "/proc/1/mountinfo");
	scoped(free_pointer) char *whole =
		host.mount && !*host.root ? eformat("/proc/1/root%s", host.mount) : NULL;

	if (!whole || access(whole, R_OK) != 0)
		return;
	if (!cgroups->mount || cgroups->is_v1 != host.is_v1) {
		cgroups_release(cgroups);
		*cgroups = (struct cgroups){ estrdup(whole), estrdup(""), .is_v1 = host.is_v1 };
	}
	cgroups->whole = TAKE(whole);
}

static void forget_paths(struct intmap *paths)
{
	intmap_each(slot, paths)
		free(slot->value);
	intmap_release(paths);
}

void cgroups_copy_hierarchy(struct cgroups *to, const struct cgroups *from)
{
	if (from->mount)
		*to = (struct cgroups){ estrdup(from->mount), estrdup(from->root), from->is_v1,
					.whole = from->whole ? estrdup(from->whole) : NULL };
}

void cgroups_release(struct cgroups *cgroups)
{
	forget_paths(&cgroups->paths);
	forget_paths(&cgroups->old_paths);
	buf_release(&cgroups->scratch);
	free(TAKE(cgroups->mount));
	free(TAKE(cgroups->root));
	free(TAKE(cgroups->whole));
}

/* Opens `path` if it is a cgroup. Returns its real path, to be freed; or NULL. */
static char *open_if_cgroup(const struct cgroups *cgroups, const char *path, int *fd)
{
	struct statfs fs;

	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (*fd < 0 || fstatfs(*fd, &fs) != 0 ||
	    fs.f_type != (cgroups->is_v1 ? CGROUP_SUPER_MAGIC : CGROUP2_SUPER_MAGIC)) {
		fd_close(fd);
		return NULL;
	}
	if (!cgroups->whole || !path_below(path, cgroups->whole))
		return realpath(path, NULL);
	char *real = estrdup(path); /* realpath() would take the host's root for ours */

	path_tidy(real);
	return real;
}

struct error *cgroups_open(const struct cgroups *cgroups, const char *given, int *fd, char **dir)
{
	if (!cgroups->mount)
		return error_remedy(
			error_failed("no cgroup hierarchy has the " CONTROLLER " controller"),
			"mount cgroup2, or leave --cgroup out");
	/* Also accept a path below the hierarchy's root, as reports and /proc/PID/cgroup show
	 * it. */
	scoped(free_pointer) char *mounted =
		eformat("%s/%s", cgroups->whole ? cgroups->whole : cgroups->mount, given);
	scoped(free_pointer) char *on_host = eformat("/proc/1/root/%s", given + (*given == '/'));
	scoped(free_pointer) char *real = open_if_cgroup(cgroups, given, fd);

	if (!real && cgroups->whole)
		real = open_if_cgroup(cgroups, on_host, fd);
	if (!real && !(real = open_if_cgroup(cgroups, mounted, fd)))
		return error_remedy(access(given, F_OK) == 0
					    ? error_failed("%s is not a cgroup with the " CONTROLLER
							   " controller",
							   given)
					    : error_os(errno, "cannot open the cgroup %s", given),
				    "give --cgroup a directory below %s", cgroups->mount);
	*dir = TAKE(real);
	return NULL;
}

char *cgroups_path_of_dir(const struct cgroups *cgroups, const char *dir)
{
	const char *below = cgroups->whole ? path_below(dir, cgroups->whole) : NULL;

	if (below)
		return estrdup(*below ? below : "/");
	below = path_below(dir, cgroups->mount);
	return below ? eformat("%s%s", cgroups->root, *below || *cgroups->root ? below : "/")
		     : estrdup(dir);
}

static void remember(struct cgroups *cgroups, uint64_t id, const char *path)
{
	free(intmap_put(&cgroups->paths, id, estrdup(*path ? path : "/")));
}

/* A cgroup's id is the inode number of its directory. Closes `dir`. */
static void walk(struct cgroups *cgroups, int dir, struct buf *path)
{
	DIR *stream = dir < 0 ? NULL : fdopendir(dir);
	size_t len = path->len;
	struct stat st;

	if (!stream) {
		fd_close(&dir);
		return;
	}
	if (fstat(dir, &st) == 0)
		remember(cgroups, st.st_ino, buf_text(path));
	for (const struct dirent *entry; len < PATH_MAX && (entry = readdir(stream));
	     path->len = len) {
		if (entry->d_type != DT_DIR || streq(entry->d_name, ".") ||
		    streq(entry->d_name, ".."))
			continue;
		buf_printf(path, "/%s", entry->d_name);
		walk(cgroups, openat(dir, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC), path);
	}
	closedir(stream);
}

void cgroups_walk(struct cgroups *cgroups)
{
	scoped(buf_release) struct buf path = { 0 };

	if (!cgroups->mount)
		return;
	buf_puts(&path, cgroups->whole ? "" : cgroups->root);
	walk(cgroups,
	     open(cgroups->whole ? cgroups->whole : cgroups->mount,
		  O_RDONLY | O_DIRECTORY | O_CLOEXEC),
	     &path);
}

void cgroups_absorb(struct cgroups *cgroups, const struct cgroups *walked)
{
	intmap_each(slot, &walked->paths)
		remember(cgroups, slot->key, slot->value);
	forget_paths(&cgroups->old_paths);
}

void cgroups_add(struct cgroups *cgroups, uint64_t id, const char *path)
{
	if (++cgroups->added > MAX_NEW) {
		forget_paths(&cgroups->old_paths);
		cgroups->old_paths = cgroups->paths;
		cgroups->paths = (struct intmap){ 0 };
		cgroups->wants_walk = true;
		cgroups->added = 0;
	}
	remember(cgroups, id, path);
}

const char *cgroup_of_process(const char *controller, uint32_t pid, struct buf *scratch)
{
	scoped(free_pointer) char *file = eformat("/proc/%u/cgroup", pid);

	if (failed(file_read(AT_FDCWD, file, 1 << 20, scratch)))
		return NULL;
	/* NUMBER:CONTROLLERS:PATH */
	for (char *rest = buf_text(scratch), *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");

		if (line && (controller ? list_has(controllers, controller) : !*controllers))
			return line;
	}
	return NULL;
}

static char *directory_of(const struct cgroups *cgroups, const char *path)
{
	if (cgroups->whole)
		return eformat("%s%s", cgroups->whole, path);
	return eformat("%s%s", cgroups->mount, text_after(path, cgroups->root) ?: path);
}

static const char *sampled_path(struct cgroups *cgroups, uint64_t id, uint32_t pid)
{
	const char *path = intmap_get(&cgroups->paths, id) ?: intmap_get(&cgroups->old_paths, id);
	struct stat st;

	if (path || (id && !cgroups->mount))
		return path;
	path = cgroup_of_process(cgroups->is_v1 ? CONTROLLER : NULL, pid, &cgroups->scratch);
	if (!id)
		return path;
	/* The record of this cgroup was lost. The process is probably still in it. */
	scoped(free_pointer) char *dir = path ? directory_of(cgroups, path) : NULL;

	if (dir && stat(dir, &st) == 0)
		remember(cgroups, st.st_ino, path);
	return intmap_get(&cgroups->paths, id);
}

uint64_t cgroups_own_memory_limit(struct cgroups *cgroups)
{
	const char *path = cgroups->mount
				   ? cgroup_of_process(NULL, (uint32_t)getpid(), &cgroups->scratch)
				   : NULL;
	scoped(free_pointer) char *dir = path ? directory_of(cgroups, path) : NULL;
	uint64_t least = 0;

	for (; dir && path_below(dir, cgroups->whole ?: cgroups->mount); *strrchr(dir, '/') = 0) {
		scoped(free_pointer) char *file = eformat("%s/memory.max", dir);
		scoped(free_pointer) char *text = file_first_line(AT_FDCWD, file);
		uint64_t limit = text ? strtoull(text, NULL, 10) : 0;

		least = limit && (!least || limit < least) ? limit : least;
	}
	return least;
}

const char *cgroups_path(struct cgroups *cgroups, uint64_t id, uint32_t pid)
{
	const char *path = sampled_path(cgroups, id, pid);

	/* On v1, systemd leaves its services in the root of our controller. */
	if (cgroups->is_v1 && path && streq(path, "/"))
		return cgroup_of_process("name=systemd", pid, &cgroups->scratch) ?: "/";
	return path;
}

bool cgroups_holds(struct cgroups *cgroups, const char *path, uint32_t pid)
{
	const char *current = sampled_path(cgroups, 0, pid);
	const char *below = current ? text_after(current, path) : NULL;

	return streq(path, "/") || (below && (!*below || *below == '/'));
}

struct error *cgroups_admit(int fd, const char *path, uint32_t pid)
{
	scoped(fd_close) int procs = openat(fd, "cgroup.procs", O_WRONLY | O_CLOEXEC);

	if (procs < 0 || dprintf(procs, "%u", pid) < 0)
		return error_remedy(
			error_os(errno, "cannot run the command in the cgroup %s", path),
			"run as root, or leave --cgroup out");
	return NULL;
}
