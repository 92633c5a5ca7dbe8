/* Corrects, on reading, the weights that format 1 holds for a timer whose rate had been lowered.
 * Without DB_EVENT_WEIGHED, such samples weigh what they would have at the full rate, while their
 * event stats have the lowered rate. It also clears the CPU time of a cycles event that leaves out
 * some code. */
#pragma once

#include "libdb/format/tables.h"

/* Corrects the event stats of tables that were just decoded, and notes the corrections that their
 * rows need. */
void db_reweigh_stats(struct db_tables *tables);
/* Returns the true weight of each sample of a slice and context, or 0 if the stored weight is
 * right. */
uint64_t db_true_period(const struct db_tables *tables, uint32_t slice, uint32_t context);
