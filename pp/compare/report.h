/* `everprof diff`: a comparison, for people or for programs. */
#pragma once

#include "pp/compare/difference.h"
#include "pp/format/style.h"

struct diff_settings {
	struct key_list keys;
	bool is_json;
	bool shows_noise;
	uint64_t limit; /* for each event; 0 for none */
};

void diff_write(const struct profile *profiles[SIDES], const struct comparison *comparison,
		const struct diff_settings *settings, struct page *page);
