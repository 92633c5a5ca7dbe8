/* Reads the units and entries of .debug_info, for DWARF 2 to 5: enough to find inlined calls and
 * the layout of variables. Nothing is released; see struct image. */
#pragma once

#include "libbase/intmap.h"
#include "libimage/elf/elf_file.h"

/* The sections of one file, or one unit's parts of the sections of a .dwp package. */
struct dwarf {
	struct cursor info, abbrev, str, str_offsets, rnglists;
	struct cursor line, line_str, addr, ranges; /* which a split unit takes from its skeleton */
	bool big_endian;
	struct dwarf *shared;	/* the file into which dwz moved common parts, or NULL */
	VEC(struct unit) units; /* see dwarf_list_units() */
	struct intmap layouts;	/* by offset in `abbrev` */
};

struct unit {
	struct dwarf *dwarf;
	uint64_t start, first, end; /* offsets in `info` of its header, root entry and end */
	uint64_t abbrev;
	uint8_t version, offset_size, address_size;
	uint64_t split_id;
	const struct unit *skeleton; /* of a split unit */
	struct unit *split;	     /* of a skeleton, once it was supplied */

	/* Set by unit_open(). */
	struct layouts *layouts;
	uint64_t low_pc, addr_base, str_offsets_base, rnglists_base, ranges_base;
	uint64_t language;
};

/* The attributes that are kept. */
enum slot {
	AT_OTHER, /* where all others are dropped */
	AT_LOW_PC,
	AT_HIGH_PC,
	AT_RANGES,
	AT_SIBLING,
	AT_NAME,
	AT_LINKAGE_NAME,
	AT_ORIGIN, /* the abstract instance, or the declaration */
	AT_CALL_FILE,
	AT_CALL_LINE,
	AT_DECL_LINE,
	AT_DISCRIMINATOR,
	AT_STMT_LIST,
	AT_LANGUAGE,
	AT_COMP_DIR,
	AT_DWO_NAME,
	AT_DWO_ID,
	AT_ADDR_BASE,
	AT_STR_OFFSETS_BASE,
	AT_RNGLISTS_BASE,
	AT_RANGES_BASE,
	AT_TYPE,
	AT_LOCATION, /* of a variable, or of a member in its structure */
	AT_BIT_OFFSET,
	AT_BIT_SIZE,
	AT_BYTE_SIZE,
	AT_UPPER_BOUND,
	AT_COUNT,
	SLOTS
};

struct entry {
	struct unit *unit;
	uint64_t tag; /* 0 ends a list of children */
	bool has_children;
	uint64_t end;	  /* where its children, or the next entry, begin */
	uint32_t present; /* a bit for each slot */
	struct attribute {
		uint64_t form, value;
	} attributes[SLOTS];
};

/* Fills `units` from their headers. */
void dwarf_list_units(struct dwarf *dwarf);
/* Reads the root, and leaves `c` at its first child. Must precede unit_next(). */
bool unit_open(struct unit *unit, struct cursor *c, struct entry *root);
/* Returns false at the end of the unit, or where it is malformed. */
bool unit_next(struct unit *unit, struct cursor *c, struct entry *out);

/* Returns an entry of .debug_addr, or UINT64_MAX if there is none. */
uint64_t unit_address(const struct unit *unit, uint64_t index);

static inline uint64_t unit_number(const struct unit *unit, struct cursor *c, size_t size)
{
	return cursor_fixed(c, size, unit->dwarf->big_endian);
}

static inline bool entry_has(const struct entry *entry, enum slot slot)
{
	return entry->present >> slot & 1;
}

static inline uint64_t entry_number(const struct entry *entry, enum slot slot, uint64_t absent)
{
	return entry_has(entry, slot) ? entry->attributes[slot].value : absent;
}

/* These two need the attribute to be present. If it is not an address, entry_address() returns its
 * plain value. */
bool entry_has_address(const struct entry *entry, enum slot slot);
uint64_t entry_address(const struct entry *entry, enum slot slot);
/* Returns an empty string if the attribute is absent. */
const char *entry_text(const struct entry *entry, enum slot slot);
/* Returns an empty cursor if the attribute is absent or is not a block. */
struct cursor entry_block(const struct entry *entry, enum slot slot);
/* Returns a cursor at the entry's first child, for unit_next(). */
struct cursor entry_children(const struct entry *entry);
/* Reads the entry to which an attribute refers. `out` may be `entry`. */
bool entry_follow(const struct entry *entry, enum slot slot, struct entry *out);
