/* Queries about a binary, which a worker answers. A worker holds one image at a time. */
#pragma once

#include "libbase/strpool.h"
#include "libbase/symtab.h"
#include "libimage/facts.h"
#include "libimage/worker.h"

MUST_USE struct error *image_open(struct worker *worker, int fd, struct image_facts *out);
/* Closes the image and its debug file. */
void image_close(struct worker *worker);
/* Call it for the kernel or a module, once its files are open. Later requests then use the same
 * addresses as `sampled`. */
MUST_USE struct error *image_place(struct worker *worker, const struct symtab *sampled);
/* The names are mangled, as in the file. See naming.h for the suffixes that may follow them. */
MUST_USE struct error *image_symbols(struct worker *worker, struct symtab *out);

/* Like image_symbols(), by OProfile's rules: a symbol extends to the next, and PLT stubs have no
 * symbols. */
MUST_USE struct error *image_classic_symbols(struct worker *worker, struct symtab *out);

/* The file format, section and bytes at an address, as binutils shows them. A zeroed one is
 * empty. */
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

/* Lists the functions of .symtab by the names that BOLT's profiles use. */
MUST_USE struct error *image_bolt_names(struct worker *worker, struct symtab *out);
/* Lists the address ranges of the functions in .eh_frame, without names. */
MUST_USE struct error *image_bounds(struct worker *worker, struct symtab *out);

struct definition {
	uint64_t address, size;
	enum definition_kind kind;
};

/* Finds a function or variable by its name, mangled or not. Sets `count` to the number of matches,
 * and `out` to the first. */
MUST_USE struct error *image_look_up(struct worker *worker, const char *name, size_t *count,
				     struct definition *out);

/* A further file that holds part of the DWARF, and that the worker needs. */
struct want {
	enum supplement kind;
	const char *id; /* hex */
	const char *path;
	const char *directory; /* in which the compiler ran; may be empty */
};

/* A zeroed struct is empty. */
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

/* Both members are string numbers in image_lines.strings. */
struct source_file {
	uint32_t path; /* as the compiler spelt it */
	uint32_t md5;  /* hex; empty if the compiler kept none */
};

struct source_line {
	uint32_t file;
	uint32_t line;	    /* 0 for code that belongs to no one line */
	uint32_t call_site; /* the earlier entry into which this one was inlined, plus one; or 0 */
	uint32_t function;  /* the function with this line; see enum line_detail */
	uint32_t function_line, discriminator;
};

/* A zeroed struct is empty. */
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

/* `name` and `path` are string numbers in the caller's pool. */
struct variable_at {
	uint32_t name;	 /* 0 if no variable is at the address */
	uint32_t path;	 /* the member or element, such as "[2].hits" */
	uint64_t offset; /* within that member or element */
};

/* Fills one element of `out` for each address. The addresses must ascend. */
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
/* The same in far less memory. The table lacks the few rules that depend on a function's name. */
MUST_USE struct error *image_unwind_table_without_names(struct worker *worker, struct buf *out);

/* Appends the demangled form of each name, or an empty string if the name is not mangled. */
MUST_USE struct error *names_demangle(struct worker *worker, const char *const *names, size_t count,
				      struct texts *out);
