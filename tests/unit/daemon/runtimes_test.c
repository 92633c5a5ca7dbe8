/* Tests the names and lines of languages' functions, and their places among native frames. */
#include "daemon/runtimes/definition.h"
#include "daemon/runtimes/merge.h"
#include "daemon/sources/script/line_index.h"
#include "events/sampler/walker.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/format/tables.h"
#include "tests/unit/test.h"

#define LOOP 0x10000
#define LOOP_SIZE 0x8000
#define ELSEWHERE 0x90000
#define MAX_RUNS 8
#define MAX_FRAMES 64

static struct function_facts *define(struct function_definition head, const char *class,
				     const char *name, struct cursor lines)
{
	const char *texts[] = { class, name, "shop" };
	scoped(buf_release) struct buf bytes = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		head.sizes[i] = (uint16_t)strlen(texts[i]);
	head.sizes[PART_LINES] = (uint16_t)lines.len;
	buf_put(&bytes, &head, sizeof(head));
	for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
		buf_put(&bytes, texts[i], head.sizes[i]);
		while (bytes.len % 8)
			buf_byte(&bytes, 0);
	}
	buf_put(&bytes, lines.data, lines.len);
	return definition_parse(cursor_of(&bytes));
}

TEST(functions_are_spelt_as_their_languages_spell_them)
{
	static const struct {
		struct function_definition head;
		const char *class, *name, *spelt;
	} cases[] = {
		{ { .language = LANGUAGE_RUBY }, "Shop::Cart", "total", "Shop::Cart#total" },
		{ { .language = LANGUAGE_RUBY, .is_singleton = 1 }, "Cart", "<<", "Cart.<<" },
		{ { .language = LANGUAGE_RUBY }, "Cart", "block in total", "block in Cart#total" },
		{ { .language = LANGUAGE_RUBY }, "#<Class:0x7f>", "total", "total" },
		{ { .language = LANGUAGE_RUBY }, "Object", "<class:Cart>", "<class:Cart>" },
		{ { .language = LANGUAGE_PHP }, "Shop\\Cart", "total", "Shop\\Cart::total" },
		{ { .language = LANGUAGE_PHP }, "", "", "{main}" },
		{ { .language = LANGUAGE_PERL, .without_name = NAMELESS_EVAL }, "", "", "(eval)" },
		{ { .language = LANGUAGE_PYTHON, .widths[PART_NAME] = 1 },
		  "",
		  "gr\xf6\xdf",
		  "größ" },
		{ { .language = LANGUAGE_JAVA }, "Cart$Item", "<init>", "Cart$Item.<init>" },
		{ { .language = LANGUAGE_JAVA }, "Cart$$Lambda$7", "run", "Cart$$Lambda.run" },
		{ { .language = LANGUAGE_JAVA }, "Form$MH+0x00007f08", "invoke", "Form$MH.invoke" },
		{ { .language = LANGUAGE_JAVASCRIPT }, "", "", "(anonymous)" },
		{ { .language = LANGUAGE_PYTHON }, "", "a\033[2J\036b", "a?[2J?b" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		scoped(free_pointer) struct function_facts *facts =
			define(cases[i].head, cases[i].class, cases[i].name, cursor_over(NULL, 0));

		CHECK(facts && streq(facts->path, "shop"));
		assert_string_equal(facts->name, cases[i].spelt);
	}
}

/* Each table says: 4 bytes on line 11, 2 on line 13, and 2 on line 12. */
TEST(each_form_of_pythons_table_gives_the_same_lines)
{
	static const struct {
		uint8_t minor_version, table[8];
		size_t size;
	} forms[] = {
		{ 8, { 0, 1, 4, 2, 2, 0xff }, 6 },
		{ 10, { 4, 1, 2, 2, 2, 0xff }, 6 },
		{ 12, { 0xd9, 0, 0, 0xe0, 0, 0, 0xe8, 3 }, 8 },
	};
	static const uint32_t lines[] = { 11, 11, 13, 12 };
	size_t budget = SIZE_MAX;

	for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
		scoped(free_pointer) struct function_facts *facts = define(
			(struct function_definition){ .first_line = 10,
						      .minor_version = forms[i].minor_version },
			"", "f", cursor_over(forms[i].table, forms[i].size));

		for (int32_t word = 0; word < 4; word++)
			CHECK_EQ(definition_line(facts, 2 * word, &budget), lines[word]);
		CHECK_EQ(definition_line(facts, -2, &budget), 10);
		CHECK(!i || definition_line(facts, 8, &budget) == DB_NO_LINE);
		CHECK_EQ(definition_line(facts, 0, &(size_t){ 1 }), DB_NO_LINE);
	}
}

/* Offset 0 is on line 300, offset 5 on line 302, and offset 9, a loop's head, on line 299. */
TEST(both_forms_of_hotspots_table_give_the_same_lines)
{
	static const uint8_t old[] = { 0xff, 0, 216, 6, 5 << 3 | 2, 0xff, 8, 5, 0 };
	static const uint8_t newer[] = { 0xff, 1, 217, 7, 5 << 3 | 2, 0xff, 9, 6, 0 };
	size_t budget = SIZE_MAX;

	for (uint8_t version = 17; version <= 21; version += 4) {
		scoped(free_pointer) struct function_facts *facts = define(
			(struct function_definition){ .language = LANGUAGE_JAVA,
						      .minor_version = version },
			"com/Cart", "total", cursor_over(version == 17 ? old : newer, sizeof(old)));

		assert_string_equal(facts->path, "com/shop");
		CHECK_EQ(facts->first_line, 299);
		CHECK_EQ(definition_line(facts, 4, &budget), 300);
		CHECK_EQ(definition_line(facts, 5, &budget), 302);
		CHECK_EQ(definition_line(facts, 20, &budget), 299);
		CHECK_EQ(definition_line(facts, -1, &budget), DB_NO_LINE);
	}
}

TEST(a_file_gives_lines_only_if_it_is_as_long_as_the_text_that_ran)
{
	static const char text[] = "\xef\xbb\xbf"
				   "a\r\n\xf0\x9f\x9b\x92\rb\nc"; /* 9 units after the mark */
	struct mapped_file source = { .mapping.end = 18, .script.width = 2 };
	struct line_index lines = { 0 };

	test_write_file(test_path("script"), text, strlen(text));
	scoped(fd_close) int fd = open(test_path("script"), O_RDONLY);

	CHECK(line_index_of_file(&source, fd, &lines));
	for (uint64_t place = 0; place < 9; place++)
		CHECK_EQ(line_index_find(&lines, place), "111222334"[place] - '0');
	CHECK_EQ(line_index_find(&lines, 10), DB_NO_LINE);
	line_index_release(&lines);
	source.mapping.end = 16;
	CHECK(!line_index_of_file(&source, fd, &lines));
	CHECK_EQ(line_index_find(&lines, 0), DB_NO_LINE);
}

struct scene {
	struct language_frame frames[MAX_FRAMES];
	struct native_frame natives[MAX_FRAMES];
	uint32_t expected[MAX_FRAMES];
	size_t count, depth;
};

static uint32_t add_native(struct scene *scene, uint64_t address)
{
	uint32_t height = (uint32_t)(64 * scene->depth);

	scene->natives[scene->depth++] =
		(struct native_frame){ .address = address, .height = height };
	return height;
}

/* Makes runs of frames, each with its loop, between other native frames. */
static void make_scene(struct scene *scene, bool has_markers)
{
	for (uint64_t runs = 1 + test_random(MAX_RUNS); runs; runs--) {
		for (uint64_t callees = test_random(4); callees; callees--)
			add_native(scene, ELSEWHERE);
		scene->expected[scene->depth] = (uint32_t)(1 + test_random(5));
		scene->count += scene->expected[scene->depth];
		uint32_t height = add_native(scene, LOOP + test_random(LOOP_SIZE));

		scene->frames[scene->count - 1].run = has_markers ? height + 18 : RUN_ENDS;
	}
	add_native(scene, ELSEWHERE);
}

TEST(each_run_of_frames_stands_at_its_own_loop_however_the_native_stack_is_cut)
{
	const struct runtime runtime = { .loops = { { LOOP, LOOP_SIZE } } };

	for (int round = 0; round < 2000; round++) {
		struct scene scene = { 0 };

		make_scene(&scene, round % 2);
		size_t depth = test_random(2) ? scene.depth : test_random(scene.depth);

		merge_stacks(&(struct merge_input){ &runtime, &(struct language_stack){ 0 },
						    scene.frames, scene.count, scene.natives, depth,
						    depth == scene.depth });
		for (size_t i = 0; i < depth; i++) {
			CHECK_EQ(scene.natives[i].frames, scene.expected[i]);
			CHECK_EQ(scene.natives[i].is_loop, scene.expected[i] != 0);
		}
	}
}

TEST(no_process_is_read_on_the_kernels_that_it_can_freeze)
{
	static const char *const safe[] = {
		"5.15.0-91-generic", "5.18.19", "6.1.36", "6.1.150", "6.3.10", "6.4.0-rc1", "7.3.0"
	};
	static const char *const unsafe[] = { "5.19.0-50-generic", "6.0.12", "6.1.35", "6.2.0",
					      "6.3.9-arch1" };

	for (size_t i = 0; i < ARRAY_LEN(safe); i++)
		CHECK(!kernel_freezes_on_user_reads(safe[i], "#1 SMP"));
	for (size_t i = 0; i < ARRAY_LEN(unsafe); i++)
		CHECK(kernel_freezes_on_user_reads(unsafe[i], "#1 SMP"));
	CHECK(kernel_freezes_on_user_reads("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)"));
	CHECK(!kernel_freezes_on_user_reads("6.1.0-10-amd64", "#1 SMP Debian 6.1.38-1"));
}
