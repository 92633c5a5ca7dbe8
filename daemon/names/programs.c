#include "daemon/names/programs.h"

#include <elf.h>
#include <limits.h>

#include "daemon/files/find_file.h"
#include "daemon/proc/memory.h"
#include "libbase/cursor.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define TITLE_SIZE 256
#define FIRST_LINE 256 /* the kernel reads no more of a script */
#define PIECE 256      /* divides every size of page */

bool is_named_after(const char *name, const char *executable)
{
	return strncmp(path_base(executable), name, COMM_SIZE - 1) == 0;
}

static int open_of(uint32_t pid, const char *name, int flags)
{
	return open(show_format("/proc/%u/%s", pid, name).text, flags | O_CLOEXEC);
}

static bool read_link_of(uint32_t pid, const char *name, char out[PATH_MAX])
{
	ssize_t len = readlink(show_format("/proc/%u/%s", pid, name).text, out, PATH_MAX - 1);

	out[MAX(len, 0)] = 0;
	return len > 0;
}

/* The process may have called exec since its sample, or another may have its pid. /proc gives the
 * path from our root, and records give it from the process's own. */
static bool still_runs(const struct launch *launch)
{
	char path[PATH_MAX];

	read_link_of(launch->pid, "exe", path);
	path[undeleted_length(path)] = 0;
	return text_ends_with(path, launch->executable);
}

static bool stat_in_root(int root, const char *path, struct stat *st)
{
	scoped(fd_close) int fd = find_in_root(root, path);

	return fd >= 0 && fstat(fd, st) == 0;
}

static bool is_same_file(int root, const char *path, const char *other)
{
	struct stat a;
	struct stat b;

	return stat_in_root(root, path, &a) && stat_in_root(root, other, &b) &&
	       a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool is_other_name(const char *path, const char *executable)
{
	return !path_below(path, "/proc") && !path_below(path, "/dev") &&
	       !streq(path_base(path), path_base(executable));
}

static bool leads_to(int root, const char *path, const char *executable)
{
	return is_other_name(path, executable) && is_same_file(root, path, executable);
}

/* Whether the file is a script whose first line names the executable. */
static bool is_script_of(int root, const char *path, const char *executable)
{
	scoped(fd_close) int found =
		is_other_name(path, executable) ? find_in_root(root, path) : -1;
	char line[FIRST_LINE + 1] = "";
	struct stat st;

	if (found < 0 || fstat(found, &st) != 0 || !S_ISREG(st.st_mode) || !(st.st_mode & 0111))
		return false;
	scoped(fd_close) int fd = file_reopen(found);

	if (fd < 0 || read(fd, line, FIRST_LINE) < 0 || !text_after(line, "#!"))
		return false;
	char *interpreter = line + 2 + strspn(line + 2, " \t");

	interpreter[strcspn(interpreter, " \t\n")] = 0;
	return *interpreter == '/' && is_same_file(root, interpreter, executable);
}

static uint64_t address_of_exec_path(uint32_t pid)
{
	scoped(buf_release) struct buf vector = { 0 };

	if (failed(file_read(AT_FDCWD, show_format("/proc/%u/auxv", pid).text, 4096, &vector)))
		return 0;
	for (struct cursor c = cursor_of(&vector); cursor_left(&c);) {
		uint64_t type = cursor_u64(&c);
		uint64_t value = cursor_u64(&c);

		if (type == AT_EXECFN)
			return value;
	}
	return 0;
}

/* The kernel leaves the path that was given to exec at the top of the stack, where it outlasts a
 * title. Returns it as an absolute path, or NULL. */
static char *read_exec_path(const struct launch *launch)
{
	uint64_t address = still_runs(launch) ? address_of_exec_path(launch->pid) : 0;
	char given[PATH_MAX + PIECE] = "";
	char directory[PATH_MAX] = "";

	for (size_t len = 0; strlen(given) == len;) {
		size_t more = PIECE - (address + len) % PIECE;

		if (!address || len >= PATH_MAX ||
		    !memory_read(launch->pid, address + len, given + len, more))
			return NULL;
		len += more;
	}
	if (*given != '/' && !read_link_of(launch->pid, "cwd", directory))
		return NULL;
	char *path = eformat("%s/%s", directory, given);

	path_tidy(path);
	return path;
}

/* A link beside the executable comes first, because it can be found for a process that has gone.
 * So short and long runs get the same path. */
char *launch_find_link(const struct launch *launch, bool reads_memory, bool *had_root)
{
	const char *executable = launch->executable;
	scoped(fd_close) int root = open_of(launch->pid, "root", O_PATH);
	scoped(free_pointer) char *path = eformat(
		"%.*s%s", (int)(path_base(executable) - executable), executable, launch->name);

	if (root < 0)
		root = open_of(launch->parent, "root", O_PATH);
	*had_root = root >= 0;
	if (root < 0)
		root = open("/", O_PATH | O_CLOEXEC);
	if (!strchr(launch->name, '/') && leads_to(root, path, executable))
		return TAKE(path);
	free(path);
	path = reads_memory ? read_exec_path(launch) : NULL;
	return path && (leads_to(root, path, executable) || is_script_of(root, path, executable))
		       ? TAKE(path)
		       : NULL;
}

char *launch_read_title(const struct launch *launch)
{
	scoped(fd_close) int fd =
		still_runs(launch) ? open_of(launch->pid, "cmdline", O_RDONLY) : -1;
	char title[TITLE_SIZE] = "";

	if (fd < 0 || read(fd, title, sizeof(title) - 1) <= 0)
		return NULL;
	size_t len = strlen(title);

	while (len && title[len - 1] == ' ') /* some pad it with spaces */
		len--;
	return len ? estrndup(title, len) : NULL;
}
