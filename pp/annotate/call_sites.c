#include "pp/annotate/call_sites.h"

#include "libbase/sort.h"
#include "pp/profile/inlining.h"

static bool is_of(const struct profile *profile, const struct bucket *bucket, uint32_t event)
{
	return bucket_context(profile, bucket)->event == event;
}

bool *call_sites_find(const struct profile *profile, uint32_t event)
{
	scoped(free_pointer) bool *walked = ecalloc(profile->calls.len + 1, sizeof(bool));
	bool *is_call = ecalloc(profile->locations.len, sizeof(bool));

	vec_each(bucket, &profile->called) {
		for (uint32_t at = is_of(profile, bucket, event) ? bucket->caller : 0;
		     at && !walked[at]; at = profile->calls.at[at - 1].caller)
			walked[at] = is_call[profile->calls.at[at - 1].location] = true;
	}
	/* Without a symbol, it is not known where the call's instruction starts. */
	for (size_t i = 0; i < profile->locations.len; i++)
		is_call[i] &= profile->locations.at[i].selected && profile->locations.at[i].name;
	return is_call;
}

struct site {
	struct spot *spot;
	uint32_t line;		   /* a position in the set of line_counts */
	const struct bucket *last; /* the last bucket that was counted here */
};

struct line_counts {
	const struct function *function;
	uint32_t file, number;
	const struct bucket *last;
};

static struct spot *spot_at(const struct function *function, uint64_t address)
{
	size_t low = FIRST_WHERE(i, function->spots.len, function->spots.at[i].address > address);

	return low ? &function->spots.at[low - 1] : NULL;
}

/* A stack counts once at a call that it passes repeatedly, and once on a line with several
 * calls. */
static void count_event(struct listing *listing, uint32_t event)
{
	const struct profile *profile = listing->profile;
	scoped(free_pointer) struct site *sites = ecalloc(profile->locations.len, sizeof(*sites));
	SET(struct line_counts) lines = { 0 };

	vec_each(function, &listing->functions) {
		for (size_t i = 0; function->event == event && i < function->calls.len; i++) {
			uint32_t location = function->calls.at[i];
			struct spot *spot =
				spot_at(function, profile->locations.at[location].address);
			const struct line *line = spot ? outermost_line(profile, spot->line) : NULL;
			struct line_counts key = { function, line ? line->file : 0,
						   line ? line->number : 0, NULL };

			sites[location].spot = spot;
			sites[location].line =
				set_find_or_add(&lines, &key, offsetof(struct line_counts, last));
		}
	}
	vec_each(bucket, &profile->called) {
		for (uint32_t at = lines.len && is_of(profile, bucket, event) ? bucket->caller : 0;
		     at; at = profile->calls.at[at - 1].caller) {
			struct site *site = &sites[profile->calls.at[at - 1].location];

			if (!site->spot || site->last == bucket)
				continue;
			count_add(&site->spot->calls, bucket->count);
			if (lines.at[site->line].last != bucket)
				count_add(&site->spot->calls_for_line, bucket->count);
			site->last = lines.at[site->line].last = bucket;
		}
	}
	set_release(&lines);
}

void call_sites_count(struct listing *listing)
{
	vec_each(event, &listing->profile->events)
		count_event(listing, event->name);
}
