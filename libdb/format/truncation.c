#include "libdb/format/truncation.h"

#define CUT(label, field)                              \
	{                                              \
		label, "[truncated: " label "]", field \
	}

static const struct db_truncation truncations[DB_COUNTER_COUNT] = {
	[DB_CUT_COPY] = CUT("beyond the stack copy", "cut_copy"),
	[DB_CUT_NO_RULE] = CUT("no unwind table", "cut_no_table"),
	[DB_CUT_BAD_FRAME] = CUT("bad frame", "cut_bad_frame"),
	[DB_CUT_OVERLOAD] = CUT("overload", "cut_overload"),
	[DB_CUT_FRAME_POINTERS] = CUT("frame pointers", "frame_pointers"),
};

const struct db_truncation *db_truncation_of(enum db_counter counter)
{
	return &truncations[counter];
}

uint64_t db_stacks_tried(const uint64_t *counters)
{
	uint64_t tried = counters[DB_STACKS_WHOLE];

	for (enum db_counter cut = DB_FIRST_CUT; cut < DB_CUT_FRAME_POINTERS; cut++)
		tried += counters[cut];
	return tried;
}

void db_stacks_describe(const uint64_t *counters, struct buf *out)
{
	uint64_t tried = db_stacks_tried(counters);
	bool first = true;

	if (!tried)
		return;
	/* Rounded down, so that 100% means all. */
	uint64_t tenths =
		(uint64_t)MIN(1000 * (double)counters[DB_STACKS_WHOLE] / (double)tried, 1000);

	buf_printf(out, "%.1f%% whole", (double)tenths / 10);
	for (enum db_counter cut = DB_FIRST_CUT; cut < DB_CUT_FRAME_POINTERS; cut++) {
		double percent = 100 * (double)counters[cut] / (double)tried;

		if (percent < 0.1)
			continue;
		buf_printf(out, "%s%.1f%% %s", first ? " (cut short: " : ", ", percent,
			   truncations[cut].label);
		first = false;
	}
	buf_puts(out, first ? "" : ")");
}
