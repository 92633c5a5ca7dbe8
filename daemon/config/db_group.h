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

/* An option's setter. Parses a group name or number into a struct group_choice. */
cli_setter db_group_parse;
/* Assigns the database's present and future files to the chosen group, or else to the default
 * group. With neither, it changes nothing. Unless `thorough`, it skips a database whose directory
 * already has that group. */
MUST_USE struct error *db_group_apply(int db, struct group_choice choice, bool thorough);
