/* Lets one group read a database. */
#pragma once

#include <sys/types.h>

#include "libcli/options.h"

#define DAEMON_DATABASE "/var/lib/everprof"
/* Where it exists, this group reads the system's database unless another is chosen. */
#define DEFAULT_GROUP "everprof"

/* The group may use the control socket too. */
#define CONTROL_MODE 0660

struct group_choice {
	bool made;
	gid_t id;
};

/* An option's setter: a name or a number, into a struct group_choice. */
cli_setter db_group_parse;
/* Gives the chosen group, or the default one, all that the database holds and will hold. With
 * neither, it changes nothing. Unless `thorough`, it trusts a directory that has that group. */
MUST_USE struct error *db_group_apply(int db, struct group_choice choice, bool thorough);
