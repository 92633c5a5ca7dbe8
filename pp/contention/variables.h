/* Finds the names of the variables and fields at data addresses. */
#pragma once

#include "libimage/image.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

struct variable_request {
	uint64_t address;
	uint32_t image;
	struct variable_at *answer;
};

/* The names are added to the profile's strings. */
void variables_name(struct symbolizer *symbolizer, struct profile *profile,
		    const struct variable_request *requests, size_t count);
