/* Measures what a database takes on disk. */
#pragma once

#include "libdb/quota.h"

/* Corrects the quota's account from the disk. Call it after deleting files. */
void db_measure(struct db_quota *quota, const struct db_manifest *manifest);
