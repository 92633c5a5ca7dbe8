/* What an event may say of a sample beyond its own name. Arm's SPE has these, in this order. */
#pragma once

#include "libbase/buf.h"

#define DB_LABEL_COUNT 15

extern const char *const db_labels[DB_LABEL_COUNT];

/* Appends the names of these bits, parted by commas. */
void db_labels_name(uint32_t bits, struct buf *out);
