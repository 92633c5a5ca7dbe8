/* One session as the query engine has loaded it, with its contents in OProfile's terms. */
#pragma once

#include "pp/oprofile/spec.h"
#include "pp/profile/profile.h"
#include "pp/symbolize/symbolizer.h"

/* A session that OProfile wrote stores its call graph as pairs of caller and callee, under events
 * whose names have this suffix. */
#define OP_ARCS "/arcs/"

/* A recording's command may end in these words, which say how OProfile would have filed it. */
#define HINT_SEPARATE " --separate="
#define HINT_IMAGES " --image="
#define HINT_VMLINUX " --vmlinux="

struct op_machine {
	char family[16], processor[24]; /* as the XML output names them */
	char name[96];
	double mhz;
};

/* An image of a session that OProfile wrote. */
struct op_file {
	char *name;
	char *found;   /* the path from which it was read, or NULL */
	uint64_t base; /* added to its addresses before they are shown */
};

/* A session must not move in memory once it is loaded. */
struct op_session {
	char *name;
	enum op_side side;
	const struct op_spec *spec;
	bool is_foreign; /* OProfile wrote it */
	char *directory; /* the directory that holds the session */
	struct op_machine machine;
	VEC(struct op_file) files;
	struct query query;
	struct symbolizer *symbolizer;
	struct profile result;
	struct profile profile; /* an overlay of `result`, to which listings add lines */

	/* Set from the hints. */
	bool merges_libraries, merges_kernel;
	struct texts images;
};

/* Reads the hints. Call it once the profile is loaded. */
void op_session_settle(struct op_session *session);
/* Fills in the key for the samples of a context and an image. The caller frees the key's `event`.
 * Returns whether those samples are selected. */
bool op_session_key(struct op_session *session, uint32_t context, uint32_t image,
		    struct op_key *out);
const char *op_session_image(struct op_session *session, uint32_t number);
/* Returns NULL if the session has no file of that name. */
const struct op_file *op_session_file(const struct op_session *session, const char *name);
void op_session_free(struct op_session *session);

/* Looks up a processor by the CPU type number in a sample file of the given version. */
void op_machine_of_file(uint32_t version, uint32_t number, struct op_machine *out);
uint32_t op_machine_renumber(uint32_t old_number);
void op_machine_here(struct op_machine *out);
