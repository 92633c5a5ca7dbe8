/* The columns of events that stand side by side. */
#pragma once

#include "pp/format/table.h"
#include "pp/group/side_by_side.h"

/* Adds columns for each event: its samples, their share, and its ratio to another event if it has
 * one. `prefix` goes before the event's name. */
void spread_columns(struct table *table, const struct profile *profile, const char *prefix,
		    bool with_cores);
/* `row` supplies the covered time for the cores columns. It is NULL if the table has none. */
void spread_cells(struct table *table, const struct profile *profile, const struct spread *spread,
		  const struct group *row, enum style style);
/* Adds a count's two cells, samples and percent. They are empty if there are no samples. */
void count_cells(struct table *table, struct count count, double percent, enum style style);
