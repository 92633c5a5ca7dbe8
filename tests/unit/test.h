/* TEST(name) defines a cmocka test and registers it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "libbase/error.h"

void test_register(const char *name, CMUnitTestFunction run);

#define TEST(name)                                                     \
	static void name(void);                                        \
	static void run_##name(void **state)                           \
	{                                                              \
		(void)state;                                           \
		name();                                                \
	}                                                              \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		test_register(#name, run_##name);                      \
	}                                                              \
	static void name(void)

/* One that `tests/run` leaves to `--all`. */
#define SLOW_TEST TEST

/* cmocka's own assertions are not declared noreturn, which misleads static analysis. */
__attribute__((noreturn))
PRINTF(3) void test_fail(const char *file, int line, const char *format, ...);

#define CHECK(condition) ((condition) ? (void)0 : test_fail(__FILE__, __LINE__, "%s", #condition))
#define CHECK_EQ(a, b) assert_int_equal((uint64_t)(a), (uint64_t)(b))
#define CHECK_OK(call) test_check_ok(call, __FILE__, __LINE__)
/* The call must fail, with `words` in its cause or its remedy. */
#define CHECK_FAILS(call, words) test_check_fails(call, words, __FILE__, __LINE__)

static inline void test_check_ok(struct error *err, const char *file, int line)
{
	if (err)
		test_fail(file, line, "%s", err->text);
}

void test_check_fails(struct error *err, const char *words, const char *file, int line);

/* Returns a path in a directory that is empty when each test starts. Valid until the test ends. */
const char *test_path(const char *name);
void test_write_file(const char *path, const void *bytes, size_t len);
/* Repeatable: each test starts from the same seed. */
uint64_t test_random(uint64_t below);
