/* Writes gprof's gmon.out. */
#pragma once

#include "pp/oprofile/arrangement.h"

/* Covers the one image that the specification names, or else the one selected program. */
MUST_USE struct error *gmon_write(struct op_arrangement *arrangement, double threshold,
				  struct buf *out);
