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
	const struct db_tables *tables = &profile->tables;
	scoped(free_pointer) uint64_t *contexts = ecalloc(tables->contexts.len, sizeof(uint64_t));
	scoped(free_pointer) uint32_t *locations =
		ecalloc(profile->locations.len, sizeof(uint32_t));
	scoped(free_pointer) uint32_t *calls = ecalloc(profile->calls.len + 1, sizeof(uint32_t));

	for (size_t i = 0; i < tables->contexts.len; i++)
		contexts[i] = context_key(profile, &tables->contexts.at[i]);
	for (uint32_t i = 0; i < profile->locations.len; i++)
		locations[i] = with_text(with_number(0, profile->locations.at[i].address), profile,
					 location_image(profile, i)->path);
	for (size_t i = 0; i < profile->calls.len; i++)
		calls[i + 1] = with_number(calls[profile->calls.at[i].caller],
					   locations[profile->calls.at[i].location]);
	vec_each(bucket, &profile->buckets) {
		uint32_t stack = with_number(calls[bucket->caller], locations[bucket->location]);

		vec_add(&rows->all, { bucket, contexts[bucket->context] ^ stack });
	}
	vec_sort(&rows->all, in_order);
}

void otlp_rows_release(struct otlp_rows *rows)
{
	vec_release(&rows->all);
}
