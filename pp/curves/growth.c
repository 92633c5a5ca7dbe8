#include "pp/curves/growth.h"

#include <math.h>

#define SMOOTHING 2 /* points on each side of a running median */
#define STRAIGHT \
	0.15 /* how far a straight piece may stray from its line, as a part of its growth */
#define LEAST_PART 0.2
#define SHORTEST 8	  /* points of growth that goes on */
#define SHORTEST_ENDED 18 /* and of growth that has ended */
#define WARM_UP 4	  /* times the least growth, which any service may need to fill its heap */
#define LONGEST_JOB 180
#define NEAR 4
#define SIMILAR_SLOPE 4
#define DEEPEST 48 /* beyond this, pieces are halved, which bounds the work */
#define TOOTH 16   /* points among which a collector's heap has its low point */

struct search {
	const double *values;
	size_t count;
	double least;
	struct episodes pieces; /* that rise; `to` is their last point */
};

static double slope(const struct episode *piece)
{
	return (piece->during - piece->before) / (double)(piece->to - piece->from);
}

static void add_piece(struct search *s, size_t from, size_t to)
{
	struct episode piece = { from, to, s->values[from], .during = s->values[to] };
	struct episode *last = s->pieces.len ? &s->pieces.at[s->pieces.len - 1] : NULL;

	if (to - from < NEAR - 1 || piece.during <= piece.before)
		return;
	if (!last || last->to != from || slope(last) > SIMILAR_SLOPE * slope(&piece) ||
	    slope(&piece) > SIMILAR_SLOPE * slope(last)) {
		vec_add(&s->pieces, piece);
		return;
	}
	last->to = to;
	last->during = piece.during;
}

/* Cuts the curve where it strays furthest from a line, until each piece is straight. */
static void cut_straight(struct search *s, size_t from, size_t to, unsigned depth)
{
	double growth = s->values[to] - s->values[from];
	double furthest = 0;
	size_t cut = from;

	for (size_t i = from + 1; i < to; i++) {
		double off = fabs(s->values[i] - s->values[from] -
				  growth * (double)(i - from) / (double)(to - from));

		cut = off > furthest ? i : cut;
		furthest = MAX(furthest, off);
	}
	if (furthest <= MAX(STRAIGHT * fabs(growth), s->least / 8)) {
		add_piece(s, from, to);
		return;
	}
	cut = depth < DEEPEST ? cut : from + (to - from) / 2;
	cut_straight(s, from, cut, depth + 1);
	cut_straight(s, cut, to, depth + 1);
}

/* Whether the memory at a point, or soon after, is below `level`. */
static bool falls_below(const struct search *s, size_t at, double level)
{
	for (size_t i = at; i < MIN(at + NEAR, s->count); i++) {
		if (s->values[i] <= level)
			return true;
	}
	return false;
}

/* Whether the service was started, or restarted, shortly before a piece. */
static bool follows_start(const struct search *s, const struct episode *piece)
{
	size_t reach = MAX(NEAR, (piece->to - piece->from) / 2);

	for (size_t i = piece->from - MIN(piece->from, reach); i <= piece->from; i++) {
		if (!i || s->values[i] <= piece->before / 4 ||
		    s->values[i] < 0.7 * s->values[i - 1])
			return true;
	}
	return false;
}

/* Whether a piece is among the first that is known of the service. */
static bool is_first_life(const struct search *s, const struct episode *piece)
{
	size_t earlier = 0;

	for (size_t i = 0; i < piece->from; i++)
		earlier += s->values[i] > 0;
	return earlier < NEAR;
}

static bool counts(const struct search *s, const struct episode *piece)
{
	size_t length = piece->to - piece->from;

	if (is_first_life(s, piece) && piece->during - piece->before < WARM_UP * s->least)
		return false;
	if (piece->goes_on)
		return length >= SHORTEST;
	if (length < SHORTEST_ENDED)
		return false;
	if (falls_below(s, piece->to, 0))
		return length >= LONGEST_JOB || !follows_start(s, piece);
	if (falls_below(s, piece->to, (piece->before + piece->during) / 2))
		return true;
	/* It has levelled off, as when a heap or a cache is full. */
	return piece->during - piece->before >= WARM_UP * s->least &&
	       (!follows_start(s, piece) || s->count - piece->to < length / 2);
}

static bool is_known(const struct episodes *known, const struct episode *piece)
{
	size_t shared = 0;

	vec_each(other, known) {
		if (other->from < piece->to && piece->from < other->to)
			shared += MIN(other->to, piece->to) - MAX(other->from, piece->from);
	}
	return 2 * shared > piece->to - piece->from;
}

/* Each of the values stands for `points` points of the curve. */
static void search(const struct curve *curve, const struct curve *kills, struct search *s,
		   size_t points, struct episodes *out)
{
	if (s->count > NEAR)
		cut_straight(s, 0, s->count - 1, 0);
	vec_each(piece, &s->pieces) {
		double growth = piece->during - piece->before;

		if (growth < MAX(s->least, LEAST_PART * piece->before))
			continue;
		for (size_t i = piece->from, third = i + (piece->to - i) / 3; i < third; i++)
			piece->from =
				s->values[i] <= piece->before + growth / 100 ? i : piece->from;
		piece->goes_on = piece->to + MAX(NEAR, (piece->to - piece->from) / 10) >= s->count;
		struct episode found = *piece;

		found.from *= points;
		found.to = MIN((found.to + 1) * points, curve->count);
		bool is_fatal = kills && curve_mean(kills, found.to - 1,
						    MIN(found.to + NEAR, kills->count)) > 0;

		found.goes_on &= !is_fatal &&
				 !falls_below(s, piece->to, (piece->before + piece->during) / 2);
		if ((is_fatal || counts(s, piece)) && !is_known(out, &found))
			vec_add(out, found);
	}
	vec_release(&s->pieces);
}

void growth_find(const struct curve *curve, const struct curve *kills, double least,
		 struct episodes *out)
{
	scoped(free_pointer) double *values = ecalloc(curve->count, sizeof(double));
	struct search s = { values, curve->count, .least = least };
	double near[TOOTH];

	for (size_t i = 0; i < curve->count; i++) {
		size_t reach = MIN(SMOOTHING, MIN(i, curve->count - 1 - i));

		memcpy(near, curve->values + i - reach, (2 * reach + 1) * sizeof(double));
		values[i] = quantile(near, 2 * reach + 1, 0.5);
	}
	search(curve, kills, &s, 1, out);
	/* Under a garbage collector, only the low points grow steadily. */
	s.count /= TOOTH;
	for (size_t i = 0; i < s.count; i++) {
		memcpy(near, curve->values + i * TOOTH, sizeof(near));
		values[i] = quantile(near, TOOTH, 0);
	}
	search(curve, kills, &s, TOOTH, out);
}
