/* A row for each symbol, with its addresses, its callers and callees, or its change. */
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/oprofile/classes.h"
#include "pp/oprofile/listing/graph.h"

#define DASHES "-------------------------------------------------------------------------------\n"

enum width {
	NARROW = 9,
	DIFF = 10,
	RUNNING_PERCENT = 11,
	RUNNING = 14,
	NAME = 25,
	LINE = 28
};

struct sheet {
	const struct op_arrangement *arrangement;
	const struct op_layout *layout;
	struct buf *out;
	bool shows_image, shows_program;
	int digits; /* the width of an address */
	struct buf cell;
	size_t owed; /* blanks to write if another cell follows */
};

/* One line of the listing. */
struct row {
	const struct op_symbol *symbol; /* NULL in the row of an address, under its symbol */
	uint64_t address;
	struct op_line line;
	const uint64_t *counts, *totals;
	uint64_t *running;
	bool is_nested, is_self;
};

static void end_cell(struct sheet *s, size_t width)
{
	size_t start = s->out->len + s->owed;

	buf_printf(s->out, "%*s", (int)s->owed, "");
	escape_terminal(s->out, buf_text(&s->cell));
	s->owed = s->out->len - start < width ? width - (s->out->len - start) : 1;
	s->cell.len = 0;
}

static void put_cell(struct sheet *s, const char *text, size_t width)
{
	buf_puts(&s->cell, text);
	end_cell(s, width);
}

static void end_line(struct sheet *s)
{
	buf_byte(s->out, '\n');
	s->owed = 0;
}

static void put_titles(struct sheet *s)
{
	if (s->layout->addresses)
		put_cell(s, "vma", NARROW);
	for (size_t i = 0; i < s->arrangement->columns; i++) {
		put_cell(s, "samples", NARROW);
		if (s->layout->accumulated)
			put_cell(s, "cum. samples", RUNNING);
		put_cell(s, "%", NARROW);
		if (s->layout->accumulated)
			put_cell(s, "cum. %", RUNNING_PERCENT);
		if (s->arrangement->choice->is_diff)
			put_cell(s, "diff %", DIFF);
	}
	if (s->arrangement->choice->with_lines)
		put_cell(s, "linenr info", LINE);
	if (s->shows_image)
		put_cell(s, "image name", NAME);
	if (s->shows_program)
		put_cell(s, "app name", NAME);
	put_cell(s, "symbol name", 0);
	end_line(s);
}

static void put_count(struct sheet *s, uint64_t count, size_t width)
{
	buf_printf(&s->cell, "%" PRIu64, count);
	end_cell(s, width);
}

static void put_share(struct sheet *s, uint64_t count, uint64_t total, size_t width)
{
	put_percent(&s->cell, op_percent(count, total), false);
	end_cell(s, width);
}

static void put_column(struct sheet *s, const struct row *row, size_t i)
{
	bool is_diff = s->arrangement->choice->is_diff;
	uint64_t old = is_diff ? row->counts[s->arrangement->columns + i] : 0;
	bool has_gone = old && !row->counts[i];

	put_count(s, has_gone ? old : row->counts[i], NARROW);
	if (s->layout->accumulated)
		put_count(s, row->running[i] += row->counts[i], RUNNING);
	if (has_gone)
		put_cell(s, "---", NARROW);
	else
		put_share(s, row->counts[i], row->totals[i], NARROW);
	if (s->layout->accumulated)
		put_share(s, row->running[i], row->totals[i], RUNNING_PERCENT);
	if (!is_diff)
		return;
	if (has_gone || (!old && row->counts[i]))
		buf_puts(&s->cell, has_gone ? "---" : "+++");
	else
		put_percent(&s->cell, rows_change(s->arrangement, row->symbol, i), true);
	end_cell(s, DIFF);
}

/* With `long_names`, shows the path of the file that was actually read. */
static void put_path(struct sheet *s, const struct op_symbol *symbol, uint32_t path)
{
	const struct op_file *file =
		s->layout->long_names
			? op_session_file(symbol->session, op_text(s->arrangement, path))
			: NULL;

	put_cell(s, file && file->found ? file->found : rows_path(s->arrangement, s->layout, path),
		 NAME);
}

static void put_row(struct sheet *s, struct row row)
{
	s->owed = row.is_nested ? 2 : 0;
	if (s->layout->addresses) {
		buf_printf(&s->cell, "%0*" PRIx64, s->digits, row.address);
		end_cell(s, NARROW);
	}
	for (size_t i = 0; i < s->arrangement->columns; i++)
		put_column(s, &row, i);
	if (s->arrangement->choice->with_lines) {
		if (row.line.file)
			buf_printf(&s->cell, "%s:%u",
				   s->layout->long_names
					   ? op_text(s->arrangement, row.line.file)
					   : path_base(op_text(s->arrangement, row.line.file)),
				   row.line.number);
		put_cell(s, row.line.file ? "" : "(no location information)", LINE);
	}
	if (row.symbol && s->shows_image)
		put_path(s, row.symbol, row.symbol->image);
	if (row.symbol && s->shows_program)
		put_path(s, row.symbol, row.symbol->program);
	if (row.symbol) {
		buf_puts(&s->cell, op_text(s->arrangement, row.symbol->name));
		put_cell(s, row.is_self ? " [self]" : "", 0);
	}
	end_line(s);
}

static struct row row_of(const struct op_symbol *symbol, const uint64_t *counts,
			 const uint64_t *totals, uint64_t *running)
{
	uint64_t address = symbol->raw_name ? symbol->start + symbol->base : 0;

	return (struct row){ symbol, address, symbol->line, counts, totals, running, false, false };
}

static void put_details(struct sheet *s, const struct op_symbol *symbol)
{
	scoped(free_pointer) uint64_t *counts = op_counts_new(s->arrangement);
	scoped(free_pointer) uint64_t *running = op_counts_new(s->arrangement);
	const uint64_t *totals =
		s->layout->global_percent ? s->arrangement->totals : symbol->counts;
	const struct op_hit *hit;

	for (size_t at = 0;
	     (hit = op_arrangement_next_address(s->arrangement, symbol, &at, counts));) {
		uint64_t address = hit->address == DB_NO_ADDRESS ? 0 : hit->address + symbol->base;

		put_row(s, (struct row){ NULL, address, hit->line, counts, totals, running,
					 .is_nested = true });
	}
}

static void put_neighbours(struct sheet *s, const struct op_graph *graph,
			   const struct op_symbol *symbol, bool wants_callees)
{
	scoped(neighbours_release) struct op_neighbours neighbours = { 0 };
	scoped(free_pointer) uint64_t *running = op_counts_new(s->arrangement);

	graph_neighbours(graph, symbol, wants_callees, &neighbours);
	vec_each(neighbour, &neighbours) {
		struct row row = row_of(neighbour->symbol, neighbour->counts,
					s->layout->global_percent ? s->arrangement->totals
								  : neighbours.totals,
					running);

		row.is_nested = true;
		row.is_self = neighbour->is_self;
		put_row(s, row);
	}
}

static void make_room_for(struct sheet *s, const struct op_symbol *symbol)
{
	uint64_t last = s->layout->details && symbol->hits
				? symbol->hits[symbol->hit_count - 1].address
				: DB_NO_ADDRESS;
	uint64_t highest = last != DB_NO_ADDRESS ? last : symbol->start;

	s->shows_image |= symbol->image != symbol->program;
	s->digits = highest + symbol->base > UINT32_MAX ? 16 : s->digits;
}

static void choose_columns(struct sheet *s, const struct op_rows *rows,
			   const struct op_graph *graph)
{
	vec_each(symbol, &s->arrangement->symbols)
		s->shows_program |= symbol->program != s->arrangement->symbols.at->program;
	vec_each(row, rows) {
		make_room_for(s, *row);
		for (int callees = 0; s->arrangement->choice->with_arcs && callees < 2; callees++) {
			scoped(neighbours_release) struct op_neighbours neighbours = { 0 };

			graph_neighbours(graph, *row, callees, &neighbours);
			vec_each(neighbour, &neighbours)
				make_room_for(s, neighbour->symbol);
		}
	}
}

void layout_symbols(const struct op_arrangement *arrangement, const struct op_layout *layout,
		    struct buf *out)
{
	struct sheet s = { .arrangement = arrangement, .layout = layout, .out = out, .digits = 8 };
	scoped(vec_free) struct op_rows rows = { 0 };
	scoped(graph_release) struct op_graph graph = graph_of(arrangement, layout);
	scoped(free_pointer) uint64_t *running = op_counts_new(arrangement);
	bool is_graph = arrangement->choice->with_arcs;

	rows_choose(arrangement, layout, &rows);
	choose_columns(&s, &rows, &graph);
	if (!layout->no_header) {
		classes_put_preamble(arrangement, "", out);
		put_titles(&s);
	}
	buf_puts(out, is_graph ? DASHES : "");
	vec_each(row, &rows) {
		if (is_graph)
			put_neighbours(&s, &graph, *row, false);
		put_row(&s, row_of(*row, (*row)->counts, arrangement->totals, running));
		if (layout->details)
			put_details(&s, *row);
		if (is_graph)
			put_neighbours(&s, &graph, *row, true);
		buf_puts(out, is_graph ? DASHES : "");
	}
	buf_release(&s.cell);
}
