#include "pp/causes/happenings.h"

#include "libbase/clock.h"
#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "pp/profile/cgroups.h"
#include "pp/profile/language.h"

#define FEWEST_SAMPLES 20
#define FEWEST_TIME_STEPS 3
#define NOTABLE_SHARE 0.01
#define MAX_DEPLOYS 12 /* a file that changes more often is being developed, not deployed */

/* The samples that one build or service had in one time step. */
struct sighting {
	uint64_t order;	 /* the name in the high half, the time step in the low half */
	uint32_t image;	 /* plus one; 0 for a service */
	uint32_t script; /* the file, for a language's image; else 0 */
	uint64_t samples;
};

struct sightings {
	struct sighting *at;
	size_t len, cap;
	struct hash_index index;
};

struct finder {
	const struct profile *profile;
	struct happenings *out;
	struct strpool names; /* of the sightings */
	struct sightings builds, services;
	uint64_t *before; /* for each time step, the samples of all earlier ones */
};

static void finder_release(struct finder *f)
{
	strpool_release(&f->names);
	set_release(&f->builds);
	set_release(&f->services);
	free(f->before);
}

static uint32_t name_of(const struct sighting *sighting)
{
	return (uint32_t)(sighting->order >> 32);
}

static uint32_t time_step_of(const struct sighting *sighting)
{
	return (uint32_t)sighting->order;
}

PRINTF(6)
static void add(struct finder *f, enum happening_kind kind, int64_t start, int64_t end,
		const char *subject, const char *format, ...)
{
	vec_add(f->out, { kind, start, end, estrdup(subject), FORMATTED(format) });
}

static void add_milestone(struct finder *f, const struct milestone *m)
{
	const char *name = profile_text(f->profile, m->name);
	bool is_one_of_many = f->profile->coverage.hosts > 1 && m->host;
	scoped(free_pointer) char *where =
		eformat(is_one_of_many ? " on %s" : "%.0s", profile_text(f->profile, m->host));

	if (m->kind == MILESTONE_MARK)
		add(f, HAPPENED_MARK, m->start, m->end, name, "mark %s%s", name, where);
	else if (m->kind == MILESTONE_REBOOT)
		add(f, HAPPENED_REBOOT, MIN(m->start, m->end), m->end, "", "reboot%s", where);
	else
		add(f, HAPPENED_GAP, m->start, m->end, "", "no sampling for %s",
		    show_duration(m->end - m->start).text);
}

static void see(struct sightings *set, uint32_t name, uint32_t image, uint32_t script,
		const struct bucket *bucket)
{
	struct sighting key = { (uint64_t)name << 32 | bucket->time_step, .image = image,
				.script = script };

	if (name)
		set_entry(set, &key, samples)->samples += bucket->count.samples;
}

/* Returns the name of each location's script, if its versions can be told apart. Many scripts share
 * a base name, so most of the path counts. The caller frees the array. */
static uint32_t *name_scripts(struct finder *f)
{
	const struct profile *profile = f->profile;
	uint32_t *names = ecalloc(profile->locations.len, sizeof(*names));

	for (uint32_t i = 0; i < profile->locations.len; i++) {
		if (!(location_image(profile, i)->flags & DB_IMAGE_IS_SOURCE))
			continue;
		scoped(free_pointer) char *name = source_across_releases(
			profile_text(profile, profile->locations.at[i].defined_in));

		names[i] = strpool_add(&f->names, name);
	}
	return names;
}

/* Files are identified by base name, because a new version often has a new directory. */
static void list_sightings(struct finder *f)
{
	const struct profile *profile = f->profile;
	const struct db_tables *tables = &profile->tables;
	scoped(free_pointer) uint32_t *files = ecalloc(tables->images.len, sizeof(*files));
	scoped(free_pointer) uint32_t *scripts = name_scripts(f);
	scoped(free_pointer) const struct bucket **seen_in =
		ecalloc(tables->images.len, sizeof(void *));
	scoped(free_pointer) uint32_t *services =
		ecalloc(2 * tables->contexts.len, sizeof(*services));

	for (size_t i = 0; i < tables->images.len; i++) {
		const struct db_image *image = &tables->images.at[i];

		if (image->id && (image->kind == DB_IMAGE_ELF || image->kind == DB_IMAGE_KERNEL))
			files[i] = strpool_add(&f->names, path_base(db_text(tables, image->path)));
	}
	for (size_t i = 0; i < tables->contexts.len; i++) {
		const char *app = db_text(tables, tables->contexts.at[i].app);
		scoped(free_pointer) char *unit =
			cgroup_unit(db_text(tables, tables->contexts.at[i].cgroup));

		services[2 * i] = strpool_add(&f->names, unit);
		services[2 * i + 1] = strpool_add(&f->names, *app == '[' ? "" : path_base(app));
	}
	f->before = ecalloc(profile->time_steps.len + 1, sizeof(*f->before));
	vec_each(bucket, &profile->buckets) {
		f->before[bucket->time_step + 1] += bucket->count.samples;
		/* If the profile has callers, their files are seen too. */
		for (struct call at = { bucket->location, bucket->caller };;
		     at = profile->calls.at[at.caller - 1]) {
			const struct location *location = &profile->locations.at[at.location];

			if (seen_in[location->image] != bucket)
				see(&f->builds, scripts[at.location] ?: files[location->image],
				    location->image + 1, language_file(profile, location), bucket);
			seen_in[location->image] = bucket;
			if (!at.caller)
				break;
		}
		see(&f->services, services[2 * (size_t)bucket->context], 0, 0, bucket);
		see(&f->services, services[2 * (size_t)bucket->context + 1], 0, 0, bucket);
	}
	for (size_t i = 0; i < profile->time_steps.len; i++)
		f->before[i + 1] += f->before[i];
	sort_by_key(f->builds.at, f->builds.len, sizeof(struct sighting));
	sort_by_key(f->services.at, f->services.len, sizeof(struct sighting));
}

/* Decides whether a file or service appeared, and whether it ended. Either counts only if, at its
 * usual share, it would surely have been sampled before its first or after its last sighting. */
static void weigh_absence(const struct finder *f, const struct sighting *first,
			  const struct sighting *end, bool *came, bool *went)
{
	uint32_t from = time_step_of(first);
	uint32_t last = time_step_of(end - 1);
	uint64_t earlier = f->before[from];
	uint64_t later = f->before[f->profile->time_steps.len] - f->before[last + 1];
	double share = 0;

	for (const struct sighting *at = first; at < end; at++)
		share += (double)at->samples / (double)(f->before[last + 1] - earlier);
	if (end - first < FEWEST_TIME_STEPS || 2 * (end - first) < last - from ||
	    share < NOTABLE_SHARE)
		share = 0;
	*came = share * (double)earlier >= FEWEST_SAMPLES;
	*went = share * (double)later >= FEWEST_SAMPLES;
}

static void study_service(struct finder *f, const struct sighting *first,
			  const struct sighting *end)
{
	const struct time_step *from = &f->profile->time_steps.at[time_step_of(first)];
	const struct time_step *last = &f->profile->time_steps.at[time_step_of(end - 1)];
	const char *name = strpool_get(&f->names, name_of(first));
	bool came;
	bool went;

	weigh_absence(f, first, end, &came, &went);
	if (came)
		add(f, HAPPENED_APPEARED, from->start, from->end, name, "%s appeared", name);
	if (went)
		add(f, HAPPENED_ENDED, last->start, last->end, name, "%s ended, or fell idle",
		    name);
}

static const struct db_image *image_of(const struct finder *f, const struct sighting *sighting)
{
	return &f->profile->tables.images.at[sighting->image - 1];
}

/* Counts the samples in a few time steps, going from `from` towards `stop` in either direction.
 * counts[0] gets those of builds with the content of `image`, and counts[1] those of other
 * builds. */
static void count_near(const struct finder *f, const struct sighting *from,
		       const struct sighting *stop, const struct db_image *image,
		       uint64_t counts[2])
{
	ptrdiff_t way = stop > from ? 1 : -1;
	size_t time_steps = 0;

	for (const struct sighting *at = from; at != stop; at += way) {
		time_steps += at != from && at->order != at[-way].order;
		if (time_steps >= FEWEST_TIME_STEPS && counts[0] + counts[1] >= FEWEST_SAMPLES)
			return;
		counts[!db_same_content(&f->profile->tables, image_of(f, at), image)] +=
			at->samples;
	}
}

static void add_deploy(struct finder *f, const struct sighting *old, const struct sighting *new,
		       bool takes_over)
{
	const struct profile *profile = f->profile;
	const struct db_image *images[] = { image_of(f, old), image_of(f, new) };
	const struct time_step *time_step = &profile->time_steps.at[time_step_of(new)];
	const char *path = profile_text(profile, new->script ?: images[1]->path);
	bool has_build_ids = images[0]->build_id && images[1]->build_id &&
			     images[0]->build_id != images[1]->build_id;
	scoped(free_pointer) char *builds =
		eformat("%s %.12s, then %.12s", has_build_ids ? "build id" : "image id",
			profile_text(profile, has_build_ids ? images[0]->build_id : images[0]->id),
			profile_text(profile, has_build_ids ? images[1]->build_id : images[1]->id));

	if (images[1]->kind == DB_IMAGE_KERNEL && images[0]->build_id && !has_build_ids)
		return; /* the same kernel, booted again */
	if (images[1]->kind == DB_IMAGE_KERNEL)
		add(f, HAPPENED_KERNEL, time_step->start, time_step->end, path,
		    "the kernel changed (%s)", builds);
	else if (takes_over)
		add(f, HAPPENED_REPLACED, time_step->start, time_step->end, path,
		    "%s was replaced (%s)", path, builds);
	else
		add(f, HAPPENED_NEW_BUILD, time_step->start, time_step->end, path,
		    "another %s of %s began to run (%s)", new->script ? "version" : "build", path,
		    builds);
}

/* Reports a library that was newly loaded, or that replaced one too cheap to be sampled. Files that
 * appear together with a new program are not reported, nor are scripts, which turn up all the time.
 */
static void study_newcomer(struct finder *f, const struct sighting *first,
			   const struct sighting *end)
{
	const struct time_step *from = &f->profile->time_steps.at[time_step_of(first)];
	const char *path = profile_text(f->profile, image_of(f, first)->path);
	bool came;
	bool went;
	const struct sighting *other = first;

	while (other < end && other->image == first->image)
		other++;
	weigh_absence(f, first, other, &came, &went);
	vec_each(known, f->out)
		came &= known->kind != HAPPENED_APPEARED || *known->subject == '/' ||
			llabs(known->start - from->start) > from->end - from->start;
	if (came && !first->script)
		add(f, HAPPENED_APPEARED, from->start, from->end, path,
		    "%s appeared, or was too cheap to be seen before", path);
}

static void study_builds(struct finder *f, const struct sighting *first, const struct sighting *end)
{
	size_t known = f->out->len;
	const struct sighting *earlier = NULL; /* the last sighting in an earlier time step */

	for (const struct sighting *at = first + 1; at < end && f->out->len - known <= MAX_DEPLOYS;
	     at++) {
		uint64_t before[2] = { 0 };
		uint64_t after[2] = { 0 };

		earlier = at->order == at[-1].order ? earlier : at - 1;
		if (!earlier)
			continue;
		count_near(f, earlier, first - 1, image_of(f, at), before);
		count_near(f, at, end, image_of(f, at), after);
		/* A few samples prove that another build ran, but not that it stopped. */
		if (!before[0] && after[0] >= FEWEST_SAMPLES &&
		    (before[1] >= FEWEST_SAMPLES || !after[1]))
			add_deploy(f, earlier, at,
				   before[1] >= FEWEST_SAMPLES && after[0] > after[1]);
	}
	for (bool are_many = f->out->len - known > MAX_DEPLOYS; are_many && f->out->len > known;) {
		free(f->out->at[--f->out->len].subject);
		free(f->out->at[f->out->len].text);
	}
}

static void each_name(struct finder *f, const struct sightings *all,
		      void (*study)(struct finder *, const struct sighting *,
				    const struct sighting *))
{
	for (size_t first = 0, end = 0; first < all->len; first = end) {
		while (end < all->len && name_of(&all->at[end]) == name_of(&all->at[first]))
			end++;
		study(f, all->at + first, all->at + end);
	}
}

static int by_time(const void *left, const void *right)
{
	const struct happening *a = left;
	const struct happening *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->kind, b->kind) ?: strcmp(a->text, b->text);
}

void happenings_find(const struct profile *profile, struct happenings *out)
{
	scoped(finder_release) struct finder f = { .profile = profile, .out = out };

	vec_each(milestone, &profile->milestones)
		add_milestone(&f, milestone);
	list_sightings(&f);
	each_name(&f, &f.builds, study_builds);
	each_name(&f, &f.services, study_service);
	each_name(&f, &f.builds, study_newcomer);
	vec_sort(out, by_time);
}

/* Lists what a happening may call a service and its files. */
static void list_subjects(const struct profile *profile, const uint32_t *owners, uint32_t service,
			  struct strpool *out)
{
	scoped(free_pointer) bool *has_run = ecalloc(profile->locations.len, sizeof(bool));

	vec_each(bucket, &profile->buckets) {
		if (owners[bucket->context] != service)
			continue;
		has_run[bucket->location] = true;
		for (uint32_t call = bucket->caller; call;
		     call = profile->calls.at[call - 1].caller)
			has_run[profile->calls.at[call - 1].location] = true;
	}
	for (uint32_t i = 0; i < profile->locations.len; i++) {
		const struct location *location = &profile->locations.at[i];

		if (has_run[i])
			strpool_add(out, profile_text(profile,
						      language_file(profile, location)
							      ?: location_image(profile, i)->path));
	}
	for (uint32_t i = 0; i < profile->tables.contexts.len; i++) {
		if (owners[i] != service)
			continue;
		strpool_add(out,
			    path_base(profile_text(profile, profile->tables.contexts.at[i].app)));
		strpool_add(out, profile_text(profile, profile->units.at[i]));
	}
}

void happenings_copy_concerning(const struct happenings *all, const struct profile *profile,
				const uint32_t *owners, uint32_t service, int64_t since,
				int64_t until, struct happenings *out)
{
	scoped(strpool_release) struct strpool subjects = { 0 };

	list_subjects(profile, owners, service, &subjects);
	vec_each(each, all) {
		if (each->end >= since && each->start < until &&
		    (each->kind <= HAPPENED_KERNEL || strpool_find(&subjects, each->subject)))
			vec_add(out, { each->kind, each->start, each->end, estrdup(each->subject),
				       estrdup(each->text) });
	}
}

void happenings_json(const struct happenings *happenings, struct json *json)
{
	static const char *const names[] = { "mark",	 "gap",	      "reboot",	  "kernel",
					     "replaced", "new_build", "appeared", "ended" };

	json_open(json, "happenings", '[');
	vec_each(happening, happenings) {
		json_open(json, NULL, '{');
		json_text(json, "kind", names[happening->kind]);
		json_real(json, "since", (double)happening->start / SECOND);
		json_real(json, "until", (double)happening->end / SECOND);
		json_text(json, "subject", *happening->subject ? happening->subject : NULL);
		json_text(json, "text", happening->text);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void happenings_release(struct happenings *happenings)
{
	vec_each(happening, happenings) {
		free(happening->subject);
		free(happening->text);
	}
	vec_release(happenings);
}
