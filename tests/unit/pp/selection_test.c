/* Tests how selections match functions, paths, cgroups and units, and how cgroups are shown. */
#include "pp/profile/selection.h"

#include "pp/profile/cgroups.h"
#include "tests/unit/test.h"

static bool symbol_matches(const char *glob, const char *name)
{
	scoped(selection_release) struct selection selection = SELECTION_DEFAULT;

	texts_add(&selection.symbols, "%s", glob);
	return selects_symbol(&selection, name, "_Zraw");
}

TEST(a_cxx_function_is_found_by_any_of_its_names)
{
	CHECK(symbol_matches("ns::run", "ns::run(void (*)(int)) const"));
	CHECK(symbol_matches("ns::sum", "unsigned long ns::sum<std::pair<int, int> >(int)"));
	CHECK(symbol_matches("V::operator[](int)", "V::operator[](int)"));
	CHECK(symbol_matches("_Zraw", "anything()"));
	CHECK(symbol_matches("*::r?n", "ns::run()"));
	CHECK(!symbol_matches("run", "ns::runner()"));
}

TEST(a_full_name_also_selects_its_clones_and_needs_no_return_type)
{
	CHECK(symbol_matches("parse(int)", "parse(int) [clone .constprop.0] [clone .cold]"));
	CHECK(!symbol_matches("parse(int)", "parse(long) [clone .cold]"));
	CHECK(symbol_matches("sum<int>(int)", "unsigned long sum<int>(int) [clone .isra.0]"));
	CHECK(symbol_matches("sum<int>", "std::pair<int, int> sum<int>(int)"));
	CHECK(!symbol_matches("sum<int>", "int sum<long>(int)"));
}

TEST(a_c_function_is_found_with_its_cold_part)
{
	scoped(selection_release) struct selection selection = SELECTION_DEFAULT;

	texts_add(&selection.symbols, "main");
	CHECK(selects_symbol(&selection, "main.part.0.cold", "main.part.0.cold"));
	CHECK(!selects_symbol(&selection, "main.coldStart", "main.coldStart"));
}

static bool image_matches(const char *glob, const char *path)
{
	scoped(selection_release) struct selection selection = SELECTION_DEFAULT;
	scoped(db_tables_release) struct db_tables tables = { 0 };
	struct db_image image = { .path = strpool_add(&tables.strings, path) };

	texts_add(&selection.images, "%s", glob);
	return selects_image(&selection, &tables, &image);
}

TEST(a_glob_without_a_slash_matches_the_base_name)
{
	CHECK(image_matches("libc.so*", "/usr/lib/libc.so.6"));
	CHECK(image_matches("/usr/*", "/usr/lib/libc.so.6"));
	CHECK(!image_matches("usr*", "/usr/lib/libc.so.6"));
	CHECK(image_matches("[kernel]", "[kernel]"));
	CHECK(!image_matches("[kernel]", "/bin/k"));
}

static bool context_matches(const char *glob, bool by_unit, const char *cgroup)
{
	scoped(selection_release) struct selection selection = SELECTION_DEFAULT;
	scoped(db_tables_release) struct db_tables tables = { 0 };
	struct db_context context = { .cgroup = strpool_add(&tables.strings, cgroup) };

	texts_add(by_unit ? &selection.units : &selection.cgroups, "%s", glob);
	return selects_context(&selection, &tables, &context);
}

TEST(a_cgroup_is_selected_with_its_descendants)
{
	static const char *const globs[] = {
		"/", "/a", "/a/", "a/b", "b", "/a/*", "/sys/fs/cgroup/a"
	};

	for (size_t i = 0; i < ARRAY_LEN(globs); i++)
		CHECK(context_matches(globs[i], false, "/a/b/c"));
	CHECK(!context_matches("/a", false, "/ab") && !context_matches("/b", false, "/a/b"));
}

#define CONTAINER "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

TEST(a_unit_is_a_service_or_a_container)
{
	CHECK(context_matches("nginx", true, "/system.slice/nginx.service/worker"));
	CHECK(context_matches("app.scope", true, "/user.slice/user@1.service/app.slice/app.scope"));
	CHECK(context_matches("0123456789ab", true, "/system.slice/docker-" CONTAINER ".scope"));
	CHECK(context_matches(CONTAINER, true, "/docker/" CONTAINER));
	CHECK(!context_matches("*", true, "/system.slice"));
}

TEST(cgroups_are_shown_without_escapes_and_with_short_ids)
{
	static const char *const cases[][2] = {
		{ "/system.slice/system-serial\\x2dgetty.slice",
		  "/system.slice/system-serial-getty.slice" },
		{ "/docker-0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope/a",
		  "/docker-0123456789ab.scope/a" },
		{ "/a\\x2fb\\x00\\x2", "/a\\x2fb\\x00\\x2" },
		{ "", "" },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		scoped(free_pointer) char *readable = cgroup_readable(cases[i][0]);

		assert_string_equal(readable, cases[i][1]);
	}
}
