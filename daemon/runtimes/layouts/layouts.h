/* The layouts of the interpreters that Everprof knows. The script `generate` in this directory
 * writes the .inc files from the interpreters' own headers and sources. */
#pragma once

#include "events/bpf/walker/layouts.h"
#include "libbase/language.h"

enum layout_flag {
	LAYOUT_THREADED = 1 << 0, /* free-threaded Python, or Perl with ithreads */
};

/* From 3.13, Python publishes its offsets in _PyRuntime. For a member of struct python_layout, this
 * says which 64-bit word there holds its value. */
#define UNKNOWN_VERSION "this release of Everprof does not know that version"

struct published_offset {
	uint16_t member; /* its offsetof(); a list ends with an entry whose `word` is 0 */
	uint16_t word;
};

#define MAX_PUBLISHED 32

/* One minor version, on both x86-64 and arm64 unless `machine` names one. */
struct known_layout {
	enum language language;
	uint16_t major, minor;
	uint16_t flags;
	uint16_t machine; /* as in ELF, or 0 */
	union layout layout;
	struct published_offset published[MAX_PUBLISHED];
};

/* Returns NULL for a version that is not known. */
const struct known_layout *layout_find(enum language language, unsigned major, unsigned minor,
				       unsigned flags, unsigned machine);
