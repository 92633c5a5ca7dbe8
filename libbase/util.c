#include "libbase/util.h"

#include <malloc.h>
#include <stdio.h>

/* glibc keeps freed blocks up to this size at hand for each thread, but calloc() ignores them. */
#define LARGEST_CACHED 1024

static void *checked(void *memory)
{
	if (!memory) {
		fputs("everprof: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void *ecalloc(size_t count, size_t size)
{
	size_t bytes;

	if (__builtin_mul_overflow(count, size, &bytes) || !bytes || bytes > LARGEST_CACHED)
		return checked(calloc(count ? count : 1, size));
	void *memory = checked(malloc(bytes));

	explicit_bzero(memory, bytes); /* the compiler would turn memset() back into calloc() */
	return memory;
}

void *erealloc(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, count ? count : 1, size));
}

void memory_prefer_reuse(void)
{
#ifdef __GLIBC__
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 16 << 20);
	mallopt(M_TRIM_THRESHOLD, 32 << 20);
#endif
}

void memory_trim(void)
{
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}

char *estrdup(const char *text)
{
	return checked(strdup(text));
}

char *estrndup(const char *text, size_t len)
{
	return checked(strndup(text, len));
}

char *evformat(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *eformat(const char *format, ...)
{
	return FORMATTED(format);
}

void *vec_grow(void *at, size_t *cap, size_t need, size_t size)
{
	*cap = MAX(need, MAX(*cap * 2, 4));
	return erealloc(at, *cap, size);
}

void texts_add(struct texts *list, const char *format, ...)
{
	vec_add(list, FORMATTED(format));
}

void texts_add_once(struct texts *list, const char *format, ...)
{
	char *text = FORMATTED(format);

	vec_each(old, list) {
		if (streq(*old, text)) {
			free(text);
			return;
		}
	}
	vec_add(list, text);
}

struct texts texts_copy(const struct texts *list)
{
	struct texts copy = { 0 };

	vec_each(text, list)
		vec_add(&copy, estrdup(*text));
	return copy;
}

void texts_move(struct texts *to, struct texts *from)
{
	vec_each(text, from)
		vec_add(to, *text);
	vec_release(from);
}

void texts_release(struct texts *list)
{
	vec_each(text, list)
		free(*text);
	vec_release(list);
}
