/* From the name that a user gives to a database's directory. */
#pragma once

#include "libbase/error.h"

#define DB_FLEET "clickhouse://"
#define DB_FLEET_SECURE "clickhouses://"

/* Whether it is no path, but the address of a fleet's store. */
bool db_is_fleet(const char *name);
/* For what needs a database on disk. The error does not repeat the address. */
MUST_USE struct error *db_refuse_fleet(const char *name);
/* Opens the directory of an existing database. The error tells a missing path, a directory that is
 * no database and a lack of permission apart. */
MUST_USE struct error *db_open_directory(const char *path, int *out);
