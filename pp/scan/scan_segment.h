/* The steps of reading one segment into a profile, shared by all scans. */
#pragma once

#include "libdb/summary/plan.h"
#include "pp/profile/wanted.h"
#include "pp/scan/framing.h"

#define LEFT_OUT DB_UNUSED
#define UNSEEN (UINT32_MAX - 1)

/* The state of a whole scan. Set the first three members, and leave the rest zero. */
struct scanner {
	struct profile *profile;
	unsigned keys;
	struct texts *notes;
	size_t damages;		 /* how often any was met */
	VEC(bool) may_name_more; /* by image */
};

/* One segment, and the numbers that its entries have in the profile. */
struct scan {
	struct scanner *scanner;
	struct db_segment *segment;
	const uint32_t *time_steps; /* by slice; may be LEFT_OUT */
	uint32_t *contexts;	    /* the same by context, or UNSEEN */
	bool moves_samples;	    /* they may count for other code than their rows name */
	struct framing framing;
	struct shown_stack *stacks; /* by frame number; NULL if the frames are not needed */
	/* By frame number, if the query needs the calls of a wanted function, and it has any. */
	bool *is_below_wanted;
};

/* Finds the locations of one image's addresses, fastest in ascending order. */
struct locator {
	struct scan *scan;
	uint32_t image;
	enum frame_role role;
	const struct symtab *symbols; /* NULL if no names are needed */
	bool keeps_unnamed;	      /* keep unnamed addresses apart: they may get names later */
	bool is_detailed;	      /* `symbol` is in the query's `detailed` */
	bool wants_all;
	struct wanted_ahead wanted;
	const struct wanted_range *skipped_to;
	size_t ahead; /* the first symbol that ends after the last address */
	const struct symbol *symbol;
	uint64_t address;
	uint32_t location; /* of `symbol` and `address`; LEFT_OUT at first */
};

/* Opens a snapshot of the query's database, and records in the profile which runs it has. */
MUST_USE struct error *scan_open(struct profile *profile, struct db_range range,
				 struct db_snapshot **out);
void scanner_release(struct scanner *scanner);
void scan_release(struct scan *scan);
/* Whether a query could name more of an image of the profile than the database does. */
bool scanner_may_name_more(struct scanner *scanner, uint32_t image);
bool scan_selects_any_context(const struct scan *scan);
/* Marks all of the segment's contexts as UNSEEN. */
void scan_begin_contexts(struct scan *scan);
/* Returns the context's number in the profile, or LEFT_OUT. */
uint32_t scan_context(struct scan *scan, struct db_context context);
/* Fills in one of `contexts`, and returns whether it is selected. */
bool scan_has_context(struct scan *scan, uint32_t number);
/* Fills `stacks`, if the query needs them in this segment. */
MUST_USE struct error *scan_frames(struct scan *scan);
/* Call after scan_frames(). */
bool scan_needs_image(const struct scan *scan, uint32_t image);
struct locator locator_for(struct scan *scan, uint32_t image, const struct symtab *symbols);
/* Call before reading each row. Returns false if none of the rest is wanted. */
bool locator_skip(struct locator *locator, struct row_reader *reader);

static inline bool locator_wants(struct locator *locator, const struct db_row *row)
{
	const bool *is_below = locator->scan->is_below_wanted;

	return locator->wants_all || wanted_has(&locator->wanted, row->address) ||
	       (is_below && is_below[row->caller]);
}

uint32_t locator_find(struct locator *locator, uint64_t address);
/* Returns the location and the caller under which a row is shown. `caller` is a frame number. */
struct call locator_place(struct locator *locator, uint64_t address, uint32_t caller);
/* If there is an error, notes it, marks the profile as partial, and frees the error. */
void scan_note_damage(struct scanner *scanner, struct error *err);
