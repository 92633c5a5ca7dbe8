#include "pp/causes/commands.h"

#include "libbase/clock.h"
#include "libbase/text/escape.h"

void put_source_options(const struct selection *selection, struct buf *out)
{
	if (selection->is_named) {
		buf_puts(out, " --db ");
		escape_shell(out, selection->database);
	}
	vec_each(host, &selection->hosts) {
		buf_puts(out, " --host ");
		escape_shell(out, *host);
	}
	if (selection->range.run != DB_RUN_LATEST)
		buf_puts(out, " --run all");
	if (selection->frames != FRAMES_ALL)
		buf_printf(out, " --frames %s", frames_names[selection->frames]);
}

/* A slice counts if any of it is in the range, so both ends are rounded inwards. */
void put_range_options(int64_t since, int64_t until, struct buf *out)
{
	int64_t unit = until - since >= 5 * SECOND ? SECOND : MILLISECOND;
	const int64_t ends[] = { (since + unit - 1) / unit * unit, until / unit * unit };

	for (size_t i = 0; i < ARRAY_LEN(ends); i++) {
		buf_printf(out, "%s @%" PRId64, i ? " --until" : "--since", ends[i] / SECOND);
		if (ends[i] % SECOND)
			buf_printf(out, ".%03" PRId64, ends[i] % SECOND / MILLISECOND);
	}
}

char *diff_command(const char *options, const struct sides *sides)
{
	struct buf out = { 0 };

	buf_printf(&out, "everprof diff%s", options);
	for (enum side side = 0; side < SIDES; side++) {
		buf_puts(&out, side == SIDE_BASE ? " --base '" : " --new '");
		put_range_options(sides->since[side], sides->until[side], &out);
		buf_byte(&out, '\'');
	}
	return buf_text(&out);
}

char *annotate_command(const char *options, const struct culprit *culprit, int64_t since,
		       int64_t until)
{
	struct buf out = { 0 };

	buf_printf(&out, "everprof annotate%s%s --symbol ", options, culprit->listing);
	escape_shell(&out, culprit->name);
	buf_byte(&out, ' ');
	put_range_options(since, until, &out);
	return buf_text(&out);
}
