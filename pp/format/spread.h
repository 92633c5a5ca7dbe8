/* The columns of events that stand side by side. */
#pragma once

#include "pp/format/table.h"
#include "pp/group/side_by_side.h"

/* For each event its samples, their share, and its ratio to another if it has one. `prefix` goes
 * before its name. */
void spread_columns(struct table *table, const struct profile *profile, const char *prefix,
		    bool with_cores);
/* `row` gives the time for the cores; NULL if there are no such columns. */
void spread_cells(struct table *table, const struct profile *profile, const struct spread *spread,
		  const struct group *row, enum style style);
/* The two cells of one count; empty for no samples. */
void count_cells(struct table *table, struct count count, double percent, enum style style);
