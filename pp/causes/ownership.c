#include "pp/causes/ownership.h"

#include <fnmatch.h>

#include "pp/profile/clones.h"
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

static enum ownership ownership_of(const struct profile *profile, uint32_t number)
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

struct owned_frame *frames_with_owners(const struct profile *profile, struct strpool *names)
{
	struct owned_frame *frames = ecalloc(profile->locations.len, sizeof(*frames));

	for (uint32_t i = 0; i < profile->locations.len; i++) {
		const struct location *location = &profile->locations.at[i];
		const char *path = image_path(profile, location->image);
		scoped(free_pointer) char *label = frame_label(profile, i);
		uint32_t file = language_file(profile, location);
		scoped(free_pointer) char *script =
			source_across_releases(profile_text(profile, file));

		if (!file)
			name_across_builds(label);
		scoped(free_pointer) char *name = eformat("%s\n%s", label, script);

		frames[i] =
			(struct owned_frame){ strpool_add(names, name), ownership_of(profile, i),
					      .is_named = location->name };
		frames[i].hides_user =
			!location->name && location_image(profile, i)->kind == DB_IMAGE_ELF &&
			!is_any(library_files, path) && !is_any(runtime_files, path_base(path));
	}
	return frames;
}

/* Returns what to call the work below a more telling function. `entry` is the outermost frame that
 * is as telling as the one that is charged so far. */
static uint32_t callee_below(const struct owned_frame *frames, const struct blame *blame,
			     uint32_t entry, enum ownership above)
{
	switch (frames[blame->charged].owner) {
	case OWNED_BY_KERNEL:
		return blame->charged;
	case OWNED_BY_LIBRARY: /* below a script, its entry is the interpreter's own */
		return above > OWNED_BY_USER ? blame->charged : entry;
	case OWNED_BY_USER:
		return blame->callee;
	default:
		return frames[entry].is_named ? entry : blame->callee;
	}
}

struct blame blame_of(const struct profile *profile, const struct owned_frame *frames,
		      const struct bucket *bucket)
{
	struct blame blame = { bucket->location, bucket->location, bucket->location };
	uint32_t entry = bucket->location;
	bool is_stripped = false;

	for (uint32_t call = bucket->caller; call; call = profile->calls.at[call - 1].caller) {
		uint32_t at = profile->calls.at[call - 1].location;
		const struct owned_frame *charged = &frames[blame.charged];

		/* If the user's function has no name, the library's entry tells more than a caller.
		 */
		if (frames[at].hides_user && charged->owner == OWNED_BY_LIBRARY && !is_stripped) {
			blame = (struct blame){ entry, entry, entry };
			is_stripped = true;
		} else if (frames[at].owner > charged->owner &&
			   !(is_stripped && frames[at].owner == OWNED_BY_USER)) {
			blame = (struct blame){
				at, callee_below(frames, &blame, entry, frames[at].owner), at
			};
			entry = at;
		} else if (frames[at].owner == charged->owner && frames[at].is_named) {
			entry = at;
			blame.caller =
				frames[blame.caller].name == charged->name ? at : blame.caller;
			blame.charged = charged->is_named ? blame.charged : at;
		}
	}
	return blame;
}
