#include "pp/oprofile/short_names.h"

#include <ctype.h>

#include "libbase/text/text.h"

/* Returns the text after the first prefix that matches, or NULL if none does. */
static const char *after_any(const char *text, const char *const *prefixes)
{
	while (*prefixes && !text_after(text, *prefixes))
		prefixes++;
	return *prefixes ? text + strlen(*prefixes) : NULL;
}

static const char *after_bracket(const char *at)
{
	for (int depth = 1; *at && depth; at++)
		depth += (*at == '<') - (*at == '>');
	return at;
}

static void shorten_ending(struct buf *out)
{
	static const char *const types[] = { "string",	     "ostream",	      "istream",
					     "iostream",     "ostringstream", "istringstream",
					     "stringstream", "ofstream",      "ifstream",
					     "fstream",	     "streambuf",     "string_view" };

	for (size_t i = 0; i < ARRAY_LEN(types); i++) {
		scoped(free_pointer) char *whole = eformat("basic_%s<char>", types[i]);

		if (text_ends_with(buf_text(out), whole)) {
			out->len -= strlen(whole);
			buf_puts(out, types[i]);
		}
	}
}

char *smart_name(const char *demangled)
{
	static const char *const scopes[] = { "(anonymous namespace)::",
					      "std::__cxx11::",
					      "std::__1::",
					      "std::",
					      "__gnu_cxx::",
					      NULL };
	static const char *const defaults[] = { ", std::allocator<",
						", std::char_traits<",
						", std::less<",
						", std::hash<",
						", std::equal_to<",
						", std::default_delete<",
						NULL };
	struct buf out = { 0 };
	int depth = 0;

	for (const char *at = demangled, *rest; *at;) {
		bool starts_word =
			at == demangled || !(isalnum((unsigned char)at[-1]) || at[-1] == '_');

		if (depth && (rest = after_any(at, defaults))) {
			at = after_bracket(rest);
		} else if (starts_word && (rest = after_any(at, scopes))) {
			at = rest;
		} else if (text_after(at, " >") && out.len && out.data[out.len - 1] != '>') {
			at++;
		} else {
			depth += (*at == '<') - (*at == '>' && depth);
			buf_byte(&out, (uint8_t)*at);
			if (*at++ == '>')
				shorten_ending(&out);
		}
	}
	return buf_text(&out);
}
