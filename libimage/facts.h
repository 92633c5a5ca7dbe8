/* What an image's headers say. */
#pragma once

#include "libbase/cursor.h"

#define LONGEST_BUILD_ID 64
#define MAX_SEGMENTS 1024

enum image_flag {
	IMAGE_ALL_SYMBOLS = 1 << 0, /* it has a .symtab with local symbols */
	IMAGE_HAS_LINES = 1 << 1,
	IMAGE_ONLY_GO_LINES = 1 << 2, /* they are those of Go's runtime, and DWARF would say more */
	IMAGE_HAS_TEXT = 1 << 3,      /* a .text with contents, which a separate debug file lacks */
};

/* Executable bytes. */
struct segment {
	uint64_t offset; /* in the file */
	uint64_t size;
	uint64_t address; /* at link time */
};

/* All zeroes is empty. */
/* A module's start-up code lies at a random distance from the rest, so it gets addresses from here
 * on. */
#define MODULE_INIT_ADDRESS 0x40000000

struct image_facts {
	char build_id[2 * LONGEST_BUILD_ID + 1]; /* hex */
	char debuglink[256];			 /* a base name */
	uint32_t debuglink_crc;
	uint32_t flags;
	VEC(struct segment) segments;
};

/* Whether it is hex that may become part of a path. */
bool is_build_id(const char *text);
/* Gives false if no segment holds that offset. */
bool image_address(const struct image_facts *facts, uint64_t offset, uint64_t *address);
/* These bytes are both the worker's reply and the stored form. */
void image_facts_encode(const struct image_facts *facts, struct buf *out);
MUST_USE struct error *image_facts_decode(struct image_facts *facts, struct cursor *c);
void image_facts_release(struct image_facts *facts);
