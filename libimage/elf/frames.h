/* Parses the entries of .eh_frame and .debug_frame, but not the instructions in them. */
#pragma once

#include "libbase/cursor.h"

#define FRAMES_NO_COMMON UINT64_MAX

struct frames {
	struct cursor bytes;
	uint64_t address;
	unsigned word;
	bool is_eh; /* .eh_frame, not .debug_frame */
	bool big_endian;
};

/* A common entry (CIE), which several functions share. */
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

/* Steps over an entry, and returns a cursor over the part after its id. Sets `common` to the
 * position of its common entry, or to FRAMES_NO_COMMON if it is a common entry itself. */
struct cursor frames_next(const struct frames *frames, struct cursor *all, uint64_t *common);
/* Both return false for an entry that cannot be read. */
bool frames_read_common(const struct frames *frames, uint64_t position, struct frames_common *out);
bool frames_read_function(const struct frames *frames, const struct frames_common *common,
			  struct cursor entry, struct frames_function *out);
/* Reads an encoded pointer. The cursor's data must start at the start of the section. */
uint64_t frames_pointer(const struct frames *frames, struct cursor *c, uint8_t encoding);
/* Reads the address of .eh_frame from .eh_frame_hdr. Returns 0 on failure. */
uint64_t frames_find(const struct frames *header);
