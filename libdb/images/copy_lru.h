/* Decides which images keep their copies: the hottest, within a budget. An image's heat is its
 * count of samples, halved for each week since they were taken. Any thread may call these. */
#pragma once

#include "libdb/quota.h"

struct db_copy_lru;

/* `quota` is borrowed. */
NOT_NULL struct db_copy_lru *db_copy_lru_open(struct db_quota *quota);
void db_copy_lru_close(struct db_copy_lru *copy_lru);
struct db_quota *db_copy_lru_quota(const struct db_copy_lru *copy_lru);
/* Returns the bytes that symbols and copies may take together. */
uint64_t db_copy_lru_budget(struct db_copy_lru *copy_lru);

/* Adds samples to an image's heat. Returns true if the image has no copy, and is now much hotter
 * than when it was last refused one. */
bool db_copy_lru_warm(struct db_copy_lru *copy_lru, const char *id, uint64_t samples);
/* Whether a copy of this size would be admitted just now. */
bool db_copy_lru_has_room(struct db_copy_lru *copy_lru, const char *id, uint64_t bytes);
/* Claims room for a copy, and deletes the copies of much colder images if it must. */
bool db_copy_lru_admit(struct db_copy_lru *copy_lru, const char *id, uint64_t bytes);
/* Claims room that will be given back at once, and deletes nothing for it. */
bool db_copy_lru_borrow(struct db_copy_lru *copy_lru, uint64_t bytes);
/* Ends a claim of db_copy_lru_admit() or db_copy_lru_borrow(). Call it when the image's files are
 * final. */
void db_copy_lru_settle(struct db_copy_lru *copy_lru, const char *id, uint64_t bytes);

/* Deletes the coldest copies until `bytes` are freed. Returns false if there were none. */
bool db_copy_lru_yield(struct db_copy_lru *copy_lru, uint64_t bytes);
/* Stores the heats, and gives up copies if the budget or the file system has shrunk. */
void db_copy_lru_save(struct db_copy_lru *copy_lru);
/* Rescans images/. Call it after deleting images. */
void db_copy_lru_review(struct db_copy_lru *copy_lru);
/* Appends the ids of the images that have copies, coldest first. */
void db_copy_lru_list(struct db_copy_lru *copy_lru, struct texts *ids);
