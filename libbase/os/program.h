/* Finding Everprof's other programs. */
#pragma once

/* The path of program `name`, which `make install` puts in `installed_dir`. Looks beside the
 * running program (a build tree), then in the same installation if that was moved or staged. The
 * caller frees the result. */
char *program_path(const char *name, const char *installed_dir);
