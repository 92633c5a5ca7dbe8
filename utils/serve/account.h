/* Lets the server give up root, and still read its database. */
#pragma once

#include <sys/types.h>

#include "pp/profile/selection.h"

struct account {
	char *name; /* NULL if the server is not root, and stays as it is */
	uid_t user;
	gid_t group, database_group;
	int database; /* held open, since the user may be unable to reach its path */
	char *database_path;
};

#define ACCOUNT_NONE ((struct account){ .database = -1 })

/* For root, chooses the user `name`, or else the one who ran sudo, or else nobody. It then opens
 * the worker's program and the database, and points the selection at the latter. */
MUST_USE struct error *account_prepare(const char *name, struct selection *selection,
				       struct account *out);
/* Becomes that user for good. The database's group is only borrowed for opening files: access() and
 * the programs that are started do not have it. */
MUST_USE struct error *account_enter(const struct account *account);
void account_release(struct account *account);
