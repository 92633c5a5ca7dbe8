/* Replaces fstat() in the worker and its libraries. glibc's calls newfstatat with an empty path,
 * and a seccomp filter cannot allow that without allowing every path. */
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
int fstat(int fd, struct stat *st)
{
	return (int)syscall(SYS_fstat, fd, st);
}

#ifdef __GLIBC__
int fstat64(int fd, struct stat64 *st)
{
	return (int)syscall(SYS_fstat, fd, st);
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
