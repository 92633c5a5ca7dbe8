/* The running kernel as an image. Its addresses are offsets from the start of its text, so they
 * hold across boots and say nothing of where it was loaded. */
#pragma once

#include "libbase/symtab.h"
#include "libimage/digest.h"
#include "libimage/facts.h"

#define KALLSYMS "/proc/kallsyms"

/* Refuses a file that is too large to be a copy of that. The functions below read nothing of it. */
MUST_USE struct error *kernel_check_list(const char *kallsyms);

/* Cheap. Gives its id, and its build id in `facts`. */
void kernel_identify(char id[IMAGE_ID_TEXT], struct image_facts *facts);
/* From a file of ELF notes. */
void kernel_read_build_id(const char *notes, struct image_facts *facts);
/* Cheap. Where its text starts; 0 if this process may not know. */
uint64_t kernel_base(const char *kallsyms);
/* Reads the names in its text, and gives `facts` one segment for that, at offset 0. */
MUST_USE struct error *kernel_read_symbols(const char *kallsyms, struct image_facts *facts,
					   struct symtab *out);
/* Appends the names of its variables, likewise at offsets from its text. */
void kernel_read_variables(const char *kallsyms, struct symtab *out);
/* Reads the names of a module's code from `start` to `end`, where `start` becomes `offset`. */
void kernel_read_module_symbols(const char *kallsyms, const char *module, uint64_t start,
				uint64_t end, uint64_t offset, struct symtab *out);
/* Reads some of the names, those of modules too, at the addresses that they have now. */
void kernel_read_functions(const char *kallsyms, bool (*is_wanted)(const char *name),
			   struct symtab *out);
/* Where a function or variable is now; 0 if this process cannot know. */
uint64_t kernel_find_symbol(const char *kallsyms, const char *name);
