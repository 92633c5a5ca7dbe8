/* The report on contention, as text. */
#include "libbase/text/text.h"
#include "libbase/sort.h"
#include "libbase/text/escape.h"
#include "pp/calls/stacks.h"
#include "pp/contention/report.h"
#include "pp/contention/words.h"
#include "pp/format/header.h"
#include "pp/format/table.h"
#include "pp/profile/inlining.h"

#define WIDTH 100
#define MAX_SITES 24
#define MAX_CHAINS 2
#define MAX_LISTED 8
#define UNDER_SITE "          "

struct column_choice {
	enum access_count count;
	const char *title;
};

struct printer {
	const struct profile *profile;
	const struct contention *contention;
	struct page *page;
	const struct column_choice *columns;
	size_t column_count;
};

/* Wraps long text, at a space where possible. The text must be escaped already. */
static void put_wrapped(struct page *page, enum style style, const char *indent, const char *text)
{
	for (size_t more = 0; *text; more = 2) {
		size_t len = strnlen(text, WIDTH - strlen(indent) - more);
		const char *blank = text[len] ? memrchr(text, ' ', len) : NULL;

		len = blank && blank > text ? (size_t)(blank - text) : len;
		while (len > 1 && (text[len] & 0xc0) == 0x80)
			len--;
		scoped(free_pointer) char *line =
			eformat("%s%*s%.*s", indent, (int)more, "", (int)len, text);

		page_put(page, style, line);
		page_put(page, STYLE_PLAIN, "\n");
		text += len + strspn(text + len, " ");
	}
}

static void put_paragraph(struct page *page, enum style style, const char *indent, const char *text)
{
	scoped(buf_release) struct buf escaped = { 0 };

	escape_terminal(&escaped, text);
	put_wrapped(page, style, indent, buf_text(&escaped));
}

static void put_header(const struct printer *p)
{
	scoped(page_release) struct page header = { 0 };

	header_text(p->profile, &header);
	for (char *rest = buf_text(&header.text), *line; (line = strsep(&rest, "\n"));)
		put_wrapped(p->page, STYLE_PLAIN, "", line);
	if (p->contention->is_estimate)
		put_paragraph(
			p->page, STYLE_WARM, "",
			"An estimate, from the registers of timer samples: no hardware has said which accesses were slow. A sample is contended if another CPU touched its line within 50 ms, and one of them wrote.");
}

static void put_totals(const struct printer *p)
{
	scoped(table_release) struct table table = { 0 };
	const struct contention *contention = p->contention;

	page_put(p->page, STYLE_PLAIN, "\n");
	table_column(&table, "Totals", ALIGN_LEFT);
	table_column(&table, "all", ALIGN_RIGHT);
	table_column(&table, "on contended lines", ALIGN_RIGHT);
	for (size_t i = 0; i < ACCESS_COUNTS; i++) {
		if (!contention->totals.of[i] && i != LOADS && i != STORES &&
		    i != p->columns->count)
			continue;
		table_cell(&table, STYLE_PLAIN, access_count_names[i].title);
		table_cell(&table, STYLE_PLAIN, show_count(contention->totals.of[i]).text);
		table_cell(&table, STYLE_PLAIN, show_count(contention->on_contended.of[i]).text);
	}
	table_render(&table, p->page);
}

static void add_count_columns(const struct printer *p, struct table *table)
{
	for (size_t i = 0; i < p->column_count; i++)
		table_column(table, p->columns[i].title, ALIGN_RIGHT);
}

static void add_counts(const struct printer *p, struct table *table,
		       const struct access_counts *counts)
{
	for (size_t i = 0; i < p->column_count; i++)
		table_cell(table, STYLE_PLAIN, show_count(counts->of[p->columns[i].count]).text);
}

static struct shown show_address(const struct cache_line *line)
{
	return line->address ? show_hex(line->address) : (struct shown){ "(kernel)" };
}

/* Renders a table with its rows clipped to WIDTH. The section on each cache line has the full
 * text. */
static void render_clipped(struct table *table, struct page *page)
{
	scoped(page_release) struct page plain = { 0 };
	enum style style = STYLE_HEADING;

	table_render(table, &plain);
	for (char *rest = buf_text(&plain.text), *line; (line = strsep(&rest, "\n")) && *line;
	     style = STYLE_PLAIN) {
		size_t len = WIDTH - 3;

		if (strlen(line) > WIDTH) {
			while ((line[len] & 0xc0) == 0x80)
				len--;
			memcpy(line + len, "...", sizeof("..."));
		}
		page_put(page, style, line);
		page_put(page, STYLE_PLAIN, "\n");
	}
}

static void put_ranking(const struct printer *p)
{
	scoped(table_release) struct table table = { 0 };
	const struct contention *contention = p->contention;
	uint64_t all = access_contention(&contention->on_contended);

	page_put(p->page, STYLE_PLAIN, "\n");
	table_column(&table, "#", ALIGN_RIGHT);
	table_column(&table, "cache line", ALIGN_LEFT);
	table_column(&table, "%", ALIGN_RIGHT);
	add_count_columns(p, &table);
	table_column(&table, "sharing", ALIGN_LEFT);
	table_column(&table, "variable", ALIGN_LEFT);
	vec_each(line, &contention->lines) {
		scoped(free_pointer) char *variables = line_variables(p->profile, line);

		table_cell(&table, STYLE_PLAIN,
			   show_count((uint64_t)(line - contention->lines.at) + 1).text);
		table_cell(&table, STYLE_PLAIN, show_address(line).text);
		table_cell(&table, STYLE_PLAIN,
			   show_percent(100.0 * (double)access_contention(&line->counts) /
					(double)MAX(all, 1))
				   .text);
		add_counts(p, &table, &line->counts);
		table_cell(&table, STYLE_PLAIN, sharing_name(line->sharing) ?: "?");
		table_cell(&table, STYLE_PLAIN, variables);
	}
	render_clipped(&table, p->page);
	if (contention->lines.len < contention->contended)
		page_line(p->page, STYLE_ASIDE, "and %s more; --limit 0 shows all",
			  show_count(contention->contended - contention->lines.len).text);
}

static void append_counted(struct buf *out, const char *what, const struct value_counts *values)
{
	size_t first = values->len && !values->at->value;

	for (size_t i = first; i < MIN(values->len, first + MAX_LISTED); i++)
		buf_printf(out, "%s%s%s%u", i > first ? "" : what,
			   i > first ? "," : plural(values->len - first), i > first ? "" : " ",
			   values->at[i].value - 1);
	if (values->len > first + MAX_LISTED)
		buf_printf(out, " and %zu more", values->len - first - MAX_LISTED);
}

static void put_whereabouts(const struct printer *p, const struct site *site)
{
	static const char *const kinds[LATENCY_KINDS] = { "local", "remote", "other loads" };
	const struct profile *profile = p->profile;
	const struct location *location = &profile->locations.at[site->location];
	scoped(free_pointer) char *function = location_function(profile, location);
	scoped(buf_release) struct buf text = { 0 };
	scoped(vec_free) struct numbers nodes = { 0 };
	const struct line *line = profile_line(profile, location->line);
	const char *lead = "; cycles: ";

	buf_puts(&text, function);
	if (location->name)
		buf_printf(&text, "+0x%" PRIx64 " in %s",
			   location->address - location->symbol_start,
			   path_base(image_path(profile, location->image)));
	if (line)
		buf_printf(&text, ", %s:%u", path_base(profile_text(profile, line->file)),
			   line->number);
	append_counted(&text, "; thread", &site->tids);
	append_counted(&text, "; CPU", &site->cpus);
	site_nodes(profile, site, &nodes);
	vec_each(node, &nodes)
		buf_printf(&text, "%s%u",
			   node > nodes.at ? ","
			   : nodes.len > 1 ? "; nodes "
					   : "; node ",
			   *node);
	for (size_t kind = 0; kind < LATENCY_KINDS; kind++) {
		struct count sum = site->latencies[kind];

		if (!sum.samples)
			continue;
		buf_printf(&text, "%s%.0f %s", lead, (double)sum.weight / (double)sum.samples,
			   kinds[kind]);
		lead = ", ";
	}
	put_paragraph(p->page, STYLE_PLAIN, UNDER_SITE, buf_text(&text));
}

static void put_chains(const struct printer *p, const struct site *site)
{
	for (const struct counted *chain = site->callers.at;
	     chain < site->callers.at + MIN(site->callers.len, MAX_CHAINS); chain++) {
		scoped(buf_release) struct buf text = { 0 };
		scoped(texts_release) struct texts callers = { 0 };

		if (!chain->value)
			continue;
		chain_functions(p->profile, chain->value, &callers);
		buf_printf(&text, "%.0f%%",
			   100.0 * (double)chain->samples / (double)site->counts.of[RECORDS]);
		vec_each(caller, &callers)
			buf_printf(&text, " <- %s", *caller);
		put_paragraph(p->page, STYLE_ASIDE, UNDER_SITE, buf_text(&text));
	}
}

static void put_site(const struct printer *p, const struct site *site)
{
	scoped(free_pointer) char *datum = site_datum(p->profile, site);
	scoped(buf_release) struct buf text = { 0 };

	buf_printf(&text, "%8s", show_hex(site->offset).text);
	for (size_t i = 0; i < p->column_count; i++)
		buf_printf(&text, " %11s", show_count(site->counts.of[p->columns[i].count]).text);
	if (site->variable.name)
		buf_printf(&text, "  %s", datum);
	put_paragraph(p->page, STYLE_PLAIN, "", buf_text(&text));
	put_whereabouts(p, site);
	put_chains(p, site);
}

static int descending(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)right, *(const uint64_t *)left);
}

static uint64_t importance_of(const struct site *site)
{
	return access_contention(&site->counts) + site->counts.of[STORES];
}

static void put_sites(const struct printer *p, const struct cache_line *line)
{
	scoped(free_pointer) uint64_t *importances =
		ecalloc(line->site_count + MAX_SITES, sizeof(uint64_t));
	size_t shown = 0;

	for (size_t i = 0; i < line->site_count; i++)
		importances[i] = importance_of(&line->sites[i]);
	qsort(importances, line->site_count, sizeof(uint64_t), descending);
	size_t ties =
		MAX_SITES - FIRST_WHERE(i, MAX_SITES, importances[i] <= importances[MAX_SITES - 1]);

	for (const struct site *site = line->sites; site < line->sites + line->site_count; site++) {
		bool is_tied = importance_of(site) == importances[MAX_SITES - 1];

		if (is_tied ? !ties : importance_of(site) < importances[MAX_SITES - 1])
			continue;
		ties -= is_tied;
		shown++;
		put_site(p, site);
	}
	if (shown < line->site_count)
		page_line(p->page, STYLE_ASIDE,
			  "  and %zu less contended sites; --format json has all",
			  line->site_count - shown);
}

static void put_line(const struct printer *p, const struct cache_line *line)
{
	static const char *const verdicts[] = {
		[SHARING_UNKNOWN] = "too few samples to tell true sharing from false",
		[SHARING_FALSE] =
			"false sharing: threads use different data that lie together; pad or align them apart",
		[SHARING_TRUE] =
			"true sharing: threads use the same data; give each its own, or use it less",
		[SHARING_BOTH] =
			"true and false sharing: threads use the same data, and other data lie beside them",
	};
	scoped(free_pointer) char *variables = line_variables(p->profile, line);
	scoped(buf_release) struct buf text = { 0 };

	buf_printf(&text, "#%td %s%s%s", line - p->contention->lines.at + 1,
		   show_address(line).text, *variables ? " " : "", variables);
	if (line->pid)
		buf_printf(&text, ", process %u", line->pid - 1);
	page_put(p->page, STYLE_PLAIN, "\n");
	put_paragraph(p->page, STYLE_HEADING, "", buf_text(&text));
	page_line(p->page, line->sharing ? STYLE_WARM : STYLE_ASIDE, "%s", verdicts[line->sharing]);
	text.len = 0;
	for (size_t i = 0; i < p->column_count; i++)
		buf_printf(&text, " %11s", p->columns[i].title);
	page_line(p->page, STYLE_HEADING, "  offset%s  data", buf_text(&text));
	put_sites(p, line);
}

void contention_text(const struct profile *profile, const struct contention *contention,
		     struct page *page)
{
	static const struct column_choice by_hitm[] = { { LOCAL_HITM, "local HITM" },
							{ REMOTE_HITM, "remote HITM" },
							{ LOADS, "loads" },
							{ STORES, "stores" } };
	static const struct column_choice by_peers[] = { { LOCAL_PEER, "local peer" },
							 { REMOTE_PEER, "remote peer" },
							 { LOADS, "loads" },
							 { STORES, "stores" } };
	static const struct column_choice by_estimate[] = { { CLOSE_CALLS, "contended" },
							    { LOADS, "reads" },
							    { STORES, "writes" } };
	bool has_peers = contention->totals.of[LOCAL_PEER] + contention->totals.of[REMOTE_PEER] > 0;
	struct printer p = { profile, contention, page, has_peers ? by_peers : by_hitm,
			     ARRAY_LEN(by_hitm) };

	if (contention->is_estimate)
		p = (struct printer){ profile, contention, page, by_estimate,
				      ARRAY_LEN(by_estimate) };
	put_header(&p);
	put_totals(&p);
	if (!contention->lines.len) {
		page_put(page, STYLE_PLAIN, "\nNo cache line is contended.\n");
		return;
	}
	put_ranking(&p);
	vec_each(line, &contention->lines)
		put_line(&p, line);
}
