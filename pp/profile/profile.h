/* The query engine's result: the selected samples, summed as coarsely as the question allows, with
 * their names. It does not change once query_run() has returned. Every report, listing and export
 * is a formatter over one of these. */
#pragma once

#include "libbase/text/text.h"
#include "pp/profile/query.h"

/* Members that hold text are numbers in the profile's tables.strings. */

struct line {
	uint32_t file;	/* after path_tidy() */
	uint32_t spelt; /* the path as the compiler wrote it */
	uint32_t md5;
	uint32_t number;
	uint32_t call_site; /* the line into which this was inlined, as a position plus one; or 0 */
	uint32_t function;  /* the inlined function, demangled; see INLINING_LISTED */
	/* Where its function begins, inlined or not. It needs INLINING_LISTED, and a fleet lacks
	 * it. */
	uint32_t function_line;
};

/* Separates the items of a list that is stored as one string. */
#define LIST_MARK "\x1f"

/* An address; without BY_ADDRESS, a whole symbol; without BY_SYMBOL, a whole image. */
struct location {
	uint64_t address;
	uint32_t image;
	uint32_t line; /* position plus one, or 0 */
	uint64_t symbol_start;
	uint32_t symbol_size;
	uint32_t raw_name, name; /* mangled and demangled */
	uint32_t aliases;	 /* a list of the code's other names, demangled */
	/* A source file or an address, to tell same-named functions apart. For a language's
	 * function, it is always the file. */
	uint32_t defined_in;
	uint32_t inlined_into; /* with INLINING_CHARGED: a list of functions, innermost first */
	uint32_t inlined_at;   /* with INLINING_CHARGED: their call sites, as FILE:LINE */
	/* With INLINING_FRAMES: the location that this one was inlined into, plus one; or 0. */
	uint32_t outer;
	bool is_made_up; /* the name says only where the function starts */
	bool selected;
};

struct call {
	uint32_t location;
	uint32_t caller; /* position plus one, or 0 */
};

struct calls {
	struct call *at;
	size_t len, cap;
	struct hash_index index;
};

struct count {
	uint64_t samples, weight;
};

struct bucket {
	uint32_t context; /* members that the query does not need are zero */
	uint32_t location;
	uint32_t caller;
	uint32_t time_step;
	struct count count;
};

/* The slices that are counted together. */
struct time_step {
	int64_t time; /* the start of its step; 0 without BY_TIME */
	uint32_t host;
	uint32_t zero;
	int64_t covered;
	int64_t start, end; /* of its slices */
	uint64_t slices;    /* how many there are, in a database on disk */
};

/* A mark, a gap or a reboot, as the slices record it. */
struct milestone {
	enum {
		MILESTONE_MARK,
		MILESTONE_GAP,
		MILESTONE_REBOOT
	} kind;
	uint32_t name; /* of a mark */
	uint32_t host;
	int64_t start, end;
};

/* One event, over the whole range. */
struct event_total {
	uint32_t name;
	struct count all, selected;
	uint64_t cpu_ns; /* the CPU time that `all` stands for */
	int64_t covered;
	int64_t host_time; /* `covered`, summed over hosts */
	uint64_t frequency, period;
	bool rate_varies;
	uint32_t dropped_from_weights, dropped_from_times; /* see power_of_ten() */
	uint64_t lost[DB_LOSS_COUNT];
	uint64_t throttled, skipped;
	uint64_t enabled_ns, running_ns;
	uint32_t flags; /* the db_event_flag bits that were set in every slice */
};

/* What was measured, and how well. */
struct coverage {
	size_t slices;
	int64_t start, end, covered;
	int64_t host_time; /* `covered`, summed over hosts */
	int64_t longest;   /* the length of the longest slice */
	bool rolled_up;
	struct db_setup setup; /* of the last slice */
	uint32_t flags_any, flags_all;
	bool several_runs;
	uint64_t counters[DB_COUNTER_COUNT];
	uint64_t accounted_ns;	     /* sampled CPU time, in the slices that have DB_WATCHED_BUSY */
	bool partial;		     /* damaged files were left out, or a fleet lost rows */
	int64_t last_end;	     /* of the last slice */
	uint64_t last_slice;	     /* its number, in a database on disk */
	uint64_t pruned_below;	     /* in samples; see pp/scan/prune.h */
	uint32_t hosts;		     /* of a fleet */
	uint32_t dropped_from_times; /* see power_of_ten() */
};

struct profile {
	const struct query *query;
	struct db_tables tables; /* its strings, images and contexts */
	SET(struct location) locations;
	SET(struct line) lines;
	struct calls calls;
	SET(struct time_step) time_steps;
	SET(struct bucket) buckets;
	VEC(struct bucket) called; /* buckets that have callers, selected or not */
	SET(struct event_total) events;
	struct coverage coverage;
	VEC(struct milestone) milestones;
	uint32_t last_run;
	bool has_daemon_history;
	VEC(uint32_t) units;	    /* with BY_CGROUP: the systemd unit of each context */
	VEC(uint32_t) containers;   /* with BY_CGROUP: context_container() of each context */
	VEC(uint32_t) image_hashes; /* each image's content hash, which users see as its id */
	bool is_overlay;
};

/* Makes a profile to which more lines and strings can be added. It has its own copy of the lines
 * and strings, with the same numbers, and borrows everything else from `base`. */
void profile_overlay(const struct profile *base, struct profile *out);
void profile_release(struct profile *profile);

static inline const char *profile_text(const struct profile *profile, uint32_t number)
{
	return db_text(&profile->tables, number);
}

/* If a fleet's sums exceed 63 bits and the query `takes_units`, their last decimal digits are
 * dropped: from all nanoseconds that are summed over hosts, and from the weights of each event that
 * needs it. Given the number of those digits, this returns the unit. */
static inline uint64_t power_of_ten(uint32_t digits)
{
	return digits ? 10 * power_of_ten(digits - 1) : 1;
}

static inline const struct db_image *location_image(const struct profile *profile,
						    uint32_t location)
{
	return &profile->tables.images.at[profile->locations.at[location].image];
}

static inline const char *image_path(const struct profile *profile, uint32_t image)
{
	return profile_text(profile, profile->tables.images.at[image].path);
}

static inline const struct db_context *bucket_context(const struct profile *profile,
						      const struct bucket *bucket)
{
	return &profile->tables.contexts.at[bucket->context];
}

NOT_NULL const struct event_total *profile_event(const struct profile *profile, uint32_t name);
/* For the engine: adds a bucket's count to the profile's bucket with the same keys. */
void profile_add_bucket(struct profile *profile, struct bucket bucket);
/* Is quicker for many. They may lie in the profile's own array, from its length on. */
void profile_add_buckets(struct profile *profile, const struct bucket *buckets, size_t count);
/* For the engine: adds a bucket to its event's selected total. */
void profile_count_selected(struct profile *profile, const struct bucket *bucket);
/* Whether the event's weight is in nanoseconds. */
bool event_is_time(const struct profile *profile, const struct event_total *event);
/* Whether the event's weight says how much CPU time was used. */
bool event_is_cpu(const struct profile *profile, const struct event_total *event);
/* Whether every event with samples has this db_event_flag. */
bool profile_events_are(const struct profile *profile, uint32_t flag);
/* Returns the weight in decimal, with zeros for any dropped digits. */
struct shown show_weight(const struct event_total *event, uint64_t weight, bool has_commas);
uint64_t profile_samples(const struct profile *profile); /* counts only selected samples */
uint64_t profile_lost(const struct profile *profile);
/* Whether the selection matches the location's name, an alias, or a function it was inlined
 * into. */
bool selects_location(const struct profile *profile, const struct selection *selection,
		      const struct location *location);

static inline void count_add(struct count *sum, struct count more)
{
	sum->samples += more.samples;
	sum->weight += more.weight;
}

/* Orders counts hottest first. */
static inline int count_compare(struct count a, struct count b)
{
	return a.weight != b.weight ? COMPARE(b.weight, a.weight) : COMPARE(b.samples, a.samples);
}

/* Converts a weight into a number of samples of average weight, for formats that have only one
 * number per row. */
static inline uint64_t count_evenly(uint64_t weight, struct count whole)
{
	return whole.weight
		       ? (uint64_t)((double)weight / (double)whole.weight * (double)whole.samples +
				    0.5)
		       : 0;
}

static inline double count_percent(struct count part, struct count whole)
{
	return whole.weight ? 100.0 * (double)part.weight / (double)whole.weight : 0;
}
