#include "pp/export/heat.h"

#include "libbase/sort.h"
#include "libimage/image.h"
#include "pp/export/flow.h"
#include "pp/symbolize/open_image.h"

/* Chooses the image to export, and fails unless exactly one build qualifies. Without --image or
 * --build-id, only programs qualify and libraries do not. */
static struct error *choose_image(const struct profile *profile, const char *tool, uint32_t *out)
{
	const struct selection *selection = &profile->query->selection;
	const struct db_image *chosen = NULL;

	vec_each(bucket, &profile->buckets) {
		const struct db_image *image = location_image(profile, bucket->location);

		if (image->kind != DB_IMAGE_ELF ||
		    (!selection->images.len && !selection->build_ids.len &&
		     image->path != db_context_executable(bucket_context(profile, bucket))))
			continue;
		if (chosen && !db_same_content(&profile->tables, chosen, image))
			return error_remedy(
				error_failed(
					"a profile for %s is of one build, and both %s and %s%s are selected",
					tool, profile_text(profile, chosen->path),
					chosen->path == image->path ? "another build of " : "",
					profile_text(profile, image->path)),
				"choose with --image or --build-id; 'everprof report --by image,build_id' lists them");
		chosen = image;
		*out = profile->locations.at[bucket->location].image;
	}
	return chosen ? NULL
		      : error_remedy(error_failed("no samples of a program are selected"),
				     "name a program or library with --image");
}

static uint64_t address_in(const struct profile *profile, const struct heat *heat,
			   uint32_t location)
{
	return db_same_content(&profile->tables, location_image(profile, location),
			       &profile->tables.images.at[heat->image])
		       ? profile->locations.at[location].address
		       : DB_NO_ADDRESS;
}

static void count_samples(const struct profile *profile, struct heat *heat)
{
	vec_each(bucket, &profile->buckets) {
		struct heat_spot key = { address_in(profile, heat, bucket->location), 0 };

		if (key.address != DB_NO_ADDRESS)
			set_entry(&heat->spots, &key, count)->count += bucket->count.weight;
	}
	vec_sort(&heat->spots, by_leading_key);
	vec_each(spot, &heat->spots)
		spot->count = MAX(count_evenly(spot->count, profile->events.at->selected), 1);
}

static void count_edges(const struct profile *profile, const struct heat *heat, const char *event,
			struct heat_edges *out)
{
	uint32_t name = strpool_find(&profile->tables.strings, event);

	vec_each(bucket, &profile->buckets) {
		struct heat_edge key = { address_in(profile, heat, bucket->location), DB_NO_ADDRESS,
					 0 };

		if (bucket->caller)
			key.from = address_in(profile, heat,
					      profile->calls.at[bucket->caller - 1].location);
		if (key.to != DB_NO_ADDRESS && bucket_context(profile, bucket)->event == name)
			set_entry(out, &key, count)->count += bucket->count.samples;
	}
	vec_sort(out, by_leading_key);
}

static void edges_release(struct heat_edges *edges)
{
	set_release(edges);
}

struct error *heat_measure(const struct profile *profile, struct symbolizer *symbolizer,
			   const char *tool, struct heat *out)
{
	scoped(edges_release) struct heat_edges stretches = { 0 };

	out->has_branches = profile->query->needs.keys & BY_STACK;
	if (profile->events.len > 1 && !out->has_branches)
		return error_remedy(error_failed("there are several events"),
				    "choose one with --event");
	TRY(choose_image(profile, tool, &out->image));
	struct opened_binary opened =
		binary_open(symbolizer, profile, out->image, out->has_branches);

	out->image_flags = opened.flags;
	if (!out->has_branches) {
		count_samples(profile, out);
		return NULL;
	}
	if (!opened.has_code)
		return error_remedy(
			error_failed("branch records need the code of %s",
				     image_path(profile, out->image)),
			"name its directory with --debug-dir, or export the samples with --event");
	count_edges(profile, out, DB_BRANCHES_TAKEN, &out->taken);
	count_edges(profile, out, DB_BRANCHES_REACHED, &stretches);
	TRY(image_symbols(&symbolizer->worker, &out->functions));
	return flow_trace(&symbolizer->worker, &stretches, out);
}

void heat_release(struct heat *heat)
{
	set_release(&heat->spots);
	set_release(&heat->taken);
	set_release(&heat->fallen);
	symtab_release(&heat->functions);
}
