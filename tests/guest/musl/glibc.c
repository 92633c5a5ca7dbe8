/* The functions of glibc that Debian's libraries call and that musl lacks. A checked function gets
 * a flag or the size of its buffer, which are ignored here. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WITH_ARGUMENTS(call)            \
	{                               \
		va_list args;           \
		va_start(args, format); \
		int result = call;      \
		va_end(args);           \
		return result;          \
	}

/* clang-format off */
int __fprintf_chk(FILE *to, int flag, const char *format, ...)
	WITH_ARGUMENTS(vfprintf(to, format, args))
int __sprintf_chk(char *to, int flag, size_t room, const char *format, ...)
	WITH_ARGUMENTS(vsprintf(to, format, args))
int __snprintf_chk(char *to, size_t size, int flag, size_t room, const char *format, ...)
	WITH_ARGUMENTS(vsnprintf(to, size, format, args))
int fcntl64(int fd, int format, ...)
	WITH_ARGUMENTS(fcntl(fd, format, va_arg(args, long)))

int __vfprintf_chk(FILE *to, int flag, const char *format, va_list args)
	{ return vfprintf(to, format, args); }
int __vdprintf_chk(int to, int flag, const char *format, va_list args)
	{ return vdprintf(to, format, args); }
int __vasprintf_chk(char **to, int flag, const char *format, va_list args)
	{ return vasprintf(to, format, args); }
int __vsprintf_chk(char *to, int flag, size_t room, const char *format, va_list args)
	{ return vsprintf(to, format, args); }
int __vsnprintf_chk(char *to, size_t size, int flag, size_t room, const char *format, va_list args)
	{ return vsnprintf(to, size, format, args); }

void *__memcpy_chk(void *to, const void *from, size_t size) { return memcpy(to, from, size); }
char *__strncpy_chk(char *to, const char *from, size_t size) { return strncpy(to, from, size); }
char *__strcpy_chk(char *to, const char *from) { return strcpy(to, from); }
char *__strcat_chk(char *to, const char *from) { return strcat(to, from); }
char *__realpath_chk(const char *path, char *to) { return realpath(path, to); }
int glob_pattern_p(const char *pattern) { return strpbrk(pattern, "*?[") != NULL; }
void *rawmemchr(const void *bytes, int byte) { return memchr(bytes, byte, (size_t)-1 / 2); }
