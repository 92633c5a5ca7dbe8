/* Converts an OProfile session into a run in a database. */
#pragma once

#include "libdb/write/writer.h"
#include "pp/oprofile/session.h"
#include "utils/import/binaries.h"

struct conversion {
	const struct foreign_session *from;
	const struct binary_search *search;
	/* Set by the op* commands. The session receives the files that were found and the machine's
	 * description, and the run keeps OProfile's names and raw arcs. If NULL, the run gets
	 * Everprof's names, copies of the binaries, and stacks as far as the arcs determine
	 * them. */
	struct op_session *classic;
	const char *label, *identity; /* stored as the run's command and boot id */
	struct texts *notes;
	uint64_t samples; /* set to the number of samples stored */
};

MUST_USE struct error *convert_session(struct conversion *conversion, struct db_writer *writer);
