/* The labels that an event can attach to a sample. They are those of Arm's SPE, in its order. */
#pragma once

#include "libbase/buf.h"

#define DB_LABEL_COUNT 15

extern const char *const db_labels[DB_LABEL_COUNT];

/* Appends the names of these bits, separated by commas. */
void db_labels_name(uint32_t bits, struct buf *out);
