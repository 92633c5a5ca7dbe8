/* Tests libbase: the cursor, containers, symbol tables, text parsing, escaping and files. */
#include "libbase/clock.h"
#include "libbase/intmap.h"
#include "libbase/os/cpus.h"
#include "libbase/os/file.h"
#include "libbase/symtab.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "tests/unit/test.h"

TEST(varints_survive_at_every_width)
{
	scoped(buf_release) struct buf bytes = { 0 };

	for (unsigned bits = 0; bits < 64; bits++) {
		buf_varint(&bytes, UINT64_MAX >> bits);
		buf_varint(&bytes, zigzag(0 - (UINT64_C(1) << bits)));
	}
	struct cursor c = cursor_of(&bytes);

	for (unsigned bits = 0; bits < 64; bits++) {
		CHECK_EQ(cursor_varint(&c), UINT64_MAX >> bits);
		CHECK_EQ(unzigzag(cursor_varint(&c)), 0 - (UINT64_C(1) << bits));
	}
	CHECK(!c.overrun && !cursor_left(&c));
}

TEST(a_cursor_gives_nothing_after_an_overrun)
{
	struct cursor c = cursor_over("abc\x80", 4);

	assert_string_equal(cursor_string(&c), "");
	CHECK_EQ(cursor_byte(&c), 0);
	CHECK_FAILS(cursor_check(&c, "thing"), "malformed thing");
	c = cursor_over("\x7f", 1);
	CHECK_EQ(cursor_count(&c), 0); /* 127 items cannot follow */
	CHECK(c.overrun);
}

TEST(an_intmap_agrees_with_an_array)
{
	scoped(intmap_release) struct intmap map = { 0 };
	static char model[500];

	for (int step = 0; step < 50000; step++) {
		uint64_t key = test_random(ARRAY_LEN(model));
		void *expected = model[key] ? &model[key] : NULL;

		CHECK(intmap_get(&map, key) == expected);
		model[key] = (char)test_random(2);
		CHECK((model[key] ? intmap_put(&map, key, &model[key])
				  : intmap_remove(&map, key)) == expected);
	}
}

TEST(an_address_between_symbols_has_no_name)
{
	scoped(symtab_release) struct symtab table = { 0 };
	scoped(symtab_release) struct symtab copy = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };

	symtab_add(&table, 0x100, 0x10, "first");
	symtab_add(&table, 0x108, 0x4, "inside the first");
	symtab_add(&table, 0x120, 0x10, "second");
	symtab_encode(&table, &bytes);
	struct cursor c = cursor_of(&bytes);

	CHECK_OK(symtab_decode(&copy, &c));
	assert_string_equal(symtab_name(&copy, symtab_find(&copy, 0x10f)), "first");
	assert_string_equal(symtab_name(&copy, symtab_find(&copy, 0x120)), "second");
	CHECK(!symtab_find(&copy, 0xff) && !symtab_find(&copy, 0x110) &&
	      !symtab_find(&copy, 0x130));
}

TEST(paths_are_tidied_without_leaving_the_root)
{
	static const char *const cases[][2] = {
		{ "/a/./b//c/", "/a/b/c" },
		{ "/a/b/../../../x", "/x" },
		{ "./nptl/../x.c", "x.c" },
		{ "../../a/../b", "../../b" },
		{ "/..", "/" },
		{ ".", "" },
		{ "a/..b", "a/..b" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		scoped(free_pointer) char *path = estrdup(cases[i][0]);

		path_tidy(path);
		assert_string_equal(path, cases[i][1]);
	}
}

TEST(durations_are_read_as_people_write_them)
{
	static const struct {
		const char *text;
		int64_t ns;
	} cases[] = {
		{ "10", 10 * SECOND },		{ "0.25s", 250 * MILLISECOND },
		{ "500MS", 500 * MILLISECOND }, { "15 min", 15 * MINUTE },
		{ "1h30m", 90 * MINUTE },	{ "2 Days", 2 * DAY },
	};
	static const char *const wrong[] = { "", "s", "-1s", "5 parsecs", "1h30", "1e30s", "1,5s" };
	int64_t ns;

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		CHECK_OK(parse_duration(cases[i].text, &ns));
		CHECK_EQ(ns, cases[i].ns);
	}
	for (size_t i = 0; i < ARRAY_LEN(wrong); i++)
		CHECK_FAILS(parse_duration(wrong[i], &ns), "not a length of time");
}

TEST(lists_of_cpus_have_ranges)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };

	CHECK_OK(cpus_parse("0, 2-4", &cpus));
	CHECK(cpus.len == 4 && cpus_contain(&cpus, 3) && !cpus_contain(&cpus, 1));
	CHECK_FAILS(cpus_parse("4-2", &cpus), "0,2-5");
	CHECK_FAILS(cpus_parse("0-99999999", &cpus), "0,2-5");
}

TEST(a_misspelt_word_gets_the_nearest_choice)
{
	static const char *const choices[] = { "image", "symbol", "cpu-clock" };
	size_t found;

	CHECK_OK(text_choose("key", "SYMBOL", choices, 3, &found));
	CHECK_EQ(found, 1);
	CHECK_FAILS(text_choose("key", "smybol", choices, 3, &found), "did you mean 'symbol'");
	CHECK_FAILS(text_choose("key", "clock", choices, 3, &found), "did you mean 'cpu-clock'");
	CHECK(!text_nearest("banana", choices, 3));
}

static void check_escape(void (*escape)(struct buf *, const char *), const char *text,
			 const char *expected)
{
	scoped(buf_release) struct buf out = { 0 };

	escape(&out, text);
	assert_string_equal(buf_text(&out), expected);
}

TEST(hostile_names_are_harmless_in_each_format)
{
	check_escape(escape_terminal, "a\n\033[2J\xff\xc2\x9b\xc3\xa9",
		     "a\\n\\x1b[2J\\xff\\xc2\\x9b\xc3\xa9");
	check_escape(escape_json, "\"\\\n\xff\xed\xa0\x80",
		     "\"\\\"\\\\\\u000a\\\\xff\\\\xed\\\\xa0\\\\x80\"");
	check_escape(escape_csv, "f(a, \"b\")", "\"f(a, \"\"b\"\")\"");
	check_escape(escape_csv, "=1+1", "'=1+1");
	CHECK_EQ(escaped_width("a\xc3\xa9\xe6\x97\xa5"), 4);
}

TEST(a_fifo_is_never_opened_as_a_file)
{
	CHECK(mkfifo(test_path("fifo"), 0600) == 0);
	CHECK(file_open_regular(AT_FDCWD, test_path("fifo")) < 0);
	CHECK(file_open_regular(AT_FDCWD, "/dev/null") < 0);
}

TEST(removing_a_tree_follows_no_link)
{
	CHECK(dir_make_path(test_path("tree/inner")) == 0 && dir_make_path(test_path("kept")) == 0);
	test_write_file(test_path("kept/file"), "x", 1);
	CHECK(symlink(test_path("kept"), test_path("tree/inner/link")) == 0);
	CHECK_OK(tree_remove(AT_FDCWD, test_path("tree")));
	CHECK(access(test_path("tree"), F_OK) != 0 && access(test_path("kept/file"), F_OK) == 0);
}
