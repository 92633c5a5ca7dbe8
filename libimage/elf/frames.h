/* The entries of .eh_frame and .debug_frame, short of the instructions in them. */
#pragma once

#include "libbase/cursor.h"

#define FRAMES_NO_COMMON UINT64_MAX

struct frames {
	struct cursor bytes;
	uint64_t address;
	unsigned word;
	bool is_eh; /* .eh_frame, as against .debug_frame */
	bool big_endian;
};

/* What the functions of a compilation unit share. */
struct frames_common {
	uint64_t code_unit, link;
	int64_t data_unit;
	uint8_t encoding;
	bool has_augmentation, is_signal;
	struct cursor code;
};

struct frames_function {
	uint64_t start, size;
	struct cursor code;
};

/* Steps over an entry, and gives a cursor that ends with it and stands after its id. `common` is
 * the position of its common entry, or FRAMES_NO_COMMON if it is one. */
struct cursor frames_next(const struct frames *frames, struct cursor *all, uint64_t *common);
/* Both give false for an entry that cannot be read. */
bool frames_read_common(const struct frames *frames, uint64_t position, struct frames_common *out);
bool frames_read_function(const struct frames *frames, const struct frames_common *common,
			  struct cursor entry, struct frames_function *out);
/* The cursor must start where the section does. */
uint64_t frames_pointer(const struct frames *frames, struct cursor *c, uint8_t encoding);
/* The address of .eh_frame, from .eh_frame_hdr; or 0. */
uint64_t frames_find(const struct frames *header);
