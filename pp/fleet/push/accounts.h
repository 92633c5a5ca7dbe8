/* The hosts that may push through a relay, from a file of lines NAME=PASSWORD. */
#pragma once

#include "libbase/error.h"
#include "libbase/strpool.h"

#define LONGEST_HOST 255

/* A zeroed struct admits nobody. */
struct accounts {
	struct strpool names;
	struct buf digests; /* of the passwords, in the order of the names */
};

/* `out` must start zeroed. Release it whatever the result. Errors never quote a password. */
MUST_USE struct error *accounts_read(const char *file, struct accounts *out);
/* Fails if the list, which was read from `file`, is empty. */
MUST_USE struct error *accounts_expect_some(const struct accounts *accounts, const char *file);
bool accounts_admit(const struct accounts *accounts, const char *name, const char *password);
void accounts_release(struct accounts *accounts);
