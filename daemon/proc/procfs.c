#include "daemon/proc/procfs.h"

#include <limits.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "libbase/clock.h"
#include "libbase/intmap.h"
#include "libbase/os/file.h"
#include "libbase/os/task.h"
#include "libbase/text/text.h"

#define MAX_FILES 65536 /* of one process */
#define KERNEL_THREAD_FLAG 0x00200000

static void list_numbers(const char *path, struct pids *out)
{
	scoped(fd_close) int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(texts_release) struct texts names = { 0 };

	if (dir >= 0)
		error_free(dir_list(dir, &names));
	vec_each(name, &names) {
		if (**name >= '1' && **name <= '9')
			vec_add(out, (uint32_t)strtoul(*name, NULL, 10));
	}
}

void pids_of_all(struct pids *out)
{
	list_numbers("/proc", out);
}

void pids_of_threads(uint32_t pid, struct pids *out)
{
	scoped(free_pointer) char *path = eformat("/proc/%u/task", pid);

	list_numbers(path, out);
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

void pids_sort_unique(struct pids *pids)
{
	size_t kept = 0;

	vec_sort(pids, ascending);
	vec_each(pid, pids) {
		if (!kept || pids->at[kept - 1] != *pid)
			pids->at[kept++] = *pid;
	}
	pids->len = kept;
}

void pids_release(struct pids *pids)
{
	vec_release(pids);
}

static bool read_name(uint32_t pid, uint32_t tid, struct buf *out)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%u/task/%u/comm", pid, tid);
	return !failed(file_read(AT_FDCWD, path, 4096, out)) && out->len;
}

void pids_add_descendants(struct pids *family)
{
	scoped(pids_release) struct pids others = { 0 };
	scoped(intmap_release) struct intmap members = { 0 };
	struct task_stat stat;

	pids_of_all(&others);
	scoped(free_pointer) uint32_t *parents = ecalloc(others.len, sizeof(*parents));

	for (size_t i = 0; i < others.len; i++)
		parents[i] = task_stat_read(others.at[i], false, &stat) ? stat.parent : 0;
	vec_each(pid, family)
		intmap_put(&members, *pid, family);
	for (size_t before = 0; before != family->len;) {
		before = family->len;
		for (size_t i = 0; i < others.len; i++) {
			if (intmap_get(&members, parents[i]) &&
			    !intmap_put(&members, others.at[i], family))
				vec_add(family, others.at[i]);
		}
	}
}

/* The one escape that maps files use. */
static void restore_newlines(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012"));) {
		*at++ = '\n';
		memmove(at, at + 3, strlen(at + 3) + 1);
	}
}

/* 7f0000-7f1000 r-xp 00001000 fe:00 1234      /path */
const char *maps_line_parse(char *line, struct mapping *out)
{
	out->start = strtoull(line, &line, 16);
	if (*line != '-')
		return NULL;
	out->end = strtoull(line + 1, &line, 16);
	if (strnlen(line, 6) < 6 || *line != ' ')
		return NULL;
	out->is_shared = line[4] == 's';
	out->offset = strtoull(line + 5, &line, 16);
	unsigned major = (unsigned)strtoul(line, &line, 16);
	unsigned minor = (unsigned)strtoul(line + (*line == ':'), &line, 16);

	out->device = makedev(major, minor);
	out->inode = strtoull(line, &line, 10);
	line += strspn(line, " ");
	restore_newlines(line);
	return line;
}

/* /proc gives paths from our root, but records give them from the process's own root. */
static const char *below_root(const char *path, const char *root)
{
	const char *below = *root && !streq(root, "/") ? text_after(path, root) : NULL;

	return below && *below == '/' ? below : path;
}

static void read_link(uint32_t pid, uint32_t tid, const char *name, char out[PATH_MAX])
{
	char link[64];

	snprintf(link, sizeof(link), "/proc/%u/task/%u/%s", pid, tid, name);
	ssize_t len = readlink(link, out, PATH_MAX - 1);

	out[MAX(len, 0)] = 0;
}

/* Other code amid the mappings of one file is likely a copy of what lay between them. */
static void suspect_copy(struct mapped_file **file, const char *path, const struct mapping *before,
			 const struct mapping *after)
{
	const struct mapping range = (*file)->mapping;
	bool may_be_copy = (*file)->kind == DB_IMAGE_JIT ||
			   ((*file)->kind == DB_IMAGE_ELF && range.inode != before->inode);

	if (!may_be_copy || before->end != range.start || !before->inode ||
	    before->inode != after->inode || before->offset >= after->offset)
		return;
	struct mapped_file *original = mapped_file_new(path, before);

	if (original->kind == DB_IMAGE_ELF) {
		struct mapped_file *part =
			mapped_file_in_place_of(*file, original, range.start, range.end);

		mapped_file_unref(*file);
		*file = part;
	}
	mapped_file_unref(original);
}

/* Returns false if the file is empty. */
static bool add_mappings(FILE *maps, const char *root, struct procfs_process *out)
{
	scoped(free_pointer) char *line = NULL;
	struct mapping before[2] = { 0 };
	size_t room = 0;

	while (out->files.len < MAX_FILES && getline(&line, &room, maps) > 0) {
		line[strcspn(line, "\n")] = 0;
		const char *access = strchr(line, ' ');
		struct mapping mapping;
		const char *path = maps_line_parse(line, &mapping);

		if (!path)
			continue;
		path = below_root(path, root);
		if (out->files.len)
			suspect_copy(&out->files.at[out->files.len - 1], path, &before[1],
				     &mapping);
		if (access[3] == 'x')
			vec_add(&out->files, mapped_file_new(path, &mapping));
		before[1] = before[0];
		before[0] = mapping;
	}
	return before[0].end;
}

static bool read_memory(uint32_t tid, struct procfs_process *out)
{
	scoped(free_pointer) char *path = eformat("/proc/%u/task/%u/maps", out->pid, tid);
	FILE *maps = fopen(path, "re");
	char root[PATH_MAX];
	char exe[PATH_MAX];

	if (!maps)
		return false;
	read_link(out->pid, tid, "root", root);
	read_link(out->pid, tid, "exe", exe);
	bool has_memory = add_mappings(maps, root, out);
	const char *app = below_root(exe, root);

	fclose(maps);
	if (has_memory && *app)
		out->app = estrndup(app, undeleted_length(app));
	return has_memory;
}

bool procfs_read_process(uint32_t pid, struct procfs_process *out)
{
	scoped(pids_release) struct pids tids = { 0 };
	scoped(buf_release) struct buf text = { 0 };
	struct task_stat stat;

	*out = (struct procfs_process){ .pid = pid, .time = clock_monotonic() };
	/* A zombie is left out, because no record would say that it has gone. */
	if (!task_stat_read(pid, false, &stat) || (stat.state == 'Z' && stat.threads == 1))
		return false;
	out->parent = stat.parent;
	bool settled = stat.flags & KERNEL_THREAD_FLAG;

	if (settled)
		out->app = estrdup(KERNEL_PATH);
	if (stat.threads == 1)
		vec_add(&tids, pid);
	else
		pids_of_threads(pid, &tids);
	vec_each(tid, &tids) {
		if (!read_name(pid, *tid, &text))
			continue;
		struct procfs_thread *thread = vec_add(&out->threads, { .tid = *tid });

		memcpy(thread->comm, text.data, MIN(text.len - 1, COMM_SIZE - 1));
		/* A leader that has ended shows no memory, but its other threads do. */
		settled = settled || read_memory(*tid, out);
	}
	return out->threads.len > 0;
}

void procfs_process_release(struct procfs_process *seen)
{
	free(TAKE(seen->app));
	vec_each(file, &seen->files)
		mapped_file_unref(*file);
	vec_release(&seen->files);
	vec_release(&seen->threads);
}
