#include "pp/history/history.h"

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/format/json.h"
#include "pp/format/table.h"
#include "pp/time/format.h"

enum entry_kind {
	SAMPLED,
	GAP,
	REBOOT,
	CLOCK_BACK,
	MARK,
	CUTBACK
};

struct entry {
	enum entry_kind kind;
	int64_t start, end;
	const struct stretch_of_time *stretch;
	const char *name;
	const struct cutback *cutback;
};

static const struct cause {
	const char *limit, *used_by, *description;
} causes[DB_COUNTER_COUNT] = {
	[DB_CPU_LIMIT_BY_SAMPLES] = { "max-cpu", "samples", "counting and unwinding samples" },
	[DB_CPU_LIMIT_BY_STORING] = { "max-cpu", "storing",
				      "reading binaries and storing samples" },
	[DB_MEMORY_LIMIT_BY_TABLES] = { "max-memory", "unwind_tables", "unwind tables" },
	[DB_MEMORY_LIMIT_BY_MAPPINGS] = { "max-memory", "mappings", "the mappings of processes" },
	[DB_MEMORY_LIMIT_BY_OTHER] = { "max-memory", "other", "samples, slices and names" },
};

struct entries {
	struct entry *at;
	size_t len, cap;
};

static void list_entries(const struct stretches *held, struct entries *out)
{
	/* The daemon's last stretch. The time between recordings is not a gap. */
	const struct stretch_of_time *last = NULL;
	size_t mark = 0;
	size_t cutback = 0;

	vec_each(stretch, &held->stretches) {
		if (stretch->run == DB_DAEMON_RUN) {
			if (last && last->boot_id != stretch->boot_id)
				vec_add(out, { REBOOT, last->end, .end = stretch->start });
			else if (last && last->end != stretch->start)
				vec_add(out, { last->end < stretch->start ? GAP : CLOCK_BACK,
					       last->end, .end = stretch->start });
			last = stretch;
		}
		vec_add(out, { SAMPLED, stretch->start, stretch->end, stretch, NULL, NULL });
		for (; cutback < held->cutbacks.len; cutback++) {
			const struct cutback *next = &held->cutbacks.at[cutback];

			if (next->slice > stretch->last_slice)
				break;
			vec_add(out, { CUTBACK, next->start, next->end, .cutback = next });
		}
		for (; mark < held->marks.len; mark++) {
			const struct mark *next = &held->marks.at[mark];

			if (next->slice > stretch->last_slice)
				break;
			vec_add(out, { MARK, next->time, next->time,
				       .name = strpool_get(&held->strings, next->name) });
		}
	}
}

static void describe(const struct stretches *held, const struct entry *entry, struct buf *out)
{
	const struct stretch_of_time *stretch = entry->stretch;
	struct shown length = show_duration(llabs(entry->end - entry->start));

	if (entry->kind == MARK) {
		buf_printf(out, "mark %s", entry->name);
	} else if (entry->cutback) {
		const struct cause *cause = &causes[entry->cutback->cause];

		buf_printf(out, "cut back for %s at --%s, which went mostly to %s",
			   show_duration(entry->cutback->length).text, cause->limit,
			   cause->description);
	} else if (!stretch) {
		buf_printf(out, "%s %s",
			   entry->kind == GAP	   ? "gap: no sampling for"
			   : entry->kind == REBOOT ? "reboot: no sampling for"
						   : "the clock went back by",
			   length.text);
	} else {
		if (stretch->run != DB_DAEMON_RUN)
			buf_printf(out, "run %u, %s: ", stretch->run,
				   strpool_get(&held->strings, stretch->command));
		buf_printf(out, "%s in slices of up to %s", length.text,
			   show_duration(stretch->resolution).text);
		if (stretch->end - stretch->start - stretch->covered > SECOND)
			buf_printf(out, ", sampled for %s", show_duration(stretch->covered).text);
		if (stretch->level)
			buf_puts(out, ", rolled up");
		if (stretch->lost)
			buf_printf(out, ", %s lost", show_count(stretch->lost).text);
	}
}

static void add_time(struct table *table, bool shown, int64_t time)
{
	scoped(buf_release) struct buf text = { 0 };

	if (shown)
		put_time(&text, time - time % SECOND);
	table_cell(table, STYLE_PLAIN, buf_text(&text));
}

void history_text(const struct stretches *held, const char *database, struct page *page)
{
	scoped(vec_free) struct entries entries = { 0 };
	scoped(table_release) struct table table = { 0 };
	scoped(buf_release) struct buf text = { 0 };

	list_entries(held, &entries);
	if (!entries.len) {
		page_line(page, STYLE_PLAIN, "%s holds nothing in that range", database);
		return;
	}
	const struct stretch_of_time *last = &held->stretches.at[held->stretches.len - 1];

	put_time_range(&text, entries.at->start, last->end);
	page_line(page, STYLE_PLAIN, "%s, %s", database, buf_text(&text));
	buf_byte(&page->text, '\n');
	table_column(&table, "from", ALIGN_LEFT);
	table_column(&table, "to", ALIGN_LEFT);
	table_column(&table, "samples", ALIGN_RIGHT);
	table_column(&table, "what", ALIGN_LEFT);
	vec_each(entry, &entries) {
		add_time(&table, true, entry->start);
		add_time(&table, entry->kind != MARK, entry->end);
		table_cell(&table, STYLE_PLAIN,
			   entry->stretch ? show_count(entry->stretch->samples).text : "");
		text.len = 0;
		describe(held, entry, &text);
		table_cell(&table,
			   entry->kind == SAMPLED ? STYLE_PLAIN
			   : entry->kind == MARK  ? STYLE_ASIDE
						  : STYLE_WARM,
			   buf_text(&text));
	}
	table_render(&table, page);
}

void history_json(const struct stretches *held, const char *database, struct buf *out)
{
	static const char *const kinds[] = {
		[SAMPLED] = "sampled",	     [GAP] = "gap",   [REBOOT] = "reboot",
		[CLOCK_BACK] = "clock_back", [MARK] = "mark", [CUTBACK] = "cut_back"
	};
	scoped(vec_free) struct entries entries = { 0 };
	struct json json = { .out = out };

	list_entries(held, &entries);
	json_open(&json, NULL, '{');
	json_text(&json, "database", database);
	json_open(&json, "entries", '[');
	vec_each(entry, &entries) {
		const struct stretch_of_time *stretch = entry->stretch;

		json_open(&json, NULL, '{');
		json_text(&json, "kind", kinds[entry->kind]);
		json_real(&json, "since", (double)entry->start / SECOND);
		json_real(&json, "until", (double)entry->end / SECOND);
		if (entry->name)
			json_text(&json, "name", entry->name);
		if (entry->cutback) {
			json_text(&json, "limit", causes[entry->cutback->cause].limit);
			json_text(&json, "used_by", causes[entry->cutback->cause].used_by);
			json_real(&json, "seconds", (double)entry->cutback->length / SECOND);
		}
		if (stretch) {
			json_count(&json, "run", stretch->run);
			json_count(&json, "samples", stretch->samples);
			json_count(&json, "lost", stretch->lost);
			json_real(&json, "covered_seconds", (double)stretch->covered / SECOND);
			json_real(&json, "slice_seconds", (double)stretch->resolution / SECOND);
			json_flag(&json, "rolled_up", stretch->level);
			json_count(&json, "rollup_step", stretch->level);
		}
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}
