/* `everprof changes`, for people or for programs. */
#pragma once

#include "pp/changes/shifts.h"
#include "pp/format/style.h"

struct changes_settings {
	double least;
	uint64_t limit; /* of functions for each shift; 0 for all */
	bool is_json;
};

void changes_write(const struct shifts *shifts, const struct changes_settings *settings,
		   struct page *page);
