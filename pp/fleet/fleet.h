/* Makes a fleet's ClickHouse the source of a selection's samples. */
#pragma once

#include "pp/profile/selection.h"

/* Connects to the selection's database, sets the selection's `source`, and narrows its range by the
 * values of --since and --until, which may be NULL. */
MUST_USE struct error *fleet_open(struct selection *selection, const char *since,
				  const char *until);
