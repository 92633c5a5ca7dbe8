/* From a session that OProfile wrote to a run in a database. */
#pragma once

#include "libdb/write/writer.h"
#include "pp/oprofile/session.h"
#include "utils/import/binaries.h"

struct conversion {
	const struct foreign_session *from;
	const struct binary_search *search;
	/* For the op* commands: it gets the files that were found and the machine, and the run has
	 * OProfile's names and its arcs as they are. Otherwise NULL; the run then has Everprof's
	 * names, copies of the binaries, and stacks as far as the arcs prove them. */
	struct op_session *classic;
	const char *label, *identity; /* stored as its command and its boot id */
	struct texts *notes;
	uint64_t samples; /* that were stored */
};

MUST_USE struct error *convert_session(struct conversion *conversion, struct db_writer *writer);
