/* Finds the vmlinux of a sampled kernel, or the .ko of a module, by its build id. */
#pragma once

#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* Does the work of binary_open() for a kernel or a module. */
struct opened_binary vmlinux_open(struct symbolizer *symbolizer, const struct profile *profile,
				  uint32_t number, bool wants_code);
