#include "pp/symbolize/access.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/wait.h>

#include "libbase/os/file.h"

#define NOBODY 65534

/* Tests access in a child that runs as `user`, so that groups and ACLs count. Needs root. */
static bool try_as(uid_t user, const char *path, const struct stat *st)
{
	const struct passwd *entry = getpwuid(user);
	gid_t group = entry ? entry->pw_gid : NOBODY;
	gid_t groups[256];
	int count = entry ? (int)ARRAY_LEN(groups) : 0;
	int status = 1;

	if (entry && getgrouplist(entry->pw_name, group, groups, &count) < 0)
		count = 0;
	pid_t child = fork();

	if (!child)
		_exit(setgroups((size_t)count, groups) != 0 || setgid(group) != 0 ||
		      setuid(user) != 0 || access(path, R_OK) != 0 || !file_is_at(path, st));
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return status == 0;
}

/* Whether this process could open the file only through a group that its user is not in. The server
 * borrows one, to read the database. access() ignores that group. */
static bool needs_borrowed_group(int fd)
{
	if ((gid_t)setfsgid((gid_t)-1) == getgid())
		return false;
	scoped(free_pointer) char *path = file_path(fd);
	struct stat st;

	return fstat(fd, &st) != 0 || access(path, R_OK) != 0 || !file_is_at(path, &st);
}

bool file_readable_by(int fd, uid_t user)
{
	if (needs_borrowed_group(fd))
		return false;
	if (user == 0 || user == geteuid())
		return true;
	if (geteuid() != 0 || user == OWNER_UNKNOWN)
		return file_modes_allow(fd, user);
	scoped(free_pointer) char *path = file_path(fd);
	struct stat st;

	return fstat(fd, &st) == 0 && file_is_at(path, &st) && try_as(user, path, &st);
}
