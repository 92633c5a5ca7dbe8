#include "pp/calls/flame.h"

#include "libbase/sort.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "libdb/merge/row_filter.h"
#include "pp/format/header.h"

#define WIDTH 1200.0
#define MARGIN 10.0
#define ROW 17.0
#define LETTER 7.3 /* the width of one letter, at the font's size */
#define NARROWEST 0.1
#define MAX_BOXES 20000 /* makes an SVG file of about 5 MB */

/* A click on a frame zooms in on it. A click on the bottom frame zooms out again. */
static const char script[] =
	"const frames = [...document.querySelectorAll('g')].map(g => ({ g, box: g.children[1],\n"
	"  label: g.children[2], x: +g.dataset.x, w: +g.dataset.w, y: +g.children[1].getAttribute('y'),\n"
	"  name: g.children[0].textContent.replace(/ \\([^(]*$/, '') }));\n"
	"for (const top of frames) top.g.onclick = () => {\n"
	"  for (const f of frames) {\n"
	"    const left = Math.max(f.x, top.x), right = Math.min(f.x + f.w, top.x + top.w);\n"
	"    const x = 10 + (left - top.x) / top.w * 1180, w = (right - left) / top.w * 1180;\n"
	"    const fit = Math.floor((w - 6) / 7.3);\n"
	"    f.g.style.display = w > 0.01 ? '' : 'none';\n"
	"    f.g.style.opacity = f.y > top.y ? 0.5 : 1;\n"
	"    f.box.setAttribute('x', x);\n"
	"    f.box.setAttribute('width', Math.max(w, 0));\n"
	"    f.label.setAttribute('x', x + 3);\n"
	"    f.label.textContent = f.name.length <= fit ? f.name : fit < 3 ? '' : f.name.slice(0, fit - 2) + '..';\n"
	"  }\n"
	"};\n";

struct box {
	const char *name;
	size_t len;
	size_t depth;
	uint64_t start; /* the weight to its left */
	struct count count;
	bool is_kernels;
};

struct graph {
	struct count all;
	VEC(struct box) open, drawn;
	size_t deepest;
};

static void close_from(struct graph *graph, size_t depth)
{
	while (graph->open.len > depth) {
		const struct box *box = &graph->open.at[--graph->open.len];

		if (count_percent(box->count, graph->all) / 100 * WIDTH < NARROWEST)
			continue;
		vec_add(&graph->drawn, *box);
	}
}

/* Among boxes of equal width, callers come before their callees. */
static int widest_first(const void *left, const void *right)
{
	const struct box *a = left;
	const struct box *b = right;

	return COMPARE(b->count.weight, a->count.weight) ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->start, b->start);
}

/* Keeps the widest MAX_BOXES boxes. Returns how many it left out. */
static size_t trim(struct graph *graph)
{
	size_t excess = graph->drawn.len - MIN(graph->drawn.len, MAX_BOXES);

	if (excess)
		vec_sort(&graph->drawn, widest_first);
	graph->drawn.len -= excess;
	vec_each(box, &graph->drawn)
		graph->deepest = MAX(graph->deepest, box->depth);
	return excess;
}

static void add_line(struct graph *graph, const struct folded_line *line)
{
	size_t depth = 1;

	for (const char *name = line->text; *name; depth++) {
		size_t len = strcspn(name, ";");
		const struct box *box = depth < graph->open.len ? &graph->open.at[depth] : NULL;

		if (!box || box->len != len || memcmp(box->name, name, len) != 0) {
			close_from(graph, depth);
			vec_add(&graph->open,
				{ name, len, depth, graph->open.at->count.weight,
				  .is_kernels = (size_t)(name - line->text) >= line->kernel_from });
		}
		name += len + (name[len] == ';');
	}
	close_from(graph, depth);
	vec_each(box, &graph->open)
		count_add(&box->count, line->count);
}

/* The hues are distinct even with red-green colour blindness. A name always gets the same shade. */
static void put_fill(const struct box *box, const char *name, struct buf *out)
{
	unsigned shade = 0;

	for (const char *at = name; *at; at++)
		shade = shade * 31 + (unsigned char)*at;
	if (box->depth < 2 || streq(name, TRUNCATED) || streq(name, DB_PRUNED))
		buf_puts(out, "#ccc");
	else if (box->is_kernels)
		buf_printf(out, "rgb(%u,%u,240)", 130 + shade % 40, 180 + shade / 40 % 30);
	else
		buf_printf(out, "rgb(250,%u,%u)", 150 + shade % 70, 70 + shade / 70 % 50);
}

static void put_label(const char *name, double width, struct buf *out)
{
	size_t fit = (size_t)MAX((width - 6) / LETTER, 0);
	size_t len = strlen(name) <= fit ? fit : fit < 3 ? 0 : fit - 2;

	while (len && len < fit && (name[len] & 0xc0) == 0x80) /* within a character */
		len--;
	scoped(free_pointer) char *shown = estrndup(name, len);

	escape_xml(out, shown);
	buf_puts(out, len && len < fit ? ".." : "");
}

static void put_box(const struct graph *graph, const struct box *box, double bottom,
		    struct buf *out)
{
	scoped(free_pointer) char *name = estrndup(box->name, box->len);
	double percent = count_percent(box->count, graph->all);
	double start = (double)box->start / (double)graph->all.weight;
	double x = MARGIN + start * (WIDTH - 2 * MARGIN);
	double width = percent / 100 * (WIDTH - 2 * MARGIN);
	double y = bottom - (double)(box->depth + 1) * ROW;

	buf_printf(out, "<g data-x=\"%.7f\" data-w=\"%.7f\"><title>", start, percent / 100);
	escape_xml(out, name);
	buf_printf(out, " (%s sample%s, %.2f%%)</title>", show_count(box->count.samples).text,
		   plural(box->count.samples), percent);
	buf_printf(out, "<rect x=\"%.2f\" y=\"%.0f\" width=\"%.2f\" height=\"%.0f\" fill=\"", x, y,
		   width, ROW - 1);
	put_fill(box, name, out);
	buf_printf(out, "\"/><text x=\"%.2f\" y=\"%.0f\">", x + 3, y + ROW - 5);
	put_label(name, width, out);
	buf_puts(out, "</text></g>\n");
}

/* Returns the heading's height. */
static double put_heading(const struct profile *profile, size_t left_out, struct buf *out)
{
	scoped(page_release) struct page page = { 0 };
	double y = MARGIN;

	header_text(profile, &page);
	buf_puts(&page.text, "Callers are below their callees; the kernel is blue. Click to zoom.");
	if (left_out)
		buf_printf(&page.text,
			   "\nThe %s narrowest frames are left out; select less to see them.",
			   show_count(left_out).text);
	for (char *rest = buf_text(&page.text), *line; (line = strsep(&rest, "\n"));) {
		buf_printf(out, "<text x=\"%.0f\" y=\"%.0f\">", MARGIN, y += ROW);
		escape_xml(out, line);
		buf_puts(out, "</text>\n");
	}
	return y + ROW;
}

void flame_write(const struct profile *profile, struct folded *folded, struct buf *out)
{
	scoped(buf_release) struct buf heading = { 0 };
	struct graph graph = { .all = folded->all };

	vec_add(&graph.open, { .name = "all", .len = 3 });
	vec_each(line, &folded->lines)
		add_line(&graph, line);
	close_from(&graph, 0);
	double top = put_heading(profile, trim(&graph), &heading);
	double bottom = top + (double)(graph.deepest + 1) * ROW;

	buf_printf(out,
		   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
		   "font-family=\"monospace\" font-size=\"12\">\n"
		   "<style>g { cursor: pointer } g:hover rect { stroke: black }</style>\n"
		   "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n%s",
		   WIDTH, bottom + MARGIN, buf_text(&heading));
	vec_each(box, &graph.drawn)
		put_box(&graph, box, bottom, out);
	buf_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", script);
	vec_release(&graph.open);
	vec_release(&graph.drawn);
}
