#include "pp/contention/lines.h"

#include <linux/perf_event.h>

#include "libbase/clock.h"
#include "libbase/sort.h"
#include "pp/contention/estimate.h"
#include "pp/contention/variables.h"

/* For an estimate: how close in time two accesses must be to contend, and the thresholds below
 * which a cache line or a thread is ignored. */
#define CLOSE (50 * MILLISECOND)
#define FEWEST_CLOSE_CALLS 8
#define NEGLIGIBLE_PART 100

struct line_key {
	uint64_t identity; /* the line's address, or its id as shared memory */
	uint64_t pid;
};

struct visit {
	int64_t time;
	uint32_t tid, cpu;
};

/* Kept small, because there can be one for every cache line that was touched. */
struct line_state {
	struct line_key key;
	uint64_t contention;
	/* `other` is the last visit by a thread other than that of `last`. */
	struct visit last, other;
	int64_t written_at;
	uint32_t rank; /* its index in the listed lines, plus one; 0 if it is not listed */
};

struct access {
	struct line_key key;
	uint64_t address;
	struct access_counts counts;
	uint32_t data_image;
	uint64_t data_address;
};

struct finder {
	const struct profile *profile;
	struct contention *out;
	struct estimator estimator;
	SET(struct line_state) states;
};

static bool access_of(const struct finder *f, const struct timed_sample *sample, struct access *out)
{
	const struct db_detail *detail = sample->detail;
	bool writes = false;

	*out = (struct access){ .address = detail->data,
				.data_image = sample->data_image,
				.data_address = detail->data_address };
	if (!f->out->is_estimate) {
		out->counts = access_classify(detail->source, detail->data || detail->shared);
	} else if (estimate_access(&f->estimator, sample, &out->address, &writes)) {
		out->counts = access_classify(writes ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD),
					      true);
		out->data_image = f->profile->locations.at[sample->location].image + 1;
		out->data_address = out->address - (sample->stored->ip - sample->stored->address);
	}
	out->key =
		detail->shared
			? (struct line_key){ detail->shared, 0 }
			: (struct line_key){ out->address / CACHE_LINE_SIZE * CACHE_LINE_SIZE,
					     f->profile->tables.contexts.at[sample->context].pid };
	return f->out->is_estimate ? out->counts.of[RECORDS] > 0 : detail->source != 0;
}

static bool is_close_call(struct line_state *state, const struct db_sample *sample, bool writes)
{
	if (state->last.tid != sample->tid)
		state->other = state->last;
	state->last = (struct visit){ sample->time, sample->tid, sample->cpu };
	state->written_at = writes ? sample->time : state->written_at;
	return state->other.tid && state->other.cpu != sample->cpu && state->written_at &&
	       (uint64_t)sample->time - (uint64_t)MIN(state->other.time, state->written_at) < CLOSE;
}

static void count_value(struct value_counts *values, uint32_t value, bool writes)
{
	size_t at = FIRST_WHERE(i, values->len, values->at[i].value >= value);

	if (at == values->len || values->at[at].value != value) {
		vec_add(values, { 0 });
		memmove(values->at + at + 1, values->at + at,
			(values->len - 1 - at) * sizeof(*values->at));
		values->at[at] = (struct counted){ .value = value };
	}
	values->at[at].samples++;
	values->at[at].writes += writes;
}

static void add_to_site(struct contention *out, uint32_t rank, const struct timed_sample *sample,
			const struct access *access)
{
	const uint64_t *of = access->counts.of;
	struct cache_line *line = &out->lines.at[rank];
	struct site key = { rank,
			    access->address % CACHE_LINE_SIZE,
			    sample->location,
			    .ip = sample->stored->ip,
			    .data_image = access->data_image,
			    .data_address = access->data_address };
	uint32_t number = set_find_or_add(&out->sites, &key, 3 * sizeof(uint32_t));
	struct site *site = &out->sites.at[number];
	enum latency_kind kind = of[LOCAL_HITM] || of[LOCAL_PEER]     ? OF_LOCAL_TRANSFERS
				 : of[REMOTE_HITM] || of[REMOTE_PEER] ? OF_REMOTE_TRANSFERS
								      : OF_OTHER_LOADS;

	if (!line->counts.of[RECORDS] && !(sample->detail->flags & DB_DETAIL_HIDDEN))
		line->address = access->address - key.offset;
	access_counts_add(&line->counts, &access->counts);
	access_counts_add(&site->counts, &access->counts);
	if (of[LOADS] && sample->detail->latency)
		count_add(&site->latencies[kind], (struct count){ 1, sample->detail->latency });
	count_value(&site->tids, sample->stored->tid, of[STORES] || of[LOCKED]);
	count_value(&site->cpus, sample->stored->cpu, false);
	count_value(&site->callers, sample->caller, false);
}

/* The first pass measures each line's contention. */
static void measure_sample(void *context, const struct timed_sample *sample)
{
	struct finder *f = context;
	struct access access;

	/* A line needs no state until it is contended, except in an estimate. */
	if (!access_of(f, sample, &access) ||
	    (!f->out->is_estimate && !access_contention(&access.counts)))
		return;

	struct line_state key = { .key = access.key };
	struct line_state *state = set_entry(&f->states, &key, contention);

	if (f->out->is_estimate)
		access.counts.of[CLOSE_CALLS] =
			is_close_call(state, sample->stored, access.counts.of[STORES]);
	state->contention += access_contention(&access.counts);
}

/* The second pass counts the accesses, in detail for the lines that are listed. */
static void count_sample(void *context, const struct timed_sample *sample)
{
	struct finder *f = context;
	struct access access;

	if (!access_of(f, sample, &access))
		return;

	uint32_t at = set_find(&f->states, &access.key, sizeof(access.key));
	uint64_t *of = access.counts.of;

	if (at != UINT32_MAX && !of[WITHOUT_ADDRESS] && !of[UNPARSED]) {
		struct line_state *state = &f->states.at[at];

		if (f->out->is_estimate)
			of[CLOSE_CALLS] = is_close_call(state, sample->stored, of[STORES]);
		access_counts_add(&f->out->on_contended, &access.counts);
		if (state->rank)
			add_to_site(f->out, state->rank - 1, sample, &access);
	}
	access_counts_add(&f->out->totals, &access.counts);
}

static int worst_first(const void *left, const void *right)
{
	const struct line_state *a = left;
	const struct line_state *b = right;
	int order = COMPARE(b->contention, a->contention);

	return order ?: COMPARE(a->key.identity, b->key.identity) ?: COMPARE(a->key.pid, b->key.pid);
}

/* Keeps only the contended lines, and resets their state for the second pass. */
static void rank_lines(struct finder *f, size_t max)
{
	uint64_t fewest = f->out->is_estimate ? FEWEST_CLOSE_CALLS : 1;

	vec_sort(&f->states, worst_first);
	f->out->contended = FIRST_WHERE(i, f->states.len, f->states.at[i].contention < fewest);
	hash_index_release(&f->states.index);
	f->states.len = 0;
	for (uint32_t i = 0; i < f->out->contended; i++) {
		struct line_state state = { .key = f->states.at[i].key };

		if (!max || i < max) {
			vec_add(&f->out->lines, { .pid = (uint32_t)state.key.pid });
			state.rank = i + 1;
		}
		set_find_or_add(&f->states, &state, sizeof(state.key));
	}
}

/* The offsets in a cache line that one thread touched and wrote, as bit masks. */
struct toucher {
	uint64_t tid, touched, written;
};

static enum sharing judge(const struct cache_line *line, bool is_estimate)
{
	SET(struct toucher) threads = { 0 };
	uint64_t written = 0;
	unsigned verdict = SHARING_UNKNOWN;

	for (const struct site *site = line->sites; site < line->sites + line->site_count; site++) {
		/* All bytes of one field count as the field's first byte. */
		uint64_t datum =
			UINT64_C(1)
			<< (site->variable.path && site->variable.offset < sizeof(uint64_t) &&
					    site->variable.offset <= site->offset
				    ? site->offset - site->variable.offset
				    : site->offset);

		vec_each(tid, &site->tids) {
			if (is_estimate && tid->samples * NEGLIGIBLE_PART * site->tids.len <
						   line->counts.of[RECORDS] / line->site_count)
				continue;
			struct toucher *thread = set_entry(
				&threads, &(struct toucher){ .tid = tid->value }, touched);

			thread->touched |= datum;
			thread->written |= tid->writes ? datum : 0;
			written |= thread->written;
		}
	}
	vec_each(writer, &threads) {
		/* If only loads were sampled, assume that any of them may come with a store. */
		uint64_t writes = written ? writer->written : writer->touched;

		vec_each(other, &threads) {
			verdict |= other != writer && (writes & other->touched) ? SHARING_TRUE : 0;
			verdict |=
				other != writer && (writes & ~other->touched) ? SHARING_FALSE : 0;
		}
	}
	set_release(&threads);
	return (enum sharing)verdict;
}

static int by_position(const void *left, const void *right)
{
	const struct site *a = left;
	const struct site *b = right;
	int order = COMPARE(a->line, b->line) ?: COMPARE(a->offset, b->offset);

	return order ?: COMPARE(a->ip, b->ip) ?: COMPARE(a->location, b->location);
}

static int most_first(const void *left, const void *right)
{
	const struct counted *a = left;
	const struct counted *b = right;

	return COMPARE(b->samples, a->samples) ?: COMPARE(a->value, b->value);
}

static void look_for_hardware(void *has_any, const struct timed_sample *sample)
{
	*(bool *)has_any |= sample->detail->source != 0;
}

static void name_variables(struct symbolizer *symbolizer, struct contention *out)
{
	scoped(vec_free) VEC(struct db_position) data = { 0 };
	scoped(free_pointer) struct variable_at *found = ecalloc(out->sites.len, sizeof(*found));

	for (uint32_t i = 0; i < out->sites.len; i++) {
		const struct site *site = &out->sites.at[i];

		if (site->data_image)
			vec_add(&data, { site->data_address, site->data_image - 1, i });
	}
	db_positions_sort(data.at, data.len);
	for (size_t first = 0, end = 0; first < data.len; first = end) {
		while (end < data.len && data.at[end].image == data.at[first].image)
			end++;
		variables_name(symbolizer, &out->profile, data.at + first, end - first,
			       found + first);
	}
	for (size_t i = 0; i < data.len; i++)
		out->sites.at[data.at[i].index].variable = found[i];
}

void contention_find(const struct profile *profile, struct timeline_scan *timeline,
		     struct symbolizer *symbolizer, size_t max, struct contention *out)
{
	struct finder f = { .profile = profile, .out = out, .estimator.profile = profile };
	bool has_hardware = false;

	if (profile->coverage.flags_any & DB_HAS_REGISTERS) {
		timeline_visit(timeline, look_for_hardware, &has_hardware);
		out->is_estimate = !has_hardware;
	}
	if (out->is_estimate)
		estimator_prepare(&f.estimator, timeline, symbolizer);
	timeline_visit(timeline, measure_sample, &f);
	rank_lines(&f, max);
	timeline_visit(timeline, count_sample, &f);
	vec_sort(&out->sites, by_position);
	profile_overlay(profile, &out->profile);
	name_variables(symbolizer, out);
	vec_each(site, &out->sites) {
		struct cache_line *line = &out->lines.at[site->line];

		line->sites = line->site_count++ ? line->sites : site;
		vec_sort(&site->callers, most_first);
	}
	vec_each(line, &out->lines) {
		line->sharing = judge(line, out->is_estimate);
		if (!out->is_estimate)
			line->counts.of[LOADS] = access_loads_served(&line->counts);
	}
	estimator_release(&f.estimator);
	set_release(&f.states);
}

void contention_release(struct contention *contention)
{
	vec_each(site, &contention->sites) {
		vec_release(&site->tids);
		vec_release(&site->cpus);
		vec_release(&site->callers);
	}
	set_release(&contention->sites);
	vec_release(&contention->lines);
	profile_release(&contention->profile);
}
