#include "libbase/text/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "libbase/clock.h"

const char *text_after(const char *text, const char *prefix)
{
	size_t len = strlen(prefix);

	return strncmp(text, prefix, len) == 0 ? text + len : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t len = strlen(text);

	return len >= strlen(suffix) && streq(text + len - strlen(suffix), suffix);
}

const char *path_below(const char *path, const char *dir)
{
	size_t len = strlen(dir);

	while (len && dir[len - 1] == '/')
		len--;
	return strncmp(path, dir, len) == 0 && (!path[len] || path[len] == '/') ? path + len : NULL;
}

const char *path_base(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

void path_tidy(char *path)
{
	char *root = path + (*path == '/');
	char *floor = root; /* ".." cannot cancel what lies before this */
	char *out = root;

	for (const char *step = root; *step; step += *step == '/') {
		size_t len = strcspn(step, "/");
		bool up = len == 2 && step[0] == '.' && step[1] == '.';

		if (up && out > floor) {
			while (out > floor && *--out != '/')
				continue;
		} else if (len && !(len == 1 && *step == '.') && !(up && root > path)) {
			if (out > root)
				*out++ = '/';
			memmove(out, step, len);
			out += len;
			floor = up ? out : floor;
		}
		step += len;
	}
	*out = 0;
}

void text_split(const char *list, struct texts *out)
{
	while (*(list += strspn(list, ", \t"))) {
		size_t len = strcspn(list, ",");
		size_t kept = len;

		while (isblank((unsigned char)list[kept - 1]))
			kept--;
		vec_add(out, estrndup(list, kept));
		list += len;
	}
}

char *text_lower(char *text)
{
	for (char *at = text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return text;
}

void text_hex(const uint8_t *bytes, size_t len, char *out)
{
	static const char digits[] = "0123456789abcdef";

	for (size_t i = 0; i < len; i++) {
		*out++ = digits[bytes[i] >> 4];
		*out++ = digits[bytes[i] & 15];
	}
	*out = 0;
}

struct error *parse_integer(const char *text, uint64_t min, uint64_t max, uint64_t *out)
{
	char *end;

	errno = 0;
	*out = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end || errno || *out < min || *out > max)
		return error_usage("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				   min, max);
	return NULL;
}

struct error *parse_number(const char *text, uint64_t *out)
{
	bool is_hex = strncasecmp(text, "0x", 2) == 0;
	char *end;

	errno = 0;
	*out = strtoull(text, &end, is_hex ? 16 : 10);
	if (!isdigit((unsigned char)*text) || *end || errno)
		return error_usage("'%s' is not a number of 64 bits, in decimal or after 0x", text);
	return NULL;
}

static int64_t duration_unit(const char *word, size_t len)
{
	static const struct {
		const char *spellings;
		int64_t ns;
	} units[] = {
		{ " ms msec millisecond milliseconds ", MILLISECOND },
		{ " s sec secs second seconds ", SECOND },
		{ " m min mins minute minutes ", MINUTE },
		{ " h hr hrs hour hours ", HOUR },
		{ " d day days ", DAY },
		{ " w week weeks ", WEEK },
		{ " y year years ", 365 * DAY },
	};
	scoped(free_pointer) char *padded = eformat(" %.*s ", (int)len, word);

	for (size_t i = 0; i < ARRAY_LEN(units); i++) {
		if (strcasestr(units[i].spellings, padded))
			return units[i].ns;
	}
	return 0;
}

struct error *parse_duration(const char *text, int64_t *out)
{
	const char *at = text;
	double total = 0;

	while (isdigit((unsigned char)*at)) {
		bool first = at == text;
		char *end;
		double amount = strtod(at, &end);
		const char *word = end + strspn(end, " ");
		size_t len = 0;

		while (isalpha((unsigned char)word[len]))
			len++;
		int64_t unit = first && !*word ? SECOND : duration_unit(word, len);

		if (!unit)
			break;
		total += amount * (double)unit;
		at = word + len + strspn(word + len, " ");
	}
	if (*at || at == text || !(total < 100.0 * 365 * DAY))
		return error_remedy(error_usage("'%s' is not a length of time", text),
				    "write a number and a unit, such as 500ms, 10s, 5m, 2h or 7d");
	*out = (int64_t)(total + 0.5);
	return NULL;
}

struct error *refuse_lone_m(const char *duration)
{
	for (const char *at = duration; (at = strchr(at, 'M')); at++) {
		if (!isalpha((unsigned char)at[1]))
			return error_remedy(
				error_usage("the M in '%s' could be minutes or months", duration),
				"write, for example, 6min or 180d");
	}
	return NULL;
}

struct error *parse_size(const char *text, uint64_t *out)
{
	static const char units[] = "KMGT";
	char *at;
	double size = strtod(text, &at);

	at += strspn(at, " ");
	const char *unit = *at ? strchr(units, toupper((unsigned char)*at)) : NULL;

	if (unit) {
		size *= (double)(UINT64_C(1024) << 10 * (unit - units));
		at += 1 + (tolower((unsigned char)at[1]) == 'i');
	}
	if (!isdigit((unsigned char)*text) || (*at && strcasecmp(at, "B") != 0) || !(size < 1e18))
		return error_remedy(error_usage("'%s' is not a size", text),
				    "write a number and a unit, such as 500M or 2G");
	*out = (uint64_t)size;
	return NULL;
}

#define LONGEST_WORD 40

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t a_len = strnlen(a, LONGEST_WORD);
	size_t b_len = strnlen(b, LONGEST_WORD);
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1] = { 0 };

	for (size_t i = 0; i <= a_len; i++) {
		for (size_t j = 0; j <= b_len; j++) {
			if (!i || !j) {
				cost[i][j] = (uint8_t)(i + j);
				continue;
			}
			int best = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) !=
							 tolower((unsigned char)b[j - 1]));

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = (uint8_t)best;
		}
	}
	return cost[a_len][b_len];
}

const char *text_nearest(const char *word, const char *const *choices, size_t count)
{
	const char *nearest = NULL;
	size_t least = strlen(word) / 3 + 2;

	for (size_t i = 0; i < count; i++) {
		size_t distance = edit_distance(word, choices[i]);

		if (strlen(word) >= 3 && strcasestr(choices[i], word))
			distance = MIN(distance, 2);
		if (distance < least) {
			least = distance;
			nearest = choices[i];
		}
	}
	return nearest;
}

struct error *text_choose(const char *what, const char *word, const char *const *choices,
			  size_t count, size_t *out)
{
	scoped(buf_release) struct buf remedy = { 0 };

	for (*out = 0; *out < count; ++*out) {
		if (strcasecmp(word, choices[*out]) == 0)
			return NULL;
	}
	const char *nearest = text_nearest(word, choices, count);

	if (nearest)
		buf_printf(&remedy, "did you mean '%s'? ", nearest);
	buf_puts(&remedy, nearest ? "The choices are" : "the choices are");
	for (size_t i = 0; i < count; i++)
		buf_printf(&remedy, "%s %s", i ? "," : "", choices[i]);
	return error_remedy(error_usage("unknown %s '%s'", what, word), "%s", buf_text(&remedy));
}

struct shown show_format(const char *format, ...)
{
	struct shown out;
	va_list args;

	va_start(args, format);
	vsnprintf(out.text, sizeof(out.text), format, args);
	va_end(args);
	return out;
}

struct shown show_count(uint64_t count)
{
	if (count < 1000)
		return show_format("%u", (unsigned)count);
	return show_format("%s,%03u", show_count(count / 1000).text, (unsigned)(count % 1000));
}

struct shown show_bytes(uint64_t bytes)
{
	static const char *const units[] = { "KB", "MB", "GB", "TB" };
	double amount = (double)bytes / 1024;
	size_t unit = 0;

	for (; amount >= 1000 && unit + 1 < ARRAY_LEN(units); unit++)
		amount /= 1024;
	return show_format("%.1f %s", amount, units[unit]);
}

struct shown show_duration(int64_t ns)
{
	double amount = (double)ns;

	if (ns < SECOND - MILLISECOND / 2)
		return show_format("%.3g ms", amount / MILLISECOND);
	if (ns < 2 * MINUTE)
		return show_format("%.3g s", amount / SECOND);
	if (ns < 2 * HOUR)
		return show_format("%.3g min", amount / MINUTE);
	if (ns < 2 * DAY)
		return show_format("%.3g h", amount / HOUR);
	return show_format("%.*f days", ns % DAY && ns < 100 * DAY, amount / DAY);
}

struct shown show_percent(double percent)
{
	return percent > 0 && percent < 0.005 ? show_format("<0.01") : show_format("%.2f", percent);
}

struct shown show_hex(uint64_t value)
{
	return show_format("0x%" PRIx64, value);
}

void text_put_character(struct buf *out, uint32_t point)
{
	if (point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
		point = '?';
	unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;

	buf_byte(out, (uint8_t)(more ? 0xff80U >> more | point >> 6 * more : point));
	while (more--)
		buf_byte(out, (uint8_t)(0x80 | (point >> 6 * more & 0x3f)));
}
