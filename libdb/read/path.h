/* Turns the name that a user gives for a database into an open directory. */
#pragma once

#include "libbase/error.h"

#define DB_FLEET "clickhouse://"
#define DB_FLEET_SECURE "clickhouses://"

/* Whether the name is the address of a fleet's store rather than a path. */
bool db_is_fleet(const char *name);
/* Fails if the name is a fleet's address, for commands that need a database on disk. The error does
 * not repeat the address. */
MUST_USE struct error *db_refuse_fleet(const char *name);
/* Opens the directory of an existing database. The error distinguishes a missing path, a directory
 * that is not a database, and a lack of permission. */
MUST_USE struct error *db_open_directory(const char *path, int *out);
