/* Finds the user's function behind a change in a service. Each sample is charged to the innermost
 * function that the user wrote, so that the time in memset() or an interpreter goes to its caller.
 */
#pragma once

#include "pp/causes/services.h"
#include "pp/compare/comparer.h"
#include "pp/symbolize/symbolizer.h"

#define GAINS_FIRST 1.05 /* ranks a gain above the equal loss that it causes elsewhere */

/* The two stretches of time to compare. */
struct sides {
	int64_t since[SIDES], until[SIDES];
};

/* A zeroed struct says that no function was found. */
struct culprit {
	char *name;
	char *image;
	char *file;   /* for a function of a language */
	char *callee; /* the function of a library or the kernel in which most of the change lies */
	char *caller; /* the one of its callers through which most of the change came */
	/* The options with which annotate shows its code; NULL if it probably cannot. */
	const char *listing;
	struct texts stack;    /* the one that changed most, outermost first */
	size_t depth;	       /* how many of its frames lead up to the function and include it */
	size_t user_depth;     /* how many of its frames are outside the kernel */
	double percent[SIDES]; /* of the service's samples, with the callees that it is charged for
				*/
	double part;	       /* how much of the service's rise is the function's */
	bool is_total;	       /* the change is spread over the functions that it calls */
	bool keeps_shares;     /* the service's functions all rose in proportion */
};

/* Which change to explain. */
enum culprit_sense {
	CULPRIT_ROSE,
	CULPRIT_MOVED, /* up or down */
};

/* Of the query's needs, only `focus` counts. */
MUST_USE struct error *culprit_find(const struct query *query, struct services *services,
				    uint32_t service, const struct sides *sides,
				    enum culprit_sense sense, struct symbolizer *symbolizer,
				    struct culprit *out);
/* Appends the name, with its file, its caller and its callee as far as they matter. */
void culprit_describe(const struct culprit *culprit, struct buf *out);
/* Writes the names that are known as members of the open JSON object. */
void culprit_json(const struct culprit *culprit, struct json *json);
void culprit_release(struct culprit *culprit);
