#include "pp/contention/variables.h"

#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libdb/format/position.h"
#include "libimage/running/kernel.h"
#include "pp/symbolize/open_image.h"
#include "pp/symbolize/split_dwarf.h"

/* Reads the kernel's variables without a vmlinux: from kallsyms if the image is the running kernel,
 * and otherwise from the symbols that an import stored. */
static void read_kernel_list(const struct profile *profile, const struct db_image *image,
			     struct symtab *out)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int db =
		open(profile->query->selection.directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	char running[IMAGE_ID_TEXT];

	kernel_identify(running, &facts);
	if (streq(running, profile_text(profile, image->id)))
		kernel_read_variables(KALLSYMS, out);
	else
		error_free(db_image_load_symbols(db, profile_text(profile, image->id), out));
}

void variables_name(struct symbolizer *symbolizer, struct profile *profile,
		    const struct db_position *positions, size_t count, struct variable_at *found)
{
	const struct db_image *image = &profile->tables.images.at[positions->image];
	scoped(free_pointer) uint64_t *addresses = ecalloc(count, sizeof(*addresses));
	scoped(symtab_release) struct symtab listed = { 0 };
	bool is_kernel = image->kind == DB_IMAGE_KERNEL;

	for (size_t i = 0; i < count; i++)
		addresses[i] = positions[i].address;
	if (is_kernel && image->id)
		read_kernel_list(profile, image, &listed);
	binary_open(symbolizer, profile, positions->image, !is_kernel);
	if (symbolizer->used.len) {
		scoped(vec_free) VEC(uint64_t) code = { 0 };

		/* Split DWARF is looked up by the addresses of the code that it describes. */
		vec_each(location, &profile->locations) {
			if (location->image == positions->image &&
			    location->address != DB_NO_ADDRESS)
				vec_add(&code, location->address);
		}
		sort_by_key(code.at, code.len, sizeof(*code.at));
		error_free(split_dwarf_supply(symbolizer, profile, positions->image, code.at,
					      code.len));
		note_failure(symbolizer->notes,
			     image_variables(&symbolizer->worker, addresses, count,
					     &profile->tables.strings, found),
			     "no variables for %s", profile_text(profile, image->path));
	}
	for (size_t i = 0; i < count; i++) {
		const struct symbol *symbol = symtab_find(&listed, addresses[i]);

		if (symbol && !found[i].name)
			found[i] = (struct variable_at){ strpool_add(&profile->tables.strings,
								     symtab_name(&listed, symbol)),
							 0, addresses[i] - symbol->start };
	}
}
