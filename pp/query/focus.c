#include "pp/query/focus.h"

#include "pp/profile/frames.h"
#include "pp/profile/inlining.h"

/* Names a location after its innermost inlined function, and adds a location for the enclosing
 * functions. */
static void split_inlined(struct profile *profile, uint32_t number)
{
	struct location *location = &profile->locations.at[number];
	const struct line *line = profile_line(profile, location->line);
	struct location outer = *location;

	if (!line || !line->call_site)
		return;
	outer.line = line->call_site;
	location->name = line->function;
	location->raw_name = location->aliases = location->defined_in = 0;
	location->outer = (uint32_t)profile->locations.len + 1;
	vec_add(&profile->locations, outer);
}

static bool is_in_focus(const struct profile *profile, uint32_t number)
{
	const struct needs *needs = &profile->query->needs;
	const struct selection focus = { .symbols = *needs->focus };
	const struct location *location = &profile->locations.at[number];

	if (needs->inlining == INLINING_LISTED) {
		each_inlined(line, profile, location) {
			if (selects_symbol(&focus, profile_text(profile, line->function), ""))
				return true;
		}
	}
	return selects_location(profile, &focus, location) ||
	       (location->outer && is_in_focus(profile, location->outer - 1));
}

static void drop_out_of_focus(struct profile *profile)
{
	scoped(free_pointer) bool *locations = ecalloc(profile->locations.len, sizeof(bool));
	scoped(free_pointer) bool *calls = ecalloc(profile->calls.len + 1, sizeof(bool));
	size_t kept = 0;

	for (uint32_t i = 0; i < profile->locations.len; i++)
		locations[i] = is_in_focus(profile, i);
	for (uint32_t call = 1; call <= profile->calls.len; call++)
		calls[call] = locations[profile->calls.at[call - 1].location] ||
			      calls[call_further_out(profile, call)];
	vec_each(event, &profile->events)
		event->selected = (struct count){ 0 };
	vec_each(bucket, &profile->buckets) {
		if (!locations[bucket->location] &&
		    !calls[call_shown(profile, bucket->caller, bucket->location)])
			continue;
		profile_count_selected(profile, bucket);
		profile->buckets.at[kept++] = *bucket;
	}
	profile->buckets.len = kept;
}

void focus_apply(struct profile *profile)
{
	const struct needs *needs = &profile->query->needs;

	hash_index_release(&profile->locations.index);
	for (uint32_t i = 0; i < profile->locations.len; i++) {
		if (needs->inlining == INLINING_FRAMES)
			split_inlined(profile, i);
		if (location_image(profile, i)->kind == DB_IMAGE_CUT)
			profile->locations.at[i].name = profile->locations.at[i].raw_name =
				location_image(profile, i)->path;
	}
	if (needs->focus->len)
		drop_out_of_focus(profile);
}
