/* Verifies a file of summaries, by summing what lies below it once more. */
#pragma once

#include "libdb/summary/period.h"

/* Returns an error if the period's file is damaged, or disagrees with the rows or with the
 * summaries of the shorter periods in it. A missing file is no error. */
MUST_USE struct error *db_summaries_verify(int db, const struct db_period *period);
