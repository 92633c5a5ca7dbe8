/* Questions about a binary, put to a worker. A worker holds one image at a time. */
#pragma once

#include "libbase/strpool.h"
#include "libbase/symtab.h"
#include "libimage/facts.h"
#include "libimage/worker.h"

MUST_USE struct error *image_open(struct worker *worker, int fd, struct image_facts *out);
/* Lets go of the image and its debug file. */
void image_close(struct worker *worker);
/* For the kernel or a module, once its files are open: from now on, addresses are those by which
 * `sampled` goes. */
MUST_USE struct error *image_place(struct worker *worker, const struct symtab *sampled);
/* The names are as the file spells them, mangled; see naming.h for what may follow them. */
MUST_USE struct error *image_symbols(struct worker *worker, struct symtab *out);

/* The same by OProfile's rules: a symbol runs up to the next, and stubs have none. */
MUST_USE struct error *image_classic_symbols(struct worker *worker, struct symtab *out);

/* What binutils would say of an address. All zeroes is empty. */
struct excerpt {
	char format[48], section[64];
	uint64_t section_end;
	uint64_t text; /* the address of .text */
	uint32_t word; /* bytes */
	bool is_big_endian;
	struct buf bytes;
};

MUST_USE struct error *image_excerpt(struct worker *worker, uint64_t address, uint64_t size,
				     struct excerpt *out);
void excerpt_release(struct excerpt *excerpt);

/* The functions that the unwind information knows, without names. */
MUST_USE struct error *image_bounds(struct worker *worker, struct symtab *out);

struct definition {
	uint64_t address, size;
	enum definition_kind kind;
};

/* Finds a function or variable by its name, mangled or not. Gives how many there are, and the
 * first. */
MUST_USE struct error *image_look_up(struct worker *worker, const char *name, size_t *count,
				     struct definition *out);

/* A file that holds part of the DWARF. */
struct want {
	enum supplement kind;
	const char *id; /* hex */
	const char *path;
	const char *directory; /* in which the compiler ran; may be empty */
};

/* All zeroes is empty. */
struct wants {
	struct want *at;
	size_t len, cap;
	struct buf bytes;
};

/* Fills an empty list with the files that image_lines() lacks for these addresses. */
MUST_USE struct error *image_wants(struct worker *worker, const uint64_t *addresses, size_t count,
				   struct wants *out);
void wants_release(struct wants *wants);
/* The worker refuses a file that belongs to another build. */
MUST_USE struct error *image_supply(struct worker *worker, enum supplement kind, int fd);

/* Members are numbers in the strings of an image_lines. */
struct source_file {
	uint32_t path; /* as the compiler spelt it */
	uint32_t md5;  /* hex; empty if the compiler kept none */
};

struct source_line {
	uint32_t file;
	uint32_t line;	    /* 0 for code that belongs to no one line */
	uint32_t call_site; /* the earlier entry into which this one was inlined, plus one; or 0 */
	uint32_t function;  /* the one that has the line; see enum line_detail */
	uint32_t function_line, discriminator;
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
				   enum line_detail detail, struct image_lines *out);
void image_lines_release(struct image_lines *lines);

/* Members that hold text are numbers in a pool. */
struct variable_at {
	uint32_t name;	 /* 0 if none lies there */
	uint32_t path;	 /* to a part of it, such as "[2].hits" */
	uint64_t offset; /* within that */
};

/* Fills one of `out` for each of the ascending addresses. */
MUST_USE struct error *image_variables(struct worker *worker, const uint64_t *addresses,
				       size_t count, struct strpool *strings,
				       struct variable_at *out);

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
					 enum syntax syntax, struct instructions *out);
void instructions_release(struct instructions *instructions);

/* Has the worker compile the unwind table of the image that it holds. */
MUST_USE struct error *image_unwind_table(struct worker *worker, struct buf *out);

/* Appends one text for each name: as a programmer writes it, or empty if it is not mangled. */
MUST_USE struct error *names_demangle(struct worker *worker, const char *const *names, size_t count,
				      struct texts *out);
