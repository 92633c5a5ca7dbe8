/* Puts a profile's buckets in an order that does not change from one query to the next. */
#include <zlib.h>

#include "pp/otlp/message.h"

/* Keys are stored in a push's position, so they use a checksum, and not a hash with a seed. */
static uint32_t with_number(uint32_t sum, uint64_t number)
{
	number = htole64(number);
	return (uint32_t)crc32(sum, (const uint8_t *)&number, sizeof(number));
}

static uint32_t with_text(uint32_t sum, const struct profile *profile, uint32_t number)
{
	const char *text = profile_text(profile, number);

	return (uint32_t)crc32(sum, (const uint8_t *)text, (unsigned)strlen(text) + 1);
}

static uint64_t context_key(const struct profile *profile, const struct db_context *context)
{
	uint32_t process = with_text(with_number(0, context->pid), profile, context->app);
	uint32_t thread = with_number(with_number(0, context->tid), context->cpu);

	return (uint64_t)with_text(process, profile, context->cgroup) << 32 |
	       with_text(with_text(thread, profile, context->comm), profile, context->event);
}

static int in_order(const void *left, const void *right)
{
	const struct otlp_row *a = left;
	const struct otlp_row *b = right;

	return COMPARE(a->bucket->time_step, b->bucket->time_step) ?: COMPARE(a->key, b->key);
}

void otlp_rows_list(struct otlp_rows *rows)
{
	const struct profile *profile = rows->profile;
	scoped(vec_free) VEC(uint64_t) contexts = { 0 };
	scoped(vec_free) VEC(uint32_t) locations = { 0 };
	scoped(vec_free) VEC(uint32_t) calls = { 0 };

	vec_each(context, &profile->tables.contexts)
		vec_add(&contexts, context_key(profile, context));
	vec_each(location, &profile->locations)
		vec_add(&locations, with_text(with_number(0, location->address), profile,
					      profile->tables.images.at[location->image].path));
	vec_add(&calls, 0);
	vec_each(call, &profile->calls) {
		uint32_t key = with_number(calls.at[call->caller], locations.at[call->location]);

		vec_add(&calls, key);
	}
	vec_each(bucket, &profile->buckets)
		vec_add(&rows->all,
			{ bucket, contexts.at[bucket->context] ^
					  with_number(calls.at[bucket->caller],
						      locations.at[bucket->location]) });
	vec_sort(&rows->all, in_order);
}

void otlp_rows_release(struct otlp_rows *rows)
{
	vec_release(&rows->all);
}
