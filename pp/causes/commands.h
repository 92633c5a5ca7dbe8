/* Writes the commands with which a user goes on from a change. */
#pragma once

#include "pp/causes/culprit.h"

/* Appends the options that lead to a selection's database, hosts and frames, each after a space. */
void put_source_options(const struct selection *selection, struct buf *out);
/* Appends "--since TIME --until TIME" for the slices that lie between those times. */
void put_range_options(int64_t since, int64_t until, struct buf *out);
/* Each returns a command, which the caller frees. `options` is empty, or starts with a space. */
char *diff_command(const char *options, const struct sides *sides);
char *annotate_command(const char *options, const struct culprit *culprit, int64_t since,
		       int64_t until);
