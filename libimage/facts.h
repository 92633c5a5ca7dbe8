/* The facts in an image's headers: build id, debug link, segments and contents. */
#pragma once

#include "libbase/cursor.h"

#define LONGEST_BUILD_ID 64
#define MAX_SEGMENTS 1024

enum image_flag {
	IMAGE_ALL_SYMBOLS = 1 << 0, /* it has a .symtab with local symbols */
	IMAGE_HAS_LINES = 1 << 1,
	IMAGE_ONLY_GO_LINES = 1 << 2, /* the lines come from Go's table; DWARF would say more */
	IMAGE_HAS_TEXT = 1 << 3,      /* a .text with contents, which a separate debug file lacks */
	IMAGE_IS_SCRIPT = 1 << 4,     /* its symbols are the functions of a language */
};

/* An executable segment. */
struct segment {
	uint64_t offset; /* in the file */
	uint64_t size;
	uint64_t address; /* at link time */
};

/* A module's init code is loaded at a random distance from the rest, so it is given fixed addresses
 * that start here. */
#define MODULE_INIT_ADDRESS 0x40000000

struct image_facts {
	char build_id[2 * LONGEST_BUILD_ID + 1]; /* hex */
	char debuglink[256];			 /* a base name */
	uint32_t debuglink_crc;
	uint32_t flags;
	VEC(struct segment) segments;
};

/* Whether the text is a well-formed build id, and so safe to use in a path. */
bool is_build_id(const char *text);
/* Converts a file offset to a link-time address. Returns false if no segment holds the offset. */
bool image_address(const struct image_facts *facts, uint64_t offset, uint64_t *address);
/* These bytes are both the worker's reply and the stored form. */
void image_facts_encode(const struct image_facts *facts, struct buf *out);
MUST_USE struct error *image_facts_decode(struct image_facts *facts, struct cursor *c);
void image_facts_release(struct image_facts *facts);
