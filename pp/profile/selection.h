/* Which samples a question is about. Values of one option are alternatives; options all apply. */
#pragma once

#include "libbase/os/cpus.h"
#include "pp/profile/source.h"

struct numbers {
	uint32_t *at;
	size_t len, cap;
};

struct selection {
	const char *database;  /* as the user named it */
	const char *directory; /* the same; or for an archive, where it was unpacked */
	struct db_range range;
	struct sample_source *source; /* NULL for a database on disk */
	bool is_named;		      /* by --db */
	struct texts events, images, apps, symbols, comms, build_ids, cgroups, units, hosts;
	bool cgroups_are_exact; /* without their descendants */
	struct numbers pids, tids;
	struct cpu_list cpus;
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
/* The first of a context's labels that is asked for as an event, to be freed; or NULL. */
char *selected_label(const struct selection *selection, const char *labels);
/* Whether some of its samples may be selected. */
bool selects_stats(const struct selection *selection, const struct db_tables *tables,
		   const struct db_event_stats *stats);
bool selects_context(const struct selection *selection, const struct db_tables *tables,
		     const struct db_context *context);
/* Both are plus one. */
bool selects_task(const struct selection *selection, uint32_t tid, uint32_t cpu);
bool selects_image(const struct selection *selection, const struct db_tables *tables,
		   const struct db_image *image);
/* `name` is `raw` demangled; both are empty for an address without a name. */
bool selects_symbol(const struct selection *selection, const char *name, const char *raw);
/* Whether it asks for more than a range, events and applications. */
bool selection_needs_detail(const struct selection *selection);
/* Moves each list that `to` lacks. */
void selection_lend(struct selection *from, struct selection *to);
void selection_release(struct selection *selection);
