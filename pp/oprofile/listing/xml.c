/* opreport's XML output, in schema version 3.1. */
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "libimage/image.h"
#include "pp/oprofile/classes.h"
#include "pp/oprofile/listing/graph.h"
#include "pp/symbolize/open_image.h"

struct document {
	struct op_arrangement *arrangement;
	const struct op_layout *layout;
	struct buf *out;
	struct op_graph graph;
	struct op_rows rows;	 /* by program, then image, then in the layout's order */
	struct op_rows referred; /* the symbols that have been referred to, in order of id */
	uint32_t *ids;		 /* the id of each symbol, plus one */
	uint32_t *events;	 /* the event id of each column */
	size_t event_count;
	bool has_cpus;
	int64_t tgid, tid; /* the process and thread whose counts are written; OP_ALL for any */
};

static void put_attribute(struct document *d, const char *lead, const char *name, const char *value)
{
	buf_printf(d->out, "%s%s=\"", lead, name);
	escape_xml(d->out, value);
	buf_byte(d->out, '"');
}

static void open_named(struct document *d, const char *element, uint32_t name)
{
	buf_printf(d->out, "<%s", element);
	put_attribute(d, "  ", "name", op_text(d->arrangement, name));
	buf_puts(d->out, ">\n");
}

static bool is_in_scope(const struct document *d, size_t column)
{
	const struct op_class *class = &d->arrangement->classes.at[column];

	return (d->tgid == OP_ALL || class->tgid == d->tgid) &&
	       (d->tid == OP_ALL || class->tid == d->tid);
}

static bool has_any(const struct document *d, const uint64_t *counts)
{
	for (size_t i = 0; i < d->arrangement->columns; i++) {
		if (counts[i] && is_in_scope(d, i))
			return true;
	}
	return false;
}

static void put_class_name(struct document *d, size_t column)
{
	if (d->has_cpus)
		buf_printf(d->out, "c%" PRId64 "%s", d->arrangement->classes.at[column].cpu,
			   d->event_count > 1 ? ":" : "");
	if (d->event_count > 1)
		buf_printf(d->out, "e%u", d->events[column]);
}

static void put_counts(struct document *d, const uint64_t *counts)
{
	bool has_classes = d->has_cpus || d->event_count > 1;

	for (size_t i = 0; i < d->arrangement->columns; i++) {
		if (!counts[i] || !is_in_scope(d, i))
			continue;
		buf_puts(d->out, has_classes ? "<count  class=\"" : "<count");
		put_class_name(d, i);
		buf_printf(d->out, "%s>\n%" PRIu64 "</count>\n", has_classes ? "\"" : "",
			   counts[i]);
	}
}

static uint32_t id_of(struct document *d, const struct op_symbol *symbol)
{
	uint32_t *id = &d->ids[symbol - d->arrangement->symbols.at];

	if (!*id) {
		vec_add(&d->referred, symbol);
		*id = (uint32_t)d->referred.len;
	}
	return *id - 1;
}

static void put_neighbours(struct document *d, const struct op_symbol *symbol, bool wants_callees)
{
	scoped(neighbours_release) struct op_neighbours neighbours = { 0 };

	graph_neighbours(&d->graph, symbol, wants_callees, &neighbours);
	buf_puts(d->out, wants_callees ? "<callees>\n" : "<callers>\n");
	vec_each(neighbour, &neighbours) {
		const struct op_symbol *other = neighbour->symbol;
		bool is_wrapped =
			symbol->image != symbol->program || other->image != symbol->program;

		if (!neighbour->is_self && !has_any(d, neighbour->counts))
			continue;
		if (is_wrapped)
			open_named(d, "module", other->image);
		buf_printf(d->out, "<symbol  idref=\"%u\"%s>\n", id_of(d, other),
			   neighbour->is_self ? " self=\"true\"" : "");
		put_counts(d, neighbour->counts);
		buf_puts(d->out, is_wrapped ? "</symbol>\n</module>\n" : "</symbol>\n");
	}
	buf_puts(d->out, wants_callees ? "</callees>\n" : "</callers>\n");
}

static size_t count_addresses(const struct op_symbol *symbol)
{
	size_t addresses = 0;

	for (size_t i = 0; i < symbol->hit_count; i++)
		addresses += !i || symbol->hits[i].address != symbol->hits[i - 1].address;
	return addresses;
}

static void put_symbol(struct document *d, const struct op_symbol *symbol)
{
	buf_printf(d->out, "<symbol  idref=\"%u\"", id_of(d, symbol));
	if (d->layout->details && symbol->hits)
		buf_printf(d->out, " detaillo=\"0\" detailhi=\"%zu\"", count_addresses(symbol) - 1);
	buf_puts(d->out, ">\n");
	if (d->arrangement->choice->with_arcs) {
		put_neighbours(d, symbol, false);
		put_neighbours(d, symbol, true);
	}
	put_counts(d, symbol->counts);
	buf_puts(d->out, "</symbol>\n");
}

/* Returns the end of the rows that share the program of row `first`, and with `of_image`, its
 * image. */
static size_t end_of(const struct document *d, size_t first, bool of_image)
{
	const struct op_symbol **rows = d->rows.at;
	size_t end = first;

	while (end < d->rows.len && rows[end]->program == rows[first]->program &&
	       (!of_image || rows[end]->image == rows[first]->image))
		end++;
	return end;
}

/* Returns the counts of the rows in [first, end), summed by class. The caller frees them. */
static uint64_t *sum_of(const struct document *d, size_t first, size_t end)
{
	uint64_t *sum = op_counts_new(d->arrangement);

	while (first < end)
		op_counts_add(d->arrangement, sum, d->rows.at[first++]->counts);
	return sum;
}

static void put_images(struct document *d, size_t first)
{
	for (size_t end = end_of(d, first, false), next; first < end; first = next) {
		const struct op_symbol *symbol = d->rows.at[first];
		scoped(free_pointer) uint64_t *sum =
			sum_of(d, first, next = end_of(d, first, true));
		bool is_module = d->tgid != OP_ALL || symbol->image != symbol->program;

		if (d->tgid != OP_ALL && !has_any(d, sum))
			continue;
		if (is_module)
			open_named(d, "module", symbol->image);
		put_counts(d, sum);
		for (size_t i = first; i < next; i++) {
			if (d->tgid == OP_ALL || has_any(d, d->rows.at[i]->counts))
				put_symbol(d, d->rows.at[i]);
		}
		buf_puts(d->out, is_module ? "</module>\n" : "");
	}
}

/* Whether the column is the first of its process, or of its thread. */
static bool is_first_of(const struct document *d, size_t column, bool of_thread)
{
	const struct op_class *classes = d->arrangement->classes.at;
	size_t earlier = 0;

	while (classes[earlier].tgid != classes[column].tgid ||
	       (of_thread && classes[earlier].tid != classes[column].tid))
		earlier++;
	return earlier == column;
}

static void put_process(struct document *d, size_t first)
{
	scoped(free_pointer) uint64_t *sum = sum_of(d, first, end_of(d, first, false));

	if (!has_any(d, sum))
		return;
	buf_printf(d->out, "<process  pid=\"%" PRId64 "\"", d->tgid);
	put_attribute(d, " ", "name", op_text(d->arrangement, d->rows.at[first]->program));
	buf_puts(d->out, ">\n");
	put_counts(d, sum);
	for (size_t i = 0; i < d->arrangement->columns; i++) {
		d->tid = d->arrangement->classes.at[i].tid;
		if (d->arrangement->classes.at[i].tgid != d->tgid || !is_first_of(d, i, true) ||
		    !has_any(d, sum))
			continue;
		buf_printf(d->out, "<thread  tid=\"%" PRId64 "\">\n",
			   d->tid == OP_ALL ? d->tgid : d->tid);
		put_counts(d, sum);
		put_images(d, first);
		buf_puts(d->out, "</thread>\n");
	}
	d->tid = OP_ALL;
	buf_puts(d->out, "</process>\n");
}

static void put_programs(struct document *d)
{
	bool has_processes = true;

	for (size_t i = 0; i < d->arrangement->columns; i++)
		has_processes &= d->arrangement->classes.at[i].tgid != OP_ALL;
	for (size_t i = 0; has_processes && i < d->arrangement->columns; i++) {
		d->tgid = d->arrangement->classes.at[i].tgid;
		for (size_t first = 0; is_first_of(d, i, false) && first < d->rows.len;
		     first = end_of(d, first, false))
			put_process(d, first);
	}
	d->tgid = OP_ALL;
	for (size_t first = 0; !has_processes && first < d->rows.len;
	     first = end_of(d, first, false)) {
		open_named(d, "binary", d->rows.at[first]->program);
		put_images(d, first);
		buf_puts(d->out, "</binary>\n");
	}
}

static void put_setup(struct document *d)
{
	const struct op_class *classes = d->arrangement->classes.at;

	buf_puts(d->out, "<setup>\n");
	for (size_t i = 0; i < d->arrangement->columns; i++) {
		size_t first = 0;

		d->has_cpus |= classes[i].cpu != classes->cpu;
		while (!classes_share_event(&classes[first], &classes[i]))
			first++;
		d->events[i] = first < i ? d->events[first] : (uint32_t)d->event_count++;
		if (first < i)
			continue;
		buf_printf(d->out, "<eventsetup  id=\"%u\"", d->events[i]);
		put_attribute(d, " ", "eventname", op_text(d->arrangement, classes[i].event));
		buf_printf(d->out, " unitmask=\"%" PRId64 "\" setupcount=\"%" PRId64 "\"/>\n",
			   MAX(classes[i].mask, 0), classes[i].count);
	}
	buf_puts(d->out, "</setup>\n\n");
}

static void put_classes(struct document *d)
{
	const struct op_class *classes = d->arrangement->classes.at;

	if (!d->has_cpus && d->event_count < 2)
		return;
	buf_puts(d->out, "<classes>\n");
	for (size_t i = 0; i < d->arrangement->columns; i++) {
		size_t first = 0;

		while (classes[first].cpu != classes[i].cpu || d->events[first] != d->events[i])
			first++;
		if (first < i)
			continue;
		buf_puts(d->out, "<class  name=\"");
		put_class_name(d, i);
		buf_byte(d->out, '"');
		if (d->has_cpus)
			buf_printf(d->out, " cpu=\"%" PRId64 "\"", classes[i].cpu);
		if (d->event_count > 1)
			buf_printf(d->out, " event=\"%u\"", d->events[i]);
		buf_puts(d->out, "/>\n");
	}
	buf_puts(d->out, "</classes>\n");
}

static void put_head(struct document *d)
{
	const struct op_session *session = d->arrangement->sessions.at[0];

	buf_puts(d->out, "<?xml version=\"1.0\" ?>\n<profile  schemaversion=\"3.1\"");
	put_attribute(d, " ", "cputype", session->machine.family);
	put_attribute(d, "\n ", "processor", session->machine.processor);
	buf_printf(d->out, "\n mhz=\"%g\"", session->machine.mhz);
	put_attribute(d, "\n ", "title", d->layout->title);
	buf_puts(d->out, ">\n<options ");
	if (*d->layout->specification)
		put_attribute(d, " ", "session", d->layout->specification);
	buf_printf(d->out, "%s%s%s/>\n",
		   d->arrangement->choice->with_lines ? " debuginfo=\"true\"" : "",
		   d->layout->details ? " details=\"true\"" : "",
		   session->spec->excludes_dependent ? " excludedependent=\"true\"" : "");
	put_setup(d);
	put_classes(d);
}

static void put_line(struct document *d, struct op_line line)
{
	if (!line.file)
		return;
	put_attribute(d, " ", "file", op_text(d->arrangement, line.file));
	buf_printf(d->out, " line=\"%u\"", line.number);
}

static void put_symbol_table(struct document *d)
{
	buf_puts(d->out, "<symboltable>\n");
	for (size_t id = 0; id < d->referred.len; id++) {
		const struct op_symbol *symbol = d->referred.at[id];

		buf_printf(d->out, "<symboldata  id=\"%zu\"", id);
		put_attribute(d, "  ", "name", op_text(d->arrangement, symbol->name));
		put_line(d, symbol->line);
		buf_printf(d->out, "  startingaddr=\"%08" PRIx64 "\"/>\n",
			   symbol->raw_name ? symbol->start + symbol->base : 0);
	}
	buf_puts(d->out, "</symboltable>\n");
}

static void put_details(struct document *d)
{
	scoped(free_pointer) uint64_t *counts = op_counts_new(d->arrangement);

	buf_puts(d->out, "<detailtable>\n");
	for (size_t id = 0; id < d->referred.len; id++) {
		const struct op_symbol *symbol = d->referred.at[id];
		const struct op_hit *hit;
		size_t number = 0;

		buf_printf(d->out, "<symboldetails  id=\"%zu\">\n", id);
		for (size_t at = 0;
		     (hit = op_arrangement_next_address(d->arrangement, symbol, &at, counts));) {
			buf_printf(d->out, "<detaildata  id=\"%zu\" vmaoffset=\"%" PRIx64 "\"",
				   number++,
				   hit->address == DB_NO_ADDRESS ? 0
								 : hit->address - symbol->start);
			put_line(d, hit->line);
			buf_puts(d->out, ">\n");
			put_counts(d, counts);
			buf_puts(d->out, "</detaildata>\n");
		}
		buf_puts(d->out, "</symboldetails>\n");
	}
	buf_puts(d->out, "</detailtable>\n");
}

static void put_bytes(struct document *d)
{
	scoped(excerpt_release) struct excerpt excerpt = { 0 };
	const struct op_symbol *opened = NULL;
	bool has_code = false;

	buf_puts(d->out, "<bytestable>\n");
	for (size_t id = 0; id < d->referred.len; id++) {
		const struct op_symbol *symbol = d->referred.at[id];
		struct profile *profile = &symbol->session->profile;

		if (!symbol->raw_name)
			continue;
		if (!opened || opened->session != symbol->session ||
		    opened->image_number != symbol->image_number)
			has_code = binary_open(symbol->session->symbolizer, profile,
					       symbol->image_number, true)
					   .has_code;
		opened = symbol;
		if (!has_code || failed(image_excerpt(&symbol->session->symbolizer->worker,
						      symbol->start, symbol->size, &excerpt)))
			continue;
		buf_printf(d->out, "<bytes  id=\"%zu\">", id);
		for (size_t i = 0; i < excerpt.bytes.len; i++)
			buf_printf(d->out, "%02X", excerpt.bytes.data[i]);
		buf_puts(d->out, "</bytes>\n");
	}
	buf_puts(d->out, "</bytestable>\n");
}

/* During this sort, `ids` holds each symbol's position in the layout's order. */
static int by_program_and_image(const void *left, const void *right, void *context)
{
	const struct document *d = context;
	const struct op_symbol *a = *(const struct op_symbol *const *)left;
	const struct op_symbol *b = *(const struct op_symbol *const *)right;
	int order =
		strcmp(op_text(d->arrangement, a->program), op_text(d->arrangement, b->program));

	order = order ? order : COMPARE(a->image != a->program, b->image != b->program);
	order = order ? order
		      : strcmp(op_text(d->arrangement, a->image),
			       op_text(d->arrangement, b->image));
	return order ? order
		     : COMPARE(d->ids[a - d->arrangement->symbols.at],
			       d->ids[b - d->arrangement->symbols.at]);
}

void layout_xml(struct op_arrangement *arrangement, const struct op_layout *layout, struct buf *out)
{
	scoped(free_pointer) uint32_t *ids = ecalloc(arrangement->symbols.len, sizeof(*ids));
	scoped(free_pointer) uint32_t *events = ecalloc(arrangement->columns, sizeof(*events));
	struct document d = { .arrangement = arrangement,
			      .layout = layout,
			      .out = out,
			      .graph = graph_of(arrangement, layout),
			      .ids = ids,
			      .events = events,
			      .tgid = OP_ALL,
			      .tid = OP_ALL };

	rows_choose(arrangement, layout, &d.rows);
	for (uint32_t i = 0; i < d.rows.len; i++)
		ids[d.rows.at[i] - arrangement->symbols.at] = i;
	if (d.rows.len)
		qsort_r(d.rows.at, d.rows.len, sizeof(*d.rows.at), by_program_and_image, &d);
	memset(ids, 0, arrangement->symbols.len * sizeof(*ids));
	put_head(&d);
	put_programs(&d);
	put_symbol_table(&d);
	if (layout->details) {
		put_details(&d);
		put_bytes(&d);
	}
	buf_puts(out, "</profile>\n");
	vec_release(&d.rows);
	vec_release(&d.referred);
	graph_release(&d.graph);
}
