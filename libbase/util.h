/* Allocation, growable arrays and small macros. Allocation failure is fatal, so callers cap every
 * size that comes from input. */
#pragma once

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>    /* newer versions of glibc include it by themselves, and hide a lack of it */

#define scoped(fn) __attribute__((cleanup(fn), unused))
#define MUST_USE __attribute__((warn_unused_result))
#define PRINTF(at) __attribute__((format(printf, at, (at) + 1)))
#define NOT_NULL __attribute__((returns_nonnull))
#define ARRAY_LEN(array) (sizeof(array) / sizeof((array)[0]))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* These are not named xcalloc() and so on, because libbfd would call them instead of
 * libiberty's. */
NOT_NULL void *ecalloc(size_t count, size_t size);
NOT_NULL void *erealloc(void *old, size_t count, size_t size);
NOT_NULL char *estrdup(const char *text);
NOT_NULL char *estrndup(const char *text, size_t len);
NOT_NULL PRINTF(1) char *eformat(const char *format, ...);
NOT_NULL __attribute__((format(printf, 1, 0))) char *evformat(const char *format, va_list args);

/* For a function like printf(): returns its arguments as formatted text, which the caller frees. */
#define FORMATTED(format)                              \
	({                                             \
		va_list args_;                         \
		va_start(args_, format);               \
		char *text_ = evformat(format, args_); \
		va_end(args_);                         \
		text_;                                 \
	})

/* Tunes malloc so that any thread reuses freed memory before asking the kernel for more. A page
 * fault costs more than most of the work that Everprof does with a page. */
void memory_prefer_reuse(void);
/* Returns free memory to the kernel, which malloc rarely does after memory_prefer_reuse(). */
void memory_trim(void);

/* For scoped(): takes the address of any pointer variable. */
static inline void free_pointer(void *variable)
{
	free(*(void **)variable);
}

/* Moves a pointer out of a scoped variable. */
#define TAKE(variable)                           \
	({                                       \
		__auto_type taken_ = (variable); \
		(variable) = NULL;               \
		taken_;                          \
	})

static inline bool streq(const char *a, const char *b)
{
	return strcmp(a, b) == 0;
}

/* A growable array; a zeroed one is empty. Growth moves the elements. */
#define VEC(type)                \
	struct {                 \
		type *at;        \
		size_t len, cap; \
	}

NOT_NULL void *vec_grow(void *at, size_t *cap, size_t need, size_t size);

#define vec_reserve(vec, need)                                                                  \
	do {                                                                                    \
		if (!(vec)->at || (need) > (vec)->cap)                                          \
			(vec)->at = vec_grow((vec)->at, &(vec)->cap, need, sizeof(*(vec)->at)); \
	} while (0)

/* Appends a value and returns its address. The value must not refer to the array itself. */
#define vec_add(vec, ...)                                    \
	({                                                   \
		__typeof__(*(vec)->at) added_ = __VA_ARGS__; \
		vec_reserve(vec, (vec)->len + 1);            \
		(vec)->at[(vec)->len] = added_;              \
		&(vec)->at[(vec)->len++];                    \
	})

static inline void prefetch(const void *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += 64)
		__builtin_prefetch((const char *)bytes + at);
}

/* Loads memory into the processor's caches in one sweep, which costs far less than missing them
 * here and there. These are real loads, because so many prefetches at once are dropped. */
static inline void warm(const void *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += 64)
		(void)((const volatile char *)bytes)[at];
}

#define vec_each(item, vec)                                                                   \
	for (__typeof__(*(vec)->at) *item = (vec)->at; item && item < (vec)->at + (vec)->len; \
	     item++)

#define vec_sort(vec, compare)                                                     \
	do {                                                                       \
		if ((vec)->len > 1)                                                \
			qsort((vec)->at, (vec)->len, sizeof(*(vec)->at), compare); \
	} while (0)

#define vec_release(vec)                     \
	do {                                 \
		free((vec)->at);             \
		(vec)->at = NULL;            \
		(vec)->len = (vec)->cap = 0; \
	} while (0)

/* For scoped(): takes the address of any VEC. It is not enough for a SET. */
static inline void vec_free(void *vec)
{
	free_pointer(vec); /* `at` is the first member */
}

/* A list that owns its strings. */
struct texts {
	char **at;
	size_t len, cap;
};

PRINTF(2) void texts_add(struct texts *list, const char *format, ...);
/* Adds the text unless the list has it already; for notes that many rows could raise. */
PRINTF(2) void texts_add_once(struct texts *list, const char *format, ...);
/* Appends the texts of `from`, leaving it empty. */
void texts_move(struct texts *to, struct texts *from);
struct texts texts_copy(const struct texts *list);
void texts_release(struct texts *list);
