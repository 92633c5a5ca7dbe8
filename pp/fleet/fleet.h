/* A fleet's ClickHouse as the upstream of a selection's samples. */
#pragma once

#include "pp/profile/selection.h"

/* Connects to the selection's database, gives the selection its upstream, and narrows its range by
 * the values of --since and --until, which may be NULL. */
MUST_USE struct error *fleet_open(struct selection *selection, const char *since,
				  const char *until);
