/* Corrects, on reading, the weights that format 1 holds for a timer whose rate had been lowered.
 * Without DB_EVENT_WEIGHED, such samples weigh what they would have at the full rate, while their
 * tally has the lowered one. It also takes the CPU time from cycles that leave out some code. */
#pragma once

#include "libdb/format/tables.h"

/* Corrects the tallies of tables that were just decoded, and notes what their rows need. */
void db_reweigh_stats(struct db_tables *tables);
/* Gives what each sample of that slice and context weighs; 0 if its stored weight is right. */
uint64_t db_true_period(const struct db_tables *tables, uint32_t slice, uint32_t context);
