#include "libdb/format/labels.h"

const char *const db_labels[DB_LABEL_COUNT] = {
	"exception",	 "retired",    "l1d-access",  "l1d-miss",   "tlb-access",
	"tlb-miss",	 "not-taken",  "branch-miss", "llc-access", "llc-miss",
	"remote-access", "misaligned", "load",	      "store",	    "branch",
};

void db_labels_name(uint32_t bits, struct buf *out)
{
	for (unsigned label = 0; label < DB_LABEL_COUNT; label++) {
		if (!(bits >> label & 1))
			continue;
		buf_puts(out, bits & ((1U << label) - 1) ? "," : "");
		buf_puts(out, db_labels[label]);
	}
}
