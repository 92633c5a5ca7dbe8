/* Which samples a query is about. A sample must match every option, and any one of its values. */
#pragma once

#include "libbase/os/cpus.h"
#include "libbase/wait_kind.h"
#include "pp/profile/source.h"

struct numbers {
	uint32_t *at;
	size_t len, cap;
};

/* Which frames a stack shows where an interpreter ran. The selection of code applies to those. */
enum frames {
	FRAMES_ALL,	 /* language frames in place of the interpreter's loop */
	FRAMES_LANGUAGE, /* only language frames, where a stack has any */
	FRAMES_NATIVE,	 /* no language frames */
	FRAMES_STORED,	 /* both the language frames and the loop, for passing samples on */
};

/* As in --frames. */
static const char *const frames_names[FRAMES_STORED] = { "all", "language", "native" };

struct selection {
	const char *database;  /* as the user named it */
	const char *directory; /* equal to `database`, or where an archive was unpacked */
	struct db_range range;
	struct sample_source *source; /* NULL for a database on disk */
	bool is_held_open; /* `directory` differs from `database`, but leads to that directory */
	bool is_named;	   /* the database was given with --db */
	struct texts events, images, apps, symbols, comms, build_ids, cgroups, units, hosts;
	struct texts containers, pods, namespaces, titles;
	bool cgroups_are_exact; /* `cgroups` do not match their descendants */
	unsigned waits; /* a bit for each enum wait_kind. If any is set, only waiting is selected */
	bool takes_asides; /* see db_is_aside(); even if no event is named */
	struct numbers pids, tids;
	struct cpu_list cpus;
	enum frames frames;
};

/* Everything in the latest run. */
#define SELECTION_DEFAULT    \
	((struct selection){ \
		.range = { .since = INT64_MIN, .until = INT64_MAX, .run = DB_RUN_LATEST } })

/* Whether a slice from `start` to `end` counts in that range of times. */
static inline bool span_is_in(int64_t start, int64_t end, int64_t since, int64_t until)
{
	return start < until && (end > since || start >= since);
}

bool selects_slice(struct db_range range, const struct db_tables *tables,
		   const struct db_slice *slice);
bool selects_host(const struct selection *selection, const char *host);
bool selects_slice_and_host(const struct selection *selection, struct db_range range,
			    const struct db_tables *tables, const struct db_slice *slice);
bool selects_event(const struct selection *selection, const char *event);
/* Returns the first of a context's labels that is selected as an event, or NULL. The caller frees
 * it. */
char *selected_label(const struct selection *selection, const char *labels);
/* Whether some of the samples that these event stats count may be selected. */
bool selects_stats(const struct selection *selection, const struct db_tables *tables,
		   const struct db_event_stats *stats);
bool selects_context(const struct selection *selection, const struct db_tables *tables,
		     const struct db_context *context);
/* `tid` and `cpu` are the real numbers plus one. */
bool selects_task(const struct selection *selection, uint32_t tid, uint32_t cpu);
bool selects_image(const struct selection *selection, const struct db_tables *tables,
		   const struct db_image *image);
/* `name` is `raw` demangled; both are empty for an address without a name. */
bool selects_symbol(const struct selection *selection, const char *name, const char *raw);
/* Moves each list that is empty in `to` from `from` to `to`. */
void selection_lend(struct selection *from, struct selection *to);
void selection_release(struct selection *selection);
