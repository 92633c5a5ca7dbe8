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
	struct count calls;	     /* in what it called */
	struct count calls_for_line; /* less those that another call on its line has */
	uint32_t line;		     /* as in a place */
	const char *text;
	bool after_gap; /* the instruction before it is not listed */
};

/* One symbol of one build; or all of an image's addresses that have none. */
struct function {
	uint32_t event, image;
	uint32_t name; /* 0 for those without a symbol */
	uint32_t size;
	uint64_t start;
	struct spread count;
	uint32_t aliases, defined_in; /* as in a place */
	VEC(struct spot) spots;	      /* ascending; with instructions, one for each */
	VEC(uint32_t) calls;	      /* places */
	struct instructions instructions;
	uint32_t first_line;		/* of its entry */
	int64_t built;			/* when its binary was written; 0 if that is unknown */
	uid_t owner;			/* as in an opened_binary */
	const char *no_lines, *no_code; /* why it has none, or NULL */
};

struct listing {
	const struct profile *profile; /* listing_build() makes it `with_lines` */
	struct symbolizer *symbolizer;
	const struct annotate_settings *settings;
	VEC(struct function) functions; /* by event, hottest first */
	/* A function has the counts of all events, and is filed under the first. Otherwise it has
	 * those of its own event, in the first place of each spread. */
	bool is_side_by_side;
	struct profile with_lines; /* an overlay, with the lines that the listing has found */
	size_t hidden;		   /* by the threshold or the limit */
};
