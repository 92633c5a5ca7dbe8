/* Styled text. Only mid-tones and bold are used, which are legible on dark and light
 * backgrounds. */
#pragma once

#include "libbase/buf.h"

enum format {
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_JSON
};

enum style {
	STYLE_PLAIN,
	STYLE_HEADING,
	STYLE_HOT,
	STYLE_WARM,
	STYLE_ASIDE,
};

/* Text on its way to a terminal, a pipe or a file. */
struct page {
	struct buf text;
	bool colour;
};

enum style style_of_share(double percent);
/* The text must be escaped already. */
void page_put(struct page *page, enum style style, const char *text);
/* If `text` starts with a style's escape sequence, stores the style in `out` and returns the text
 * after the sequence. Otherwise returns `text`. */
const char *style_take(const char *text, enum style *out);
/* Escapes what it formats, and ends the line. */
PRINTF(3) void page_line(struct page *page, enum style style, const char *format, ...);
void page_release(struct page *page);
