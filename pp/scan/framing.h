/* Turns stored stacks, which hold both language frames and their interpreter's loop, into the
 * stacks that --frames asks for. doc/format.md describes the stored form. */
#pragma once

#include "pp/profile/profile.h"

enum frame_role {
	ROLE_NATIVE,
	ROLE_LANGUAGE,
	ROLE_LOOP,
	ROLE_PRUNED,
};

/* What is shown of a stored stack, from its outermost frame down to some frame. All zeroes is the
 * empty stack. */
struct shown_stack {
	uint32_t call; /* a position in the framing's calls plus one, or 0 */
	bool has_language;
	bool is_past_loop; /* a loop frame has followed the last language frame */
};

/* Set the first two members, and leave the rest zero. */
struct framing {
	struct profile *profile;
	/* The query needs no callers, and stacks serve only to find who gets each sample. */
	bool is_flat;
	struct calls own_calls; /* used in place of the profile's if `is_flat` */
};

void framing_release(struct framing *framing);

enum frame_role frame_role_of(const struct db_tables *tables, const struct db_image *image);
/* Returns the entry under which an image's code is shown: its loop is no image of its own. */
struct db_image framing_image(const struct profile *profile, struct db_image image);
/* Whether, where there are language frames, the answer depends on which frame gets a sample. */
bool framing_moves_samples(const struct profile *profile, unsigned keys);
/* Whether framing_append() may use the location of a frame that has this role. */
bool framing_uses(const struct framing *framing, enum frame_role role);

/* Adds the next inner frame. */
struct shown_stack framing_append(struct framing *framing, struct shown_stack stack,
				  enum frame_role role, uint32_t location);
/* Whether the sample of a row with these callers goes to one of them. If so, sets `out` to that
 * frame's location and caller. */
bool framing_moves(struct framing *framing, struct shown_stack callers, enum frame_role role,
		   struct call *out);
/* Returns the caller of a row whose sample stays with it. */
uint32_t framing_caller(struct framing *framing, struct shown_stack callers, enum frame_role role,
			uint32_t location);
