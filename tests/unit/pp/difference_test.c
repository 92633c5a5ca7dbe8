/* Tests that what a compiler adds to a function's name is dropped for comparisons. */
#include "pp/compare/difference.h"

#include "pp/profile/clones.h"
#include "tests/unit/test.h"

TEST(what_a_compiler_adds_to_a_name_is_dropped)
{
	static const char *const pairs[][2] = {
		{ "parse.isra.0", "parse" },
		{ "parse.part.3.cold", "parse" },
		{ "parse.cold.12", "parse" },
		{ "Sorter::run(int) [clone .constprop.1]", "Sorter::run(int)" },
		{ "core::fmt::write::h0123456789abcdef", "core::fmt::write" },
		{ "main.coldStart", "main.coldStart" },
		{ "main.part.Close", "main.part.Close" },
	};

	for (size_t i = 0; i < ARRAY_LEN(pairs); i++) {
		scoped(free_pointer) char *name = estrdup(pairs[i][0]);

		name_across_builds(name);
		assert_string_equal(name, pairs[i][1]);
	}
}
