#include "pp/causes/culprit.h"

#include <math.h>

#include "libbase/clock.h"
#include "pp/causes/ownership.h"
#include "pp/profile/clones.h"
#include "pp/profile/frames.h"
#include "pp/profile/language.h"
#include "pp/query/run.h"

#define FEWEST_SAMPLES 50 /* to tell the shares before a change */
#define FEWEST_TO_NAME 3
#define BEYOND_CHANCE 4.0 /* standard deviations */
/* A function stands out if it gained this part of a rise beyond its share. */
#define OUT_OF_PROPORTION 0.2
#define ALIKE 0.6 /* how much two sides' shares must overlap to be the same */
#define HALF 0.5
#define MOST 0.7

enum role {
	ROLE_CHARGED,
	ROLE_CALLEE,
	ROLE_CALLER,
	ROLE_TOTAL, /* with all that it calls */
};

/* What a function is charged for; or the part of that with one callee or one caller. */
struct tally {
	uint32_t function, other; /* numbers in `names` */
	uint32_t role;
	uint32_t zero;
	double rate[SIDES]; /* weight per second */
	uint64_t samples[SIDES];
	/* The heaviest bucket of each side, and the frame in it that is charged. */
	const struct bucket *example[SIDES];
	uint32_t location[SIDES];
	const struct bucket *last; /* that was counted */
};

struct search {
	struct query queries[SIDES];
	struct profile profiles[SIDES];
	struct strpool names;
	SET(struct tally) tallies;
	struct tally all;
};

static void search_release(struct search *s)
{
	for (enum side side = 0; side < SIDES; side++)
		profile_release(&s->profiles[side]);
	strpool_release(&s->names);
	set_release(&s->tallies);
}

static void add_to(struct tally *tally, enum side side, const struct bucket *bucket,
		   uint32_t location, double seconds)
{
	tally->rate[side] += (double)bucket->count.weight / seconds;
	tally->samples[side] += bucket->count.samples;
	if (tally->example[side] && tally->example[side]->count.weight >= bucket->count.weight)
		return;
	tally->example[side] = bucket;
	tally->location[side] = location;
}

static struct tally *tally_of(struct search *s, uint32_t function, uint32_t other, enum role role)
{
	return set_entry(&s->tallies, (&(struct tally){ function, other, .role = role }), rate);
}

static void charge(struct search *s, enum side side, const struct owned_frame *frames,
		   const struct bucket *bucket, double seconds)
{
	const struct profile *profile = &s->profiles[side];
	struct blame blame = blame_of(profile, frames, bucket);
	const struct owned_frame *charged = &frames[blame.charged];
	const uint32_t found[] = { blame.charged, blame.callee, blame.caller };

	add_to(&s->all, side, bucket, 0, seconds);
	for (enum role role = ROLE_CHARGED; role <= ROLE_CALLER; role++)
		add_to(tally_of(s, charged->name, frames[found[role]].name, role), side, bucket,
		       found[role], seconds);
	for (struct call at = { bucket->location, bucket->caller };;
	     at = profile->calls.at[at.caller - 1]) {
		const struct owned_frame *frame = &frames[at.location];
		struct tally *total = frame->owner >= MAX(charged->owner, OWNED_BY_USER)
					      ? tally_of(s, frame->name, 0, ROLE_TOTAL)
					      : NULL;

		if (total && total->last != bucket) /* recursion counts once */
			add_to(total, side, total->last = bucket, at.location, seconds);
		if (!at.caller)
			return;
	}
}

static void tally_side(struct search *s, enum side side, struct services *services,
		       uint32_t service)
{
	const struct profile *profile = &s->profiles[side];
	scoped(free_pointer) uint32_t *owners = services_of_contexts(services, profile);
	scoped(free_pointer) struct owned_frame *frames = frames_with_owners(profile, &s->names);
	double seconds = (double)MAX(profile->coverage.covered, 1) / SECOND;

	vec_each(bucket, &profile->buckets) {
		if (owners[bucket->context] == service)
			charge(s, side, frames, bucket, seconds);
	}
}

static double change_of(const struct tally *tally)
{
	return tally->rate[SIDE_NEW] - tally->rate[SIDE_BASE];
}

static double rank_of(const struct tally *tally, enum culprit_sense sense)
{
	double change = change_of(tally);

	return change > 0 ? GAINS_FIRST * change : sense == CULPRIT_MOVED ? -change : 0;
}

/* Whether a function gained clearly more than its earlier share of the service's rise. */
static bool stands_out(const struct search *s, const struct tally *tally)
{
	const struct tally *all = &s->all;
	double shares[SIDES];
	double variance = 0;

	for (enum side side = 0; side < SIDES; side++) {
		shares[side] = tally->rate[side] / all->rate[side];
		variance += 1 / (4 * (double)all->samples[side]);
	}
	return (shares[SIDE_NEW] - shares[SIDE_BASE]) * all->rate[SIDE_NEW] >
		       OUT_OF_PROPORTION * change_of(all) &&
	       asin(sqrt(MIN(shares[SIDE_NEW], 1))) - asin(sqrt(MIN(shares[SIDE_BASE], 1))) >
		       BEYOND_CHANCE * sqrt(variance);
}

static bool keeps_shares(const struct search *s)
{
	const double *all = s->all.rate;
	double overlap = 0;

	if (s->all.samples[SIDE_BASE] < FEWEST_SAMPLES || all[SIDE_BASE] <= 0 ||
	    change_of(&s->all) <= 0)
		return false;
	vec_each(tally, &s->tallies) {
		if (tally->role != ROLE_CHARGED)
			continue;
		if (stands_out(s, tally))
			return false;
		overlap += MIN(tally->rate[SIDE_BASE] / all[SIDE_BASE],
			       tally->rate[SIDE_NEW] / all[SIDE_NEW]);
	}
	return overlap >= ALIKE;
}

/* Where a rise is spread over many functions, returns the innermost caller that has most of it, and
 * has more than its earlier share. Otherwise returns `first`. */
static const struct tally *common_caller(const struct search *s, const struct tally *first)
{
	const struct tally *found = NULL;
	double half = HALF * change_of(&s->all);

	if (half <= 0 || change_of(first) <= 0 || change_of(first) >= half)
		return first;
	vec_each(tally, &s->tallies) {
		if (tally->role == ROLE_TOTAL && change_of(tally) >= half &&
		    (!found || change_of(tally) < change_of(found)) &&
		    (!s->all.samples[SIDE_BASE] || stands_out(s, tally)))
			found = tally;
	}
	return found ?: first;
}

/* Returns the callee or caller that most of a function's change goes with, or NULL. */
static const struct tally *main_part(const struct search *s, const struct tally *whole,
				     enum role role)
{
	vec_each(part, &s->tallies) {
		if (whole->role == ROLE_CHARGED && part->function == whole->function &&
		    part->role == role && part->other != whole->function &&
		    change_of(part) / change_of(whole) > MOST)
			return part;
	}
	return NULL;
}

static void list_stack(const struct profile *profile, const struct bucket *bucket,
		       struct culprit *out)
{
	scoped(vec_free) VEC(uint32_t) locations = { 0 };

	vec_add(&locations, bucket->location);
	for (uint32_t call = call_shown(profile, bucket->caller, bucket->location); call;
	     call = call_further_out(profile, call))
		vec_add(&locations, profile->calls.at[call - 1].location);
	while (locations.len) {
		uint32_t location = locations.at[--locations.len];

		vec_add(&out->stack, frame_label(profile, location));
		out->user_depth += !db_image_is_kernels(location_image(profile, location));
	}
}

/* A packaged program has lines only if its debug file turns up, but always has instructions. */
static const char *listing_of(const struct db_image *image)
{
	if (image->kind == DB_IMAGE_LANGUAGE || image->flags & DB_IMAGE_HAS_LINES)
		return "";
	return image->kind == DB_IMAGE_ELF ? " --source --assembly" : NULL;
}

static void describe(const struct search *s, const struct tally *found, struct culprit *out)
{
	enum side side = change_of(found) > 0 ? SIDE_NEW : SIDE_BASE;
	const struct profile *profile = &s->profiles[side];
	const struct location *location = &profile->locations.at[found->location[side]];
	const struct tally *callee = main_part(s, found, ROLE_CALLEE);
	const struct tally *caller = main_part(s, found, ROLE_CALLER);
	uint32_t file = language_file(profile, location);

	out->is_total = found->role == ROLE_TOTAL;
	out->image = estrdup(image_path(profile, location->image));
	list_stack(profile, (caller ?: callee ?: found)->example[side], out);
	out->part = change_of(&s->all) > 0 ? MIN(change_of(found) / change_of(&s->all), 1) : 0;
	for (enum side each = 0; each < SIDES; each++)
		out->percent[each] =
			s->all.rate[each] > 0 ? 100 * found->rate[each] / s->all.rate[each] : 0;
	if (!location->name)
		return;
	out->name = estrdup(profile_text(profile, location->name));
	out->listing = listing_of(&profile->tables.images.at[location->image]);
	out->file = file ? estrdup(profile_text(profile, file)) : NULL;
	if (!file)
		name_across_builds(out->name);
	for (size_t i = 0; i < out->stack.len; i++)
		out->depth = text_after(out->stack.at[i], out->name) ? i + 1 : out->depth;
	if (callee && profile->locations.at[callee->location[side]].name)
		out->callee = frame_label(profile, callee->location[side]);
	/* A caller is news only if the function has others. */
	if (caller && caller->rate[!side] < MOST * found->rate[!side])
		out->caller = frame_label(profile, caller->location[side]);
}

struct error *culprit_find(const struct query *query, struct services *services, uint32_t service,
			   const struct sides *sides, enum culprit_sense sense,
			   struct symbolizer *symbolizer, struct culprit *out)
{
	scoped(search_release) struct search s = { 0 };
	const struct tally *first = NULL;
	char *app;

	for (enum side side = 0; side < SIDES; side++) {
		struct query *own = &s.queries[side];

		*own = *query;
		own->needs = (struct needs){ .keys = SERVICE_KEYS | BY_SYMBOL | BY_STACK,
					     .focus = query->needs.focus,
					     .merges_namesakes = true };
		own->max_buckets = 0;
		own->selection.range.since = sides->since[side];
		own->selection.range.until = sides->until[side];
		service_narrow(services, service, &app, &own->selection);
		if (sides->since[side] < sides->until[side])
			TRY(query_run(own, symbolizer, &s.profiles[side]));
		tally_side(&s, side, services, service);
	}
	vec_each(tally, &s.tallies) {
		if (tally->role == ROLE_CHARGED &&
		    rank_of(tally, sense) > (first ? rank_of(first, sense) : 0))
			first = tally;
	}
	out->keeps_shares = keeps_shares(&s);
	first = first && !out->keeps_shares ? common_caller(&s, first) : first;
	if (first && first->samples[change_of(first) > 0] >= FEWEST_TO_NAME)
		describe(&s, first, out);
	return NULL;
}

void culprit_describe(const struct culprit *culprit, struct buf *out)
{
	if (!culprit->name) {
		buf_printf(out, "code without symbols in %s", path_base(culprit->image));
		return;
	}
	buf_puts(out, culprit->name);
	if (culprit->file && *culprit->file)
		buf_printf(out, " (%s)", culprit->file);
	if (culprit->is_total)
		buf_puts(out, " and what it calls");
	if (culprit->caller)
		buf_printf(out, ", called from %s", culprit->caller);
	if (culprit->callee)
		buf_printf(out, ", in its calls to %s", culprit->callee);
}

void culprit_json(const struct culprit *culprit, struct json *json)
{
	const char *const keys[] = { "symbol", "image", "defined_in", "caller", "callee" };
	const char *const texts[] = { culprit->name, culprit->image, culprit->file, culprit->caller,
				      culprit->callee };

	for (size_t i = 0; i < ARRAY_LEN(keys); i++) {
		if (texts[i])
			json_text(json, keys[i], texts[i]);
	}
}

void culprit_release(struct culprit *culprit)
{
	free(culprit->name);
	free(culprit->image);
	free(culprit->file);
	free(culprit->callee);
	free(culprit->caller);
	texts_release(&culprit->stack);
	*culprit = (struct culprit){ 0 };
}
