#include "daemon/runtimes/runtime.h"

#include <elf.h>
#include <stdio.h>

#include "daemon/runtimes/layouts/layouts.h"
#include "daemon/runtimes/layouts/v8.h"

#if defined __x86_64__
#define OWN_MACHINE EM_X86_64
#elif defined __aarch64__
#define OWN_MACHINE EM_AARCH64
#else
#define OWN_MACHINE UINT32_MAX
#endif

/* What a binary publishes holds for its exact build, so it overrules the table. */
static void apply_published(const struct known_layout *known, const struct interpreter *found,
			    union layout *layout)
{
	for (const struct published_offset *at = known->published; *found->published && at->word;
	     at++) {
		uint16_t value = (uint16_t)found->published[at->word % PUBLISHED_WORDS];

		memcpy((char *)layout + at->member, &value, sizeof(value));
	}
}

static const char *find_layout(const struct interpreter *found, union layout *out)
{
	bool is_threaded = found->flags & INTERPRETER_THREADED;
	const struct known_layout *known =
		layout_find(found->language, found->major, found->minor,
			    is_threaded ? LAYOUT_THREADED : 0, found->machine);

	if (found->machine != OWN_MACHINE)
		return "only 64-bit programs for x86-64 and arm64 have language frames";
	if (found->language == LANGUAGE_JAVA) /* see hotspot_learn() */
		return found->major < 8 || found->major == 23 || found->major == 24
			       ? UNKNOWN_VERSION
			       : "";
	if (found->language == LANGUAGE_JAVASCRIPT)
		return v8_layout_of(found, &out->v8);
	if (found->language == LANGUAGE_PHP && is_threaded)
		return "thread-safe builds of PHP have no language frames";
	if (!known)
		return UNKNOWN_VERSION;
	if (!found->roots[0])
		return "its binary does not export the interpreter's state";
	*out = known->layout;
	apply_published(known, found, out);
	return "";
}

void runtime_describe(const struct interpreter *found, struct runtime *out)
{
	bool is_free_threaded =
		found->language == LANGUAGE_PYTHON && (found->flags & INTERPRETER_THREADED);
	char patch[16] = "";

	*out = (struct runtime){ .table = { found->language,
					    found->language == LANGUAGE_JAVA ? found->major
									     : found->minor,
					    found->text_address,
					    found->text_offset,
					    found->text_size,
					    { found->roots[0], found->roots[1] },
					    found->indirect_roots },
				 .loop_is_unknown = found->flags & INTERPRETER_LOOP_UNKNOWN };
	memcpy(out->loops, found->loops, sizeof(out->loops));
	if (found->patch != UINT32_MAX)
		snprintf(patch, sizeof(patch), ".%u", found->patch);
	if (found->language == LANGUAGE_PYTHON && found->minor < 8)
		snprintf(out->version, sizeof(out->version), "3.7 or older");
	else
		snprintf(out->version, sizeof(out->version), "%u.%u%s%s", found->major,
			 found->minor, patch, is_free_threaded ? "t" : "");
	snprintf(out->problem, sizeof(out->problem), "%s", find_layout(found, &out->table.layout));
}
