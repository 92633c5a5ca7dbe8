/* Runs every registered test, or those whose names match the pattern given. */
#include <stdio.h>

#include "libbase/os/file.h"
#include "tests/unit/test.h"

static VEC(struct CMUnitTest) tests;
static struct texts paths;
static char *scratch;
static uint64_t seed;

static int set_up(void **state)
{
	(void)state;
	seed = 1;
	scratch = eformat("%s/everprof-test-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
	return mkdtemp(scratch) ? 0 : -1;
}

static int tear_down(void **state)
{
	bool stuck = failed(tree_remove(AT_FDCWD, scratch));

	(void)state;
	free(scratch);
	texts_release(&paths);
	return stuck ? -1 : 0;
}

void test_register(const char *name, CMUnitTestFunction run)
{
	vec_add(&tests, { name, run, set_up, tear_down, NULL });
}

void test_fail(const char *file, int line, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	char *text = evformat(format, args);
	va_end(args);
	_assert_true(0, *vec_add(&paths, text), file, line);
	abort();
}

void test_check_fails(struct error *err, const char *words, const char *file, int line)
{
	if (!err)
		test_fail(file, line, "succeeded, but should have said '%s'", words);
	if (!strstr(err->text, words) && !(err->remedy && strstr(err->remedy, words)))
		test_fail(file, line, "said '%s', not '%s'", err->text, words);
	error_free(err);
}

const char *test_path(const char *name)
{
	return *vec_add(&paths, eformat("%s/%s", scratch, name));
}

void test_write_file(const char *path, const void *bytes, size_t len)
{
	scoped(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	CHECK_OK(fd_write_all(fd, bytes, len));
}

uint64_t test_random(uint64_t below)
{
	seed = seed * 6364136223846793005U + 1442695040888963407U;
	return (seed >> 16) % below;
}

int main(int argc, char **argv)
{
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return _cmocka_run_group_tests("everprof", tests.at, tests.len, NULL, NULL) != 0;
}
