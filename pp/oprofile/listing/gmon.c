#include "pp/oprofile/listing/gmon.h"

#include "libimage/image.h"
#include "pp/symbolize/open_image.h"

#define MAX_BINS (UINT64_C(1) << 27)

struct gmon {
	const struct op_arrangement *arrangement;
	const struct op_symbol *image; /* any symbol of the chosen image */
	struct excerpt excerpt;
	struct buf *out;
};

static void put_number(struct gmon *g, uint64_t value, unsigned size)
{
	for (unsigned i = 0; i < size; i++)
		buf_byte(g->out,
			 (uint8_t)(value >> 8 * (g->excerpt.is_big_endian ? size - 1 - i : i)));
}

static bool is_of_image(const struct op_symbol *a, const struct op_symbol *b)
{
	return a->image == b->image && a->content == b->content;
}

static struct error *choose_image(struct gmon *g)
{
	const struct op_arrangement *arrangement = g->arrangement;

	/* Prefer an image that the specification names, then a program, then any image. */
	for (int rule = 0; !g->image && rule < 3; rule++) {
		vec_each(symbol, &arrangement->symbols) {
			if (!symbol->is_selected ||
			    (rule == 0 &&
			     !op_spec_names_image(symbol->session->spec,
						  op_text(arrangement, symbol->image))) ||
			    (rule == 1 && symbol->image != symbol->program))
				continue;
			if (g->image && !is_of_image(g->image, symbol))
				return error_remedy(
					error_failed(
						"gprof takes one build of one image, and both %s and %s are selected",
						op_text(arrangement, g->image->image),
						op_text(arrangement, symbol->image)),
					"name one by its path, or narrow the time with since:");
			g->image = symbol;
		}
	}
	return NULL;
}

static bool counts(const struct gmon *g, const struct op_hit *hit, double threshold)
{
	const struct op_symbol *symbol = &g->arrangement->symbols.at[hit->symbol];

	return is_of_image(symbol, g->image) && hit->address != DB_NO_ADDRESS &&
	       op_arrangement_reaches(g->arrangement, symbol->counts, g->arrangement->totals,
				      threshold);
}

static struct error *put_histogram(struct gmon *g, double threshold)
{
	static const char unit[15] = "samples";
	uint64_t low = UINT64_MAX;
	uint64_t high = 0;
	uint64_t width = 8;

	vec_each(hit, &g->arrangement->hits) {
		if (counts(g, hit, threshold)) {
			low = MIN(low, hit->address);
			high = MAX(high, hit->address);
			width = hit->address % 4 ? 2 : width;
		}
	}
	if (low > high || (high - low) / width >= MAX_BINS)
		return error_remedy(
			error_failed(low > high ? "no symbol reaches the threshold"
						: "the sampled addresses lie too far apart"),
			"change --threshold");
	low -= low % width;
	uint64_t bins = (high - low) / width + 1;
	scoped(free_pointer) uint64_t *left = ecalloc(bins, sizeof(*left));

	vec_each(hit, &g->arrangement->hits) {
		if (counts(g, hit, threshold))
			left[(hit->address - low) / width] += hit->samples;
	}
	/* A bin holds only 16 bits, so write more histograms of the range, which gprof adds up. */
	for (bool has_more = true; has_more;) {
		has_more = false;
		buf_byte(g->out, 0);
		put_number(g, g->image->base + low, g->excerpt.word);
		put_number(g, g->image->base + low + bins * width, g->excerpt.word);
		put_number(g, bins, 4);
		put_number(g, 1, 4);
		buf_put(g->out, unit, sizeof(unit));
		buf_byte(g->out, '1');
		for (uint64_t *bin = left; bin < left + bins; bin++) {
			put_number(g, MIN(*bin, UINT16_MAX), 2);
			*bin -= MIN(*bin, UINT16_MAX);
			has_more |= *bin > 0;
		}
	}
	return NULL;
}

static int by_ends(const void *left, const void *right)
{
	const struct op_arc *a = left;
	const struct op_arc *b = right;

	return a->from != b->from ? COMPARE(a->from, b->from) : COMPARE(a->to, b->to);
}

struct error *gmon_write(struct op_arrangement *arrangement, double threshold, struct buf *out)
{
	struct gmon g = { .arrangement = arrangement, .out = out };

	if (arrangement->columns > 1)
		return error_remedy(error_failed("gprof takes one event"),
				    "choose it with event:NAME");
	TRY(choose_image(&g));
	if (!g.image)
		return error_failed("no symbol has samples");
	struct profile *profile = &g.image->session->profile;

	if (!binary_open(g.image->session->symbolizer, profile, g.image->image_number, true)
		     .has_code)
		return error_remedy(
			error_failed("%s cannot be read", op_text(arrangement, g.image->image)),
			"say where it is with --image-path");
	TRY(image_excerpt(&g.image->session->symbolizer->worker, 0, 0, &g.excerpt));
	excerpt_release(&g.excerpt);
	buf_puts(out, "gmon");
	put_number(&g, 1, 4);
	buf_put(out, (char[12]){ 0 }, 12);
	TRY(put_histogram(&g, threshold));
	vec_sort(&arrangement->arcs, by_ends);
	vec_each(arc, &arrangement->arcs) {
		if (!is_of_image(&arrangement->symbols.at[arc->caller], g.image) ||
		    !is_of_image(&arrangement->symbols.at[arc->callee], g.image))
			continue;
		buf_byte(out, 1);
		put_number(&g, g.image->base + arc->from, g.excerpt.word);
		put_number(&g, g.image->base + arc->to, g.excerpt.word);
		put_number(&g, MIN(arc->samples, UINT32_MAX), 4);
	}
	return NULL;
}
