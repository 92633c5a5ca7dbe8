/* String helpers, parsers for values that users type, and formatting of numbers. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

/* The rest of `text` if it starts with `prefix`, else NULL. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
/* The part of a path after its last slash. */
const char *path_base(const char *path);
/* If `path` is `dir` or lies in it, returns the rest, which is empty or starts with a slash.
 * Otherwise returns NULL. It compares only the text, and ignores slashes at the end of `dir`. */
const char *path_below(const char *path, const char *dir);
/* Removes "." and "name/.." steps and doubled slashes, in place, without asking the file system. */
void path_tidy(char *path);
/* Appends the items of a comma-separated list, without surrounding blanks or empty items. */
void text_split(const char *list, struct texts *out);
/* Cleans up a text file: converts UTF-16 to UTF-8, and replaces unusual line ends, spaces and
 * quotes with plain ones. */
MUST_USE struct error *text_normalise(struct buf *text);
/* Converts the text to lower case in place, and returns it. */
char *text_lower(char *text);
/* Writes 2 * `len` digits and a NUL. */
void text_hex(const uint8_t *bytes, size_t len, char *out);

MUST_USE struct error *parse_integer(const char *text, uint64_t min, uint64_t max, uint64_t *out);
/* Decimal, or hex after 0x. */
MUST_USE struct error *parse_number(const char *text, uint64_t *out);
/* "500ms", "10s", "1.5 hours", "1h30m"; a bare number is seconds. */
MUST_USE struct error *parse_duration(const char *text, int64_t *out);
/* Refuses the unit "M". Use it for durations where the user could mean months, not minutes. */
MUST_USE struct error *refuse_lone_m(const char *duration);

/* "2G", "500 MB", "1.5GiB", in powers of 1024; a bare number is bytes. */
MUST_USE struct error *parse_size(const char *text, uint64_t *out);

/* The choice that `word` most probably misspells, or NULL if none is near. */
const char *text_nearest(const char *word, const char *const *choices, size_t count);
/* Finds `word` among the choices, ignoring case. Otherwise the usage error calls it an unknown
 * `what`, suggests the nearest and lists them all. */
MUST_USE struct error *text_choose(const char *what, const char *word, const char *const *choices,
				   size_t count, size_t *out);

/* Returned by value, so that `show_count(n).text` lasts to the end of its statement. */
struct shown {
	char text[48];
};

PRINTF(1) struct shown show_format(const char *format, ...); /* cuts longer text short */
struct shown show_count(uint64_t count);		     /* 1,234,567 */
struct shown show_bytes(uint64_t bytes);		     /* 1.5 MB, in powers of 1024 */
struct shown show_duration(int64_t ns);			     /* 2.5 s, 4 min, 3.2 h */
struct shown show_hex(uint64_t value);			     /* 0x1f */
struct shown show_percent(double percent);		     /* 12.34, or <0.01 */

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

struct buf;

/* Appends a character in UTF-8, or '?' if the number is no character. */
void text_put_character(struct buf *out, uint32_t point);
