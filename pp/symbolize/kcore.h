/* Reads the running kernel's code when there is no vmlinux. */
#pragma once

#include "libbase/symtab.h"

/* Copies the text, and nothing else, from /proc/kcore into an ELF file in memory, whose addresses
 * are offsets from its start. Fails unless the running kernel is the one with that image id. */
MUST_USE struct error *kcore_snapshot(const char *id, int *out, struct symtab *symbols);
