/* The functions that an annotation shows, with their counts by address and by line. */
#pragma once

#include <sys/types.h>

#include "libimage/image.h"
#include "pp/group/side_by_side.h"
#include "pp/symbolize/symbolizer.h"

struct annotate_settings {
	bool source, assembly;
	bool whole; /* files and functions, not only their hot regions */
	bool json;
	uint64_t context; /* lines or instructions around a hot one */
	double threshold;
	uint64_t limit;
	struct texts source_dirs;
	struct texts source_maps; /* each OLD=NEW */
	const char *output_dir;
};

static inline void annotate_settings_release(struct annotate_settings *settings)
{
	texts_release(&settings->source_dirs);
	texts_release(&settings->source_maps);
}

/* A sampled address, or an instruction. */
struct spot {
	uint64_t address;
	struct spread count;
	struct count calls;	     /* the samples in its callees */
	struct count calls_for_line; /* `calls`, less what another call on its line counts */
	uint32_t line;		     /* as in struct location */
	const char *text;
	bool after_gap; /* the instruction before it is not listed */
};

/* One symbol of one build, or all of an image's addresses that have no symbol. */
struct function {
	uint32_t event, image;
	uint32_t name; /* 0 for addresses without a symbol */
	uint32_t size;
	uint64_t start;
	struct spread count;
	uint32_t aliases, defined_in; /* as in struct location */
	VEC(struct spot) spots;	      /* ascending; after disassembly, one per instruction */
	VEC(uint32_t) calls;	      /* the locations of its calls */
	struct instructions instructions;
	uint32_t first_line;		/* of its entry */
	int64_t built;			/* when its binary was written; 0 if that is unknown */
	uid_t owner;			/* as in an opened_binary */
	const char *no_lines, *no_code; /* why it has no lines or no code; or NULL */
};

struct listing {
	const struct profile *profile; /* listing_build() points this at `with_lines` */
	struct symbolizer *symbolizer;
	const struct annotate_settings *settings;
	VEC(struct function) functions; /* by event, hottest first */
	/* If set, a function has the counts of all events, and is filed under the first event.
	 * Otherwise it has only its own event's counts, in the first element of each spread. */
	bool is_side_by_side;
	struct profile with_lines; /* an overlay, with the lines that the listing has found */
	size_t hidden;		   /* functions left out by the threshold or the limit */
};
