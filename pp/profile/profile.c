#include "pp/profile/profile.h"

#define BUCKETS_AT_ONCE 32

const struct event_total *profile_event(const struct profile *profile, uint32_t name)
{
	const struct event_total *event = profile->events.at;

	while (event->name != name)
		event++;
	return event;
}

void profile_add_bucket(struct profile *profile, struct bucket bucket)
{
	struct count more = bucket.count;

	bucket.count = (struct count){ 0 };
	count_add(&set_entry(&profile->buckets, &bucket, count)->count, more);
}

void profile_add_buckets(struct profile *profile, const struct bucket *buckets, size_t count)
{
	struct hash_index *index = &profile->buckets.index;
	const struct hash_slot *homes[BUCKETS_AT_ONCE];

	/* A slot and then its bucket each miss the CPU's cache, so many are fetched together. */
	for (size_t size; (size = MIN(count, BUCKETS_AT_ONCE)); buckets += size, count -= size) {
		hash_index_reserve(index, index->used + size + 1);
		for (size_t i = 0; i < size; i++) {
			homes[i] =
				hash_index_home(index, &buckets[i], offsetof(struct bucket, count));
			__builtin_prefetch(homes[i]);
		}
		for (size_t i = 0; i < size; i++) {
			if (homes[i]->entry)
				__builtin_prefetch(&profile->buckets.at[homes[i]->entry - 1]);
		}
		for (size_t i = 0; i < size; i++)
			profile_add_bucket(profile, buckets[i]);
	}
}

void profile_count_selected(struct profile *profile, const struct bucket *bucket)
{
	const struct event_total *event =
		profile_event(profile, bucket_context(profile, bucket)->event);

	count_add(&profile->events.at[event - profile->events.at].selected, bucket->count);
}

bool event_is_time(const struct profile *profile, const struct event_total *event)
{
	const char *name = profile_text(profile, event->name);

	return (event->flags & DB_EVENT_TIME) || streq(name, "cpu-clock") ||
	       streq(name, DB_OFF_CPU);
}

bool event_is_cpu(const struct profile *profile, const struct event_total *event)
{
	const char *name = profile_text(profile, event->name);

	return event->cpu_ns && !streq(name, DB_OFF_CPU) && !db_is_usage(name);
}

struct shown show_weight(const struct event_total *event, uint64_t weight, bool has_commas)
{
	struct shown shown = has_commas ? show_count(weight) : show_format("%" PRIu64, weight);

	for (uint32_t i = 0; weight && i < event->dropped_from_weights; i += 3)
		shown = show_format("%s%s000", shown.text, has_commas ? "," : "");
	return shown;
}

bool profile_events_are(const struct profile *profile, uint32_t flag)
{
	vec_each(event, &profile->events) {
		if (event->selected.samples && !(event->flags & flag))
			return false;
	}
	return profile_samples(profile) > 0;
}

uint64_t profile_samples(const struct profile *profile)
{
	uint64_t samples = 0;

	vec_each(event, &profile->events)
		samples += event->selected.samples;
	return samples;
}

uint64_t profile_lost(const struct profile *profile)
{
	uint64_t lost = 0;

	vec_each(event, &profile->events) {
		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			lost += event->lost[cause];
	}
	return lost;
}

static bool selects_any(const struct profile *profile, const struct selection *selection,
			uint32_t list)
{
	scoped(free_pointer) char *names = estrdup(profile_text(profile, list));

	for (char *rest = list ? names : NULL, *name; (name = strsep(&rest, LIST_MARK));) {
		if (selects_symbol(selection, name, strchr(name, '(') ? "" : name))
			return true;
	}
	return false;
}

bool selects_location(const struct profile *profile, const struct selection *selection,
		      const struct location *location)
{
	return selects_symbol(selection, profile_text(profile, location->name),
			      profile_text(profile, location->raw_name)) ||
	       selects_any(profile, selection, location->aliases) ||
	       selects_any(profile, selection, location->inlined_into);
}

void profile_overlay(const struct profile *base, struct profile *out)
{
	*out = *base;
	out->is_overlay = true;
	out->tables.strings = (struct strpool){ 0 };
	memset(&out->lines, 0, sizeof(out->lines));
	vec_each(text, &base->tables.strings.texts)
		strpool_add(&out->tables.strings, *text);
	vec_each(line, &base->lines)
		set_intern(&out->lines, line);
}

void profile_release(struct profile *profile)
{
	set_release(&profile->lines);
	if (profile->is_overlay) {
		strpool_release(&profile->tables.strings);
		return;
	}
	db_tables_release(&profile->tables);
	set_release(&profile->locations);
	set_release(&profile->calls);
	set_release(&profile->time_steps);
	set_release(&profile->buckets);
	vec_release(&profile->called);
	vec_release(&profile->milestones);
	set_release(&profile->events);
	vec_release(&profile->units);
	vec_release(&profile->containers);
	vec_release(&profile->image_hashes);
}
