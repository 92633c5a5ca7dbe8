#include "pp/time/parse.h"

#include <ctype.h>

#include "libbase/clock.h"
#include "libbase/text/text.h"

#define NO_ZONE INT32_MIN
#define LAST_YEAR 2200

struct spelling {
	struct tm fields;
	int64_t fraction;
	int32_t zone;	   /* seconds east of UTC */
	char zone_name[8]; /* such as CET; it must name the local zone */
	bool has_day, has_clock, lacks_year;
};

static struct error *not_a_time(const char *text)
{
	return error_remedy(
		error_failed("'%s' is not a time", text),
		"write one like '2026-12-25 03:10', '03:10', 'yesterday 03:10', '-15m' or '@1798168200'");
}

static bool take(const char **at, const char *word)
{
	size_t len = strlen(word);

	if (strncasecmp(*at, word, len) != 0 ||
	    (isalpha((unsigned char)*word) && isalpha((unsigned char)(*at)[len])))
		return false;
	*at += len;
	return true;
}

static void skip_blanks(const char **at)
{
	*at += strspn(*at, " \t");
}

/* Returns the number of digits taken, at most `max`. */
static int take_number(const char **at, int max, int *out)
{
	int digits = 0;

	for (*out = 0; digits < max && isdigit((unsigned char)**at); digits++)
		*out = *out * 10 + *(*at)++ - '0';
	return digits;
}

static int64_t take_fraction(const char **at)
{
	int64_t fraction = 0;

	if ((**at != '.' && **at != ',') || !isdigit((unsigned char)(*at)[1]))
		return 0;
	++*at;
	for (int64_t unit = SECOND / 10; isdigit((unsigned char)**at); unit /= 10)
		fraction += unit * (*(*at)++ - '0');
	return fraction;
}

static void shift_days(struct tm *fields, int days)
{
	struct tm noon = { .tm_year = fields->tm_year,
			   .tm_mon = fields->tm_mon,
			   .tm_mday = fields->tm_mday + days,
			   .tm_hour = 12 };

	timegm(&noon);
	fields->tm_year = noon.tm_year;
	fields->tm_mon = noon.tm_mon;
	fields->tm_mday = noon.tm_mday;
}

/* Takes one of the names, whole or as its first three letters. Returns its position, or -1. */
static int take_name(const char **at, const char *const *names, int count)
{
	for (int i = 0; i < count; i++) {
		if (take(at, names[i]) ||
		    take(at, (char[]){ names[i][0], names[i][1], names[i][2], 0 }))
			return i;
	}
	return -1;
}

static int take_weekday(const char **at)
{
	static const char *const names[] = { "sunday",	 "monday", "tuesday", "wednesday",
					     "thursday", "friday", "saturday" };

	return take_name(at, names, ARRAY_LEN(names));
}

static int take_month(const char **at)
{
	static const char *const names[] = { "january",	  "february", "march",	  "april",
					     "may",	  "june",     "july",	  "august",
					     "september", "october",  "november", "december" };

	return take_name(at, names, ARRAY_LEN(names));
}

/* A weekday means its latest occurrence before today. */
static bool take_named_day(const char **at, struct spelling *out)
{
	const char *rest = *at;
	int back = take(&rest, "today") ? 0 : take(&rest, "yesterday") ? 1 : -1;

	if (back < 0 && take(&rest, "last"))
		skip_blanks(&rest);
	int day = back < 0 ? take_weekday(&rest) : -1;

	if (day >= 0)
		back = (out->fields.tm_wday - day + 6) % 7 + 1;
	if (back < 0)
		return false;
	shift_days(&out->fields, -back);
	*at = rest;
	return true;
}

static struct error *take_date(const char **at, struct spelling *out)
{
	const char *rest = *at;
	int part[3];
	int first_digits = take_number(&rest, 4, &part[0]);
	char separator = *rest;

	if (!first_digits || !separator || !strchr("-/.", *rest++) ||
	    !take_number(&rest, 2, &part[1]) || *rest++ != separator)
		return NULL;
	int last_digits = take_number(&rest, 4, &part[2]);
	int len = (int)(rest - *at);
	bool year_first = first_digits == 4;
	bool month_first = !year_first && part[1] > 12;

	if (!year_first &&
	    (last_digits != 4 || (part[0] <= 12 && part[1] <= 12 && part[0] != part[1])))
		return error_remedy(error_usage("'%.*s' is ambiguous: %s", len, *at,
						last_digits == 4
							? "either number could be the month"
							: "the year needs four digits"),
				    "write the year first, as in 2026-04-03 for the 3rd of April");
	out->fields.tm_year = part[year_first ? 0 : 2] - 1900;
	out->fields.tm_mon = part[month_first ? 0 : 1] - 1;
	out->fields.tm_mday = part[year_first ? 2 : month_first];
	out->has_day = true;
	*at = rest;
	return NULL;
}

static void take_year(const char **at, struct spelling *out)
{
	const char *rest = *at + strspn(*at, " \t,/-");
	int year;

	if (!out->lacks_year || take_number(&rest, 4, &year) != 4)
		return;
	out->fields.tm_year = year - 1900;
	out->lacks_year = false;
	*at = rest;
}

/* "Dec 25", "25 December 2026", or as web servers write it, "25/Dec/2026:". */
static void take_worded_date(const char **at, struct spelling *out)
{
	const char *rest = *at;
	int day;
	bool is_day_first = take_number(&rest, 2, &day);

	rest += is_day_first ? strspn(rest, " \t/-") : 0;
	int month = take_month(&rest);

	skip_blanks(&rest);
	if (month < 0 || (!is_day_first && !take_number(&rest, 2, &day)))
		return;
	out->fields.tm_mon = month;
	out->fields.tm_mday = day;
	out->has_day = out->lacks_year = true;
	take_year(&rest, out);
	if (!out->lacks_year)
		take(&rest, ":");
	*at = rest;
}

/* A weekday before a date is ignored. */
static struct error *take_day(const char **at, struct spelling *out)
{
	const char *rest = *at;

	if (take_weekday(&rest) >= 0)
		rest += strspn(rest, " \t,");
	TRY(take_date(&rest, out));
	if (!out->has_day)
		take_worded_date(&rest, out);
	if (out->has_day)
		*at = rest;
	else
		out->has_day = take_named_day(at, out);
	return NULL;
}

static bool is_real_day(struct tm fields)
{
	int month = fields.tm_mon;

	shift_days(&fields, 0);
	return fields.tm_mon == month && fields.tm_year >= 70 && fields.tm_year <= LAST_YEAR - 1900;
}

/* Chooses the latest year in which that day has already begun in some time zone. */
static void choose_year(struct tm *fields, int64_t now)
{
	struct tm tomorrow;

	gmtime_r(&(time_t){ (now + DAY) / SECOND }, &tomorrow);
	fields->tm_year =
		tomorrow.tm_year - ((COMPARE(fields->tm_mon, tomorrow.tm_mon)
					     ?: COMPARE(fields->tm_mday, tomorrow.tm_mday)) > 0);
}

static void take_clock(const char **at, struct spelling *out)
{
	const char *rest = *at;
	struct tm clock = { 0 };

	if (!take_number(&rest, 2, &clock.tm_hour))
		return;
	bool has_minutes = take(&rest, ":");

	if ((has_minutes && take_number(&rest, 2, &clock.tm_min) != 2) ||
	    (take(&rest, ":") && take_number(&rest, 2, &clock.tm_sec) != 2))
		return;
	out->fraction = take_fraction(&rest);
	skip_blanks(&rest);
	bool is_pm = take(&rest, "pm");

	if (is_pm || take(&rest, "am"))
		clock.tm_hour = clock.tm_hour > 12 ? 99 : clock.tm_hour % 12 + 12 * is_pm;
	else if (!has_minutes)
		return;
	out->fields.tm_hour = clock.tm_hour;
	out->fields.tm_min = clock.tm_min;
	out->fields.tm_sec = clock.tm_sec;
	out->has_clock = true;
	*at = rest;
}

static void take_zone(const char **at, struct spelling *out)
{
	int hours;
	int minutes;

	if (take(at, "z") || take(at, "utc") || take(at, "gmt"))
		out->zone = 0;
	const char *rest = *at;
	int sign = take(&rest, "+") ? 1 : take(&rest, "-") ? -1 : 0;

	if (!sign || !take_number(&rest, 2, &hours))
		return;
	take(&rest, ":");
	if (take_number(&rest, 2, &minutes) == 1 || hours > 14 || minutes > 59)
		return;
	out->zone = sign * (hours * 3600 + minutes * 60);
	*at = rest;
}

static void take_zone_name(const char **at, struct spelling *out)
{
	size_t len = 0;

	while (isalpha((unsigned char)(*at)[len]))
		len++;
	if (!out->has_clock || len < 3 || len > 5)
		return;
	memcpy(out->zone_name, *at, len);
	*at += len;
}

/* Returns how many instants have this local time: 0, 1, or 2 where the clocks go back. */
static int find_instants(struct tm fields, time_t instants[2], long offsets[2])
{
	time_t as_utc = timegm(&fields);
	int count = 0;

	for (int side = -1; side <= 1; side += 2) {
		time_t nearby = as_utc + side * (DAY / SECOND);
		struct tm there;

		offsets[count] = localtime_r(&nearby, &there)->tm_gmtoff;
		instants[count] = as_utc - offsets[count];
		if (localtime_r(&instants[count], &there)->tm_gmtoff == offsets[count] &&
		    (!count || instants[0] != instants[1]))
			count++;
	}
	return count;
}

/* Zone abbreviations are ambiguous worldwide, so only those of the local zone are accepted. */
static struct error *resolve_zone_name(const char *name, const time_t *instants, int count,
				       time_t *out)
{
	struct tm there;

	for (int i = 0; i < count; i++) {
		*out = instants[i];
		if (strcasecmp(localtime_r(out, &there)->tm_zone, name) == 0)
			return NULL;
	}
	return error_remedy(error_usage("%s is not this machine's time zone at that time", name),
			    "write its offset instead, as in +01:00, or set TZ");
}

static struct error *resolve(const char *text, const struct spelling *spelling, int64_t *out)
{
	struct tm fields = spelling->fields;
	time_t instants[2] = { timegm(&fields) - spelling->zone };
	long offsets[2];
	int count = spelling->zone == NO_ZONE ? find_instants(fields, instants, offsets) : 1;

	bool has_name = spelling->zone == NO_ZONE && *spelling->zone_name;
	time_t instant = instants[0];
	struct error *err =
		has_name ? resolve_zone_name(spelling->zone_name, instants, count, &instant) : NULL;

	*out = instant * SECOND + spelling->fraction;
	if (has_name || count == 1 || !spelling->has_clock)
		return err;
	if (!count)
		return error_remedy(
			error_usage("'%s' never happened here: the clocks went forward over it",
				    text),
			"give a time outside that hour, or add a zone such as Z");
	return error_remedy(
		error_usage("'%s' is ambiguous: the clocks went back, so it happened twice", text),
		"add %+03ld:%02ld for the first time, or %+03ld:%02ld for the second",
		offsets[0] / 3600, labs(offsets[0]) / 60 % 60, offsets[1] / 3600,
		labs(offsets[1]) / 60 % 60);
}

static struct error *resolve_bare_clock(const char *text, struct spelling spelling, int64_t now,
					int64_t after, int64_t *out)
{
	bool forward = after != INT64_MIN;

	/* Start two days away, because the given zone's date may differ from the local one. */
	shift_days(&spelling.fields, forward ? -2 : 2);
	for (;; shift_days(&spelling.fields, forward ? 1 : -1)) {
		struct error *err = resolve(text, &spelling, out);

		if (forward ? *out > after : *out <= now)
			return err;
		error_free(err);
	}
}

static struct error *parse_calendar(const char *text, int64_t now, int64_t after, int64_t *out)
{
	struct spelling spelling = { .zone = NO_ZONE };
	time_t today = now / SECOND;
	const char *at = text;

	tzset();
	localtime_r(&today, &spelling.fields);
	TRY(take_day(&at, &spelling));
	if (!spelling.has_day && after != INT64_MIN)
		localtime_r(&(time_t){ after / SECOND }, &spelling.fields);
	spelling.fields.tm_hour = spelling.fields.tm_min = spelling.fields.tm_sec = 0;
	at += strspn(at, " \t,");
	if (spelling.has_day && (take(&at, "t") || take(&at, "at")))
		skip_blanks(&at);
	take_clock(&at, &spelling);
	skip_blanks(&at);
	take_zone(&at, &spelling);
	skip_blanks(&at);
	take_zone_name(&at, &spelling);
	take_year(&at, &spelling);
	/* systemctl appends a semicolon and how long ago the time was. */
	if ((*at && !(*at == ';' && spelling.has_clock)) ||
	    (!spelling.has_day && !spelling.has_clock))
		return not_a_time(text);
	if (spelling.lacks_year)
		choose_year(&spelling.fields, now);
	if (!is_real_day(spelling.fields))
		return error_remedy(error_usage("there is no day '%s'", text),
				    "write year, month and day, as in 2026-12-25");
	if (spelling.fields.tm_min > 59 || spelling.fields.tm_sec > 60 ||
	    spelling.fields.tm_hour * 60 + spelling.fields.tm_min > 24 * 60)
		return error_remedy(error_usage("'%s' is no time of day", text),
				    "write one from 00:00 to 24:00");
	return spelling.has_day ? resolve(text, &spelling, out)
				: resolve_bare_clock(text, spelling, now, after, out);
}

static struct error *parse_epoch(const char *text, int64_t *out)
{
	char *end;
	long long seconds = strtoll(text + 1, &end, 10);
	const char *at = end;
	int64_t fraction = take_fraction(&at);

	if (!isdigit((unsigned char)text[1]) || *at ||
	    seconds > (LAST_YEAR - 1970) * (365 * DAY / SECOND))
		return error_remedy(
			error_usage("'%s' is not a time in Unix seconds", text),
			"write it like @1798168200, in seconds rather than milliseconds");
	*out = seconds * SECOND + fraction;
	return NULL;
}

struct error *time_parse(const char *text, int64_t now, int64_t after, int64_t *out)
{
	scoped(free_pointer) char *trimmed = estrdup(text + strspn(text, " \t["));
	size_t len = strlen(trimmed);
	int64_t ago;

	while (len && (isspace((unsigned char)trimmed[len - 1]) || trimmed[len - 1] == ']'))
		trimmed[--len] = 0;
	bool says_ago =
		len > 3 && !strchr(trimmed, ';') && strcasecmp(trimmed + len - 3, "ago") == 0;

	if (*trimmed == '@')
		return parse_epoch(trimmed, out);
	if (strcasecmp(trimmed, "now") == 0) {
		*out = now;
		return NULL;
	}
	if (*trimmed != '-' && !says_ago)
		return parse_calendar(trimmed, now, after, out);
	if (says_ago)
		trimmed[len - 3] = 0;
	if (failed(parse_duration(trimmed + (*trimmed == '-'), &ago)))
		return not_a_time(text);
	TRY(refuse_lone_m(trimmed));
	*out = MAX(now - ago, 0);
	return NULL;
}
