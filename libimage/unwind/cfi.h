/* DWARF's call frame information. */
#pragma once

#include "libimage/unwind/builder.h"

struct cfi_section {
	struct cursor bytes;
	uint64_t address;
	bool is_eh; /* .eh_frame, as against .debug_frame */
};

/* Adds a span for each function that can be read. Tells whether one was a signal's frame. */
bool cfi_compile(struct builder *b, const struct cfi_section *section);
/* The address of .eh_frame, from .eh_frame_hdr; or 0. */
uint64_t cfi_find_eh_frame(const struct machine *machine, const struct cfi_section *header);
