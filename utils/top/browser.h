/* The state and contents of `everprof top`, independent of how they are drawn. */
#pragma once

#include "pp/annotate/listing.h"
#include "pp/format/style.h"
#include "utils/top/incidents.h"

enum depth {
	AT_GROUPS,
	AT_SYMBOLS,
	AT_CODE,
	DEPTHS
};

enum code_form {
	SHOWS_SOURCE,
	SHOWS_ASSEMBLY,
	SHOWS_CALLERS,
};

/* The group and symbol that Enter on a row narrows the selection to. Either may be NULL. */
struct lead {
	char *group, *symbol;
};

struct level {
	size_t cursor, scroll;
	char filter[128];
	struct lead chosen; /* the row that led here */
};

struct browser {
	const struct query *query;
	const struct annotate_settings *sources;
	struct symbolizer *symbolizer;
	size_t grouping;
	enum code_form form;
	enum depth depth;
	struct level levels[DEPTHS];
	bool is_live;			  /* the window ends with the newest slice */
	int64_t until, length;		  /* of the window */
	int64_t shown_since, shown_until; /* the window, widened to whole slices */
	struct db_range held;
	struct tour tour;

	/* Set by browser_load(). The lines are escaped, and coloured as in a struct page. */
	struct texts header, lines;
	char *titles;		/* the column titles; NULL at depth AT_CODE */
	VEC(struct lead) leads; /* one for each line; empty at depth AT_CODE */
	char *trouble;		/* an error or a note; or NULL */
};

/* Starts at the query's range, or else live. */
MUST_USE struct error *browser_open(struct browser *browser);
void browser_load(struct browser *browser);
/* Each of these changes what the next browser_load() shows. */
void browser_step(struct browser *browser, int windows);
void browser_resize(struct browser *browser, bool wider);
MUST_USE struct error *browser_go_to(struct browser *browser, const char *when);
MUST_USE struct error *browser_go_to_incident(struct browser *browser);
void browser_regroup(struct browser *browser);
bool browser_enter(struct browser *browser);
bool browser_leave(struct browser *browser);

/* Appends the path to the current level, such as "by image > libc.so.6 > memcpy". */
void browser_put_trail(const struct browser *browser, struct buf *out);
void browser_release(struct browser *browser);
