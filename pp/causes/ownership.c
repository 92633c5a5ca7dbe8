#include "pp/causes/ownership.h"

#include <fnmatch.h>

#include "pp/profile/frames.h"
#include "pp/profile/language.h"

/* Each list has globs, and ends with NULL. */

static const char *const runtime_files[] = { "libc.so*", "libc-*.so", "libc.musl*",  "ld-*",
					     "libm.so*", "libm-*.so", "libpthread*", "libstdc++*",
					     "libc++*",	 "libgcc_s*", "lib*malloc*", NULL };

/* These are often linked into the program itself. */
static const char *const runtime_names[] = {
	"__*",	     "_start",	  "_int_*",    "memset",	"memcpy",	    "memmove",
	"memcmp",    "memchr",	  "strlen",    "strcmp",	"malloc",	    "calloc",
	"realloc",   "free",	  "je_*",      "operator new*", "operator delete*", "*@plt",
	"std::*",    "* std::*",  "<std::*",   "core::*",	"<core::*",	    "alloc::*",
	"<alloc::*", "runtime.*", "runtime/*", "syscall.*",	"sync.*",	    "internal/*",
	"os.*",	     NULL
};

static const char *const library_files[] = { "/lib*/*.so*", "/usr/lib*/*.so*", NULL };

static const char *const library_scripts[] = { "",
					       "<*",
					       "node:*",
					       "*/site-packages/*",
					       "*/dist-packages/*",
					       "*/lib*/python3*",
					       "*/node_modules/*",
					       "/usr/share/nodejs/*",
					       "*/gems/*",
					       "*/lib/ruby/*",
					       "*/vendor/*",
					       "/usr/share/php/*",
					       "/usr/*/perl*",
					       NULL };

static const char *const library_methods[] = { "java.*",
					       "javax.*",
					       "jakarta.*",
					       "jdk.*",
					       "sun.*",
					       "com.sun.*",
					       "kotlin.*",
					       "scala.*",
					       "io.netty.*",
					       "org.springframework.*",
					       "org.apache.*",
					       "com.fasterxml.*",
					       "com.google.common.*",
					       NULL };

static const char *const entries[] = { "main", "main.main", "<module>", "<main>", "{main}", NULL };

static bool is_any(const char *const *globs, const char *text)
{
	while (*globs && fnmatch(*globs, text, 0) != 0)
		globs++;
	return *globs;
}

enum ownership ownership_of(const struct profile *profile, uint32_t number)
{
	const struct location *location = &profile->locations.at[number];
	const struct db_image *image = location_image(profile, number);
	const char *name = profile_text(profile, location->name);
	const char *path = profile_text(profile, image->path);

	if (image->kind == DB_IMAGE_CUT || streq(name, TRUNCATED) || streq(name, "[pruned]"))
		return OWNED_BY_NOBODY;
	if (db_image_is_kernels(image) || image->kind == DB_IMAGE_VDSO)
		return OWNED_BY_KERNEL;
	if (image_is_language(profile, location->image) && location->name)
		return is_any(library_scripts, profile_text(profile, location->defined_in)) ||
				       is_any(library_methods, name) || is_any(entries, name)
			       ? OWNED_BY_SCRIPT_LIBRARY
			       : OWNED_BY_SCRIPT_USER;
	if (!location->name || is_any(runtime_files, path_base(path)) ||
	    is_any(runtime_names, name))
		return OWNED_BY_RUNTIME;
	return is_any(library_files, path) || is_any(entries, name) ? OWNED_BY_LIBRARY
								    : OWNED_BY_USER;
}
