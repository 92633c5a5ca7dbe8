#include "pp/profile/clones.h"

#include "libbase/text/text.h"

#define RUST_HASH_DIGITS 16

void name_across_builds(char *name)
{
	static const char *const marks[] = { " [clone ",    ".isra.",	   ".part.",
					     ".constprop.", ".cold",	   ".lto_priv.",
					     ".llvm.",	    ".localalias", ".__uniq." };
	size_t len;

	for (size_t i = 0; i < ARRAY_LEN(marks); i++) {
		char *at = strstr(name, marks[i]);
		const char *rest = at ? at + strlen(marks[i]) : "";

		/* A method of Go or Java may be called "coldStart". */
		if (at && at > name && (*marks[i] == ' ' || !*rest || strchr(".0123456789", *rest)))
			*at = 0;
	}
	len = strlen(name);
	if (len > RUST_HASH_DIGITS + 3 && text_after(name + len - RUST_HASH_DIGITS - 3, "::h") &&
	    strspn(name + len - RUST_HASH_DIGITS, "0123456789abcdef") == RUST_HASH_DIGITS)
		name[len - RUST_HASH_DIGITS - 3] = 0;
}
