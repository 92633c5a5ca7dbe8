/* Loads a shared library on first use. Some libraries depend on dozens of others, and linking them
 * would slow the start of every command. */
#pragma once

#include "libbase/util.h"

#define DYNAMIC_NAME(name) #name,

/* EACH(DO) applies DO to the name of each function, without its prefix. `table` is a struct that
 * begins with pointers to those functions, in that order. Returns whether all were found. */
#define dynamic_load(table, library, prefix, EACH) \
	dynamic_fill(table, library, prefix, (const char *const[]){ EACH(DYNAMIC_NAME) NULL })

bool dynamic_fill(void *table, const char *library, const char *prefix, const char *const *names);
