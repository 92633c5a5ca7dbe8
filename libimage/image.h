/* Questions about a binary, put to a worker. A worker holds one image at a time. */
#pragma once

#include "libbase/strpool.h"
#include "libbase/symtab.h"
#include "libimage/facts.h"
#include "libimage/worker.h"

MUST_USE struct error *image_open(struct worker *worker, int fd, struct image_facts *out);
/* Lets go of the image and its debug file. */
void image_close(struct worker *worker);
/* The names are as the file spells them, mangled. */
MUST_USE struct error *image_symbols(struct worker *worker, struct symtab *out);

/* Members are numbers in the strings of an image_lines. */
struct source_file {
	uint32_t path; /* as the compiler spelt it */
	uint32_t md5;  /* hex; empty if the compiler kept none */
};

struct source_line {
	uint32_t file;
	uint32_t line;	    /* 0 for code that belongs to no one line */
	uint32_t call_site; /* the earlier entry into which this one was inlined, plus one; or 0 */
};

/* All zeroes is empty. */
struct image_lines {
	struct strpool strings;
	VEC(struct source_file) files;
	VEC(struct source_line) lines;
	VEC(uint32_t) of_address; /* each address's innermost entry in `lines`, plus one; or 0 */
};

/* The addresses must ascend. */
MUST_USE struct error *image_lines(struct worker *worker, const uint64_t *addresses, size_t count,
				   struct image_lines *out);
void image_lines_release(struct image_lines *lines);

struct instruction {
	uint64_t address;
	uint32_t size;
	char *text;
};

struct instructions {
	struct instruction *at;
	size_t len, cap;
};

/* Appends the instructions that start in the range. */
MUST_USE struct error *image_disassemble(struct worker *worker, uint64_t start, uint64_t size,
					 struct instructions *out);
void instructions_release(struct instructions *instructions);

bool name_is_mangled(const char *name);
/* Appends one text for each name: as a programmer writes it, or empty if it is not mangled. */
MUST_USE struct error *names_demangle(struct worker *worker, const char *const *names, size_t count,
				      struct texts *out);
