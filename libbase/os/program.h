/* Finding Everprof's other programs. */
#pragma once

/* Returns the path of program `name`, which `make install` puts in `installed_dir`. Looks first
 * beside the running program (a build tree), then in the running program's installation, which may
 * have been moved or staged. The caller frees the result. */
char *program_path(const char *name, const char *installed_dir);
