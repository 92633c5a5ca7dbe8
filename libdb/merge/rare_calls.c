#include "libdb/merge/rare_calls.h"

static uint32_t caller_of(const struct call_counts *counts, uint32_t call)
{
	uint32_t caller;

	memcpy(&caller, counts->callers + (call - 1) * counts->stride, sizeof(caller));
	return caller;
}

struct call_counts call_counts_new(const uint32_t *first_caller, size_t stride, size_t count)
{
	return (struct call_counts){ .reached = ecalloc(count + 1, sizeof(uint64_t)),
				     .callers = (const char *)first_caller,
				     .stride = stride,
				     .is_listed = ecalloc(count + 1, sizeof(bool)) };
}

void call_counts_add(struct call_counts *counts, uint32_t call, uint64_t samples)
{
	size_t first = counts->listed.len;

	counts->reached[call] += samples;
	for (; call && !counts->is_listed[call]; call = caller_of(counts, call)) {
		counts->is_listed[call] = true;
		vec_add(&counts->listed, call);
	}
	/* The new calls came innermost first. */
	for (size_t end = counts->listed.len; first + 1 < end; first++) {
		uint32_t inner = counts->listed.at[first];

		counts->listed.at[first] = counts->listed.at[--end];
		counts->listed.at[end] = inner;
	}
}

void call_counts_sum(struct call_counts *counts)
{
	for (size_t i = counts->listed.len; i--;) {
		uint32_t call = counts->listed.at[i];

		counts->reached[caller_of(counts, call)] += counts->reached[call];
	}
}

uint32_t call_counts_nearest_common(const struct call_counts *counts, uint32_t call, uint64_t least)
{
	while (call && counts->reached[call] < least)
		call = caller_of(counts, call);
	return call;
}

void call_counts_clear(struct call_counts *counts)
{
	vec_each(call, &counts->listed) {
		counts->reached[*call] = 0;
		counts->is_listed[*call] = false;
	}
	counts->reached[0] = counts->listed.len = 0;
}

void call_counts_release(struct call_counts *counts)
{
	free(TAKE(counts->reached));
	free(TAKE(counts->is_listed));
	vec_release(&counts->listed);
}
