/* Which images deserve their copies: the hottest, within a budget. An image's heat is its count of
 * samples, halved for each week since they were taken. Any thread may call these. */
#pragma once

#include "libdb/quota.h"

struct db_ledger;

/* `space` is borrowed. */
NOT_NULL struct db_ledger *db_ledger_open(struct db_space *space);
void db_ledger_close(struct db_ledger *ledger);
struct db_space *db_ledger_space(const struct db_ledger *ledger);
/* What names and copies may take together. */
uint64_t db_ledger_budget(struct db_ledger *ledger);

/* Counts samples. Gives true if the image has no copy, and is now much hotter than when it was last
 * refused one. */
bool db_ledger_warm(struct db_ledger *ledger, const char *id, uint64_t samples);
/* Whether a copy of this size would be admitted just now. */
bool db_ledger_has_room(struct db_ledger *ledger, const char *id, uint64_t bytes);
/* Claims room for a copy, at the cost of much colder images' copies if it must. */
bool db_ledger_admit(struct db_ledger *ledger, const char *id, uint64_t bytes);
/* Claims room that will be given back at once, and deletes nothing for it. */
bool db_ledger_borrow(struct db_ledger *ledger, uint64_t bytes);
/* Ends either claim, once the image's directory is as it will stay. */
void db_ledger_settle(struct db_ledger *ledger, const char *id, uint64_t bytes);

/* Deletes the coldest copies until `bytes` are freed. Gives false if there were none. */
bool db_ledger_yield(struct db_ledger *ledger, uint64_t bytes);
/* Stores the heats, and gives up copies if the budget or the file system has shrunk. */
void db_ledger_save(struct db_ledger *ledger);
/* Looks at the disk again. Call it after deleting images. */
void db_ledger_review(struct db_ledger *ledger);
/* Appends the ids of the images that have copies, coldest first. */
void db_ledger_list(struct db_ledger *ledger, struct texts *ids);
