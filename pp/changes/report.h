/* The output of `everprof changes`, as text or JSON. */
#pragma once

#include "pp/changes/shifts.h"
#include "pp/format/style.h"
#include "pp/incidents/incident.h"

struct changes_settings {
	double least;
	uint64_t limit; /* the most incidents to list, and functions for each shift; 0 for all */
	bool is_json;
};

void changes_write(const struct shifts *shifts, const struct incidents *incidents,
		   const struct changes_settings *settings, struct page *page);
