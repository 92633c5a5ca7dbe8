/* Which samples a question is about. Values of one option are alternatives; options all apply. */
#pragma once

#include "libbase/cpus.h"
#include "libdb/view.h"

struct numbers {
	uint32_t *at;
	size_t len, cap;
};

struct selection {
	const char *database;  /* as the user named it */
	const char *directory; /* the same; or for an archive, where it was unpacked */
	struct db_range range;
	struct texts events, images, apps, symbols, comms, build_ids, cgroups, units;
	struct numbers pids, tids;
	struct cpu_list cpus;
};

/* Everything in the latest run. */
#define SELECTION_DEFAULT    \
	((struct selection){ \
		.range = { .since = INT64_MIN, .until = INT64_MAX, .run = DB_RUN_LATEST } })

bool selects_slice(struct db_range range, const struct db_tables *tables,
		   const struct db_slice *slice);
bool selects_event(const struct selection *selection, const char *event);
/* The first of a context's labels that is asked for as an event, to be freed; or NULL. */
char *selected_label(const struct selection *selection, const char *labels);
/* Whether some of its samples may be selected. */
bool selects_tally(const struct selection *selection, const struct db_tables *tables,
		   const struct db_tally *tally);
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
void selection_release(struct selection *selection);

/* The systemd unit or container that a cgroup belongs to, to be freed; or NULL. */
char *cgroup_unit(const char *path);
/* A cgroup's path or unit for people, to be freed: without systemd's \xNN escapes, and with the
 * ids of containers cut short. */
char *cgroup_readable(const char *path);
