/* The steps of reading one part into a profile, which rows and ticks share. */
#pragma once

#include "pp/profile/profile.h"

#define LEFT_OUT UINT32_MAX
#define UNSEEN (UINT32_MAX - 1)

/* The state of a whole scan. Set the first three, and leave the rest zero. */
struct scanner {
	struct profile *profile;
	unsigned keys;
	struct texts *notes;
	VEC(bool) may_name_more; /* by image */
};

/* One part, and what its entries have become in the profile. */
struct scan {
	struct scanner *scanner;
	struct db_segment segment;
	uint32_t *time_steps, *contexts; /* or LEFT_OUT */
	uint32_t *calls;		 /* by frame number */
};

/* Finds the places of one image's addresses, fastest in ascending order. */
struct locator {
	struct scan *scan;
	uint32_t image;
	const struct symtab *symbols; /* NULL if no names are needed */
	bool keeps_unnamed;	      /* apart, because they may yet get names */
	bool is_detailed;	      /* `symbol` is among the query's */
	const struct symbol *symbol;
	uint64_t address;
	uint32_t location; /* of those two; LEFT_OUT at first */
};

/* Opens the query's database, and tells the profile which runs that has. */
MUST_USE struct error *scan_open(struct profile *profile, struct db_range range,
				 struct db_snapshot **out);
void scanner_release(struct scanner *scanner);
void scan_release(struct scan *scan);
/* Gives false if the part has nothing in the range. */
bool scan_slices(struct scan *scan, struct db_range range);
/* Makes them all UNSEEN. */
void scan_begin_contexts(struct scan *scan);
/* Gives its number in the profile, or LEFT_OUT. */
uint32_t scan_context(struct scan *scan, struct db_context context);
/* Fills `calls`. */
MUST_USE struct error *scan_frames(struct scan *scan);
struct locator locator_for(struct scan *scan, uint32_t image, const struct symtab *symbols);
uint32_t locator_find(struct locator *locator, uint64_t address);
/* Takes over the error, if any. */
void scan_note_damage(struct scanner *scanner, struct error *err);
