/* Tests the parsing of times, as given to --since and --until. */
#include "libbase/clock.h"
#include "pp/time/parse.h"
#include "tests/unit/test.h"

#define MIDNIGHT (INT64_C(1798156800) * SECOND) /* Friday 2026-12-25 00:00 UTC */
#define NOW (MIDNIGHT + 9 * HOUR)
#define AT_0310 (MIDNIGHT + 2 * HOUR + 10 * MINUTE) /* in Berlin */
#define NONE INT64_MIN

static struct error *parse(const char *text, int64_t after, int64_t *out)
{
	setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
	tzset();
	return time_parse(text, NOW, after, out);
}

TEST(times_are_read_in_every_spelling)
{
	static const struct {
		const char *text;
		int64_t time;
	} cases[] = {
		{ "2026-12-25 03:10", AT_0310 },
		{ " 2026-12-25T03:10:07.5 ", AT_0310 + 7500 * MILLISECOND },
		{ "2026-12-25t02:10z", AT_0310 },
		{ "2026-12-25T03:10:00+01:00", AT_0310 },
		{ "2026-12-25 07:40 +0530", AT_0310 },
		{ "2026-12-24T21:10-05", AT_0310 },
		{ "2026-12-25 02:10 UTC", AT_0310 },
		{ "2026-12-25", MIDNIGHT - HOUR },
		{ "25/12/2026 03:10", AT_0310 },
		{ "12/25/2026 3:10 AM", AT_0310 },
		{ "25.12.2026, 03:10", AT_0310 },
		{ "03:10", AT_0310 },
		{ "02:10Z", AT_0310 },
		{ "15:10", AT_0310 - 12 * HOUR },
		{ "3pm", AT_0310 - 12 * HOUR - 10 * MINUTE },
		{ "Yesterday 03:10", AT_0310 - DAY },
		{ "today", MIDNIGHT - HOUR },
		{ "last Tuesday at 03:10", AT_0310 - 3 * DAY },
		{ "fri 03:10", AT_0310 - 7 * DAY },
		{ "Fri Dec 25 03:10:00 CET 2026", AT_0310 },
		{ "Fri Dec 25 02:10:00 AM UTC 2026", AT_0310 },
		{ "Fri Dec 25 05:10:00 +03 2026", AT_0310 },
		{ "Fri 25 Dec 2026 03:10:00 AM CET", AT_0310 },
		{ "Fri, 25 Dec 2026 02:10:00 GMT", AT_0310 },
		{ "Sat Dec  5 03:10:00 2026", AT_0310 - 20 * DAY },
		{ "Dec 25 03:10:00.25", AT_0310 + 250 * MILLISECOND },
		{ "Dec 31 03:10:00", AT_0310 - 359 * DAY },
		{ "December 25, 2026", MIDNIGHT - HOUR },
		{ "Fri 2026-12-25 03:10:00 CET; 6h ago", AT_0310 },
		{ "[25/Dec/2026:02:10:00 +0000]", AT_0310 },
		{ "2026/12/25 03:10:00", AT_0310 },
		{ "2026-12-24 21:10:00 -0500 EST", AT_0310 },
		{ "Sun Oct 25 02:30:00 CEST 2026", MIDNIGHT - 61 * DAY + 30 * MINUTE },
		{ "Sun Oct 25 02:30:00 CET 2026", MIDNIGHT - 61 * DAY + 90 * MINUTE },
		{ "-15m", NOW - 15 * MINUTE },
		{ "15 MIN AGO", NOW - 15 * MINUTE },
		{ "now", NOW },
		{ "@1798156800.25", MIDNIGHT + 250 * MILLISECOND },
		{ "2026-10-25 02:30+01:00", MIDNIGHT - 61 * DAY + 90 * MINUTE },
		{ "2026-07-01 12:00", MIDNIGHT - 177 * DAY + 10 * HOUR },
	};

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		int64_t time;

		CHECK_OK(parse(cases[i].text, NONE, &time));
		if (time != cases[i].time)
			test_fail(__FILE__, __LINE__, "'%s' is off by %" PRId64 " ns",
				  cases[i].text, time - cases[i].time);
	}
}

TEST(a_bare_until_is_the_next_after_since)
{
	int64_t time;

	CHECK_OK(parse("03:14", AT_0310 - 5 * DAY, &time));
	CHECK_EQ(time, AT_0310 - 5 * DAY + 4 * MINUTE);
	CHECK_OK(parse("03:00", AT_0310 - 5 * DAY, &time));
	CHECK_EQ(time, AT_0310 - 4 * DAY - 10 * MINUTE);
}

TEST(a_doubtful_time_is_refused_with_the_reason)
{
	static const char *const cases[][2] = {
		{ "03/04/2026", "either number could be the month" },
		{ "25/12/26", "four digits" },
		{ "2026-10-25 02:30", "+02:00 for the first time" },
		{ "2026-03-29 02:30", "never happened" },
		{ "2026-02-30", "no day" },
		{ "Feb 30 03:10", "no day" },
		{ "Fri Dec 25 03:10:00 CST 2026", "CST is not this machine's time zone" },
		{ "-1M", "minutes or months" },
		{ "may", "not a time" },
		{ "25:00", "no time of day" },
		{ "@1798156800000", "milliseconds" },
		{ "deploy", "not a time" },
		{ "monday-deploy", "not a time" },
		{ "42", "not a time" },
	};
	int64_t time;

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		CHECK_FAILS(parse(cases[i][0], NONE, &time), cases[i][1]);
}
