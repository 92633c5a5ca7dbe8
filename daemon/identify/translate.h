#pragma once

#include "daemon/identify/catalog.h"
#include "daemon/track/aggregator.h"

/* Turns the slice's files and offsets into images and addresses, waiting for the catalog. */
void translate_slice(struct catalog *catalog, struct raw_slice *slice);
