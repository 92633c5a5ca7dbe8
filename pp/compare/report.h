/* The output of `everprof diff`, as text or JSON. */
#pragma once

#include "pp/compare/difference.h"
#include "pp/format/style.h"

struct diff_settings {
	struct key_list keys;
	bool is_json;
	bool shows_noise;
	bool is_tree;
	uint64_t limit; /* the most rows or trees for each event; 0 for no limit */
};

void diff_write(const struct profile *profiles[SIDES], const struct comparison *comparison,
		const struct diff_settings *settings, struct page *page);
