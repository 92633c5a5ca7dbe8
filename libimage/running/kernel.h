/* The running kernel as an image. Its addresses are offsets from the start of its text, so they
 * hold across boots and say nothing of where it was loaded. */
#pragma once

#include "libbase/symtab.h"
#include "libimage/digest.h"
#include "libimage/facts.h"

#define KALLSYMS "/proc/kallsyms"

/* Refuses a file that is too large to be a copy of /proc/kallsyms. The functions below treat such a
 * file as empty. */
MUST_USE struct error *kernel_check_list(const char *kallsyms);

/* Computes the kernel's image id, and puts its build id in `facts`. This is cheap. */
void kernel_identify(char id[IMAGE_ID_TEXT], struct image_facts *facts);
/* Reads the build id from a file of ELF notes. */
void kernel_read_build_id(const char *path, struct image_facts *facts);
/* Returns the address of the kernel's text, or 0 if this process may not see it. This is cheap. */
uint64_t kernel_base(const char *kallsyms);
/* Reads the symbols in the kernel's text, and adds the text to `facts` as a segment at offset 0. */
MUST_USE struct error *kernel_read_symbols(const char *kallsyms, struct image_facts *facts,
					   struct symtab *out);
/* Appends the kernel's variables, also at offsets from the start of its text. */
void kernel_read_variables(const char *kallsyms, struct symtab *out);
/* Reads a module's functions between `start` and `end`, and maps the address `start` to
 * `offset`. */
void kernel_read_module_symbols(const char *kallsyms, const char *module, uint64_t start,
				uint64_t end, uint64_t offset, struct symtab *out);
/* Reads the symbols that `is_wanted` accepts, including modules', at their current addresses. */
void kernel_read_functions(const char *kallsyms, bool (*is_wanted)(const char *name),
			   struct symtab *out);
/* Returns the current address of a function or variable, or 0 if it is missing or hidden. */
uint64_t kernel_find_symbol(const char *kallsyms, const char *name);
