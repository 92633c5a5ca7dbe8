#include "pp/profile/frames.h"

#include "libbase/text/text.h"
#include "libdb/format/truncation.h"

/* Whether a thread's stack begins with this function. */
static bool is_entry(const char *name)
{
	static const char *const entries[] = { "_start",	 "clone",	  "clone3",
					       "__clone",	 "__clone3",	  "thread_start",
					       "runtime.goexit", "runtime.mstart" };

	for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
		const char *rest = text_after(name, entries[i]);

		if (rest && (!*rest || streq(rest, ".abi0")))
			return true;
	}
	return false;
}

char *frame_label(const struct profile *profile, uint32_t location)
{
	return code_label(profile, profile->locations.at[location].image,
			  profile->locations.at[location].name);
}

char *code_label(const struct profile *profile, uint32_t number, uint32_t name)
{
	const struct db_image *image = &profile->tables.images.at[number];
	const char *base = path_base(profile_text(profile, image->path));

	if (image->kind == DB_IMAGE_CUT && text_after(base, "[truncated"))
		return estrdup(TRUNCATED);
	if (name)
		return estrdup(profile_text(profile, name));
	return eformat(*base == '[' ? "%s" : "[%s]", base);
}

/* A frame-pointer walk cannot tell whether it reached the start of the stack, so its stacks are
 * marked as truncated. The mark is needless above a known entry function. */
bool frame_is_needless_cut(const struct profile *profile, uint32_t location, uint32_t callee)
{
	return location_image(profile, location)->kind == DB_IMAGE_CUT &&
	       streq(profile_text(profile, location_image(profile, location)->path),
		     db_truncation_of(DB_CUT_FRAME_POINTERS)->path) &&
	       is_entry(profile_text(profile, profile->locations.at[callee].raw_name));
}

uint32_t call_shown(const struct profile *profile, uint32_t call, uint32_t callee)
{
	const struct call *next = call ? &profile->calls.at[call - 1] : NULL;

	return next && !next->caller && frame_is_needless_cut(profile, next->location, callee)
		       ? 0
		       : call;
}
