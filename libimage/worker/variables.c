#include "libimage/worker/variables.h"

#include "libbase/sort.h"
#include "libimage/elf/symbols.h"
#include "libimage/worker/dwarf/fields.h"
#include "libimage/worker/dwarf/files.h"

struct variable {
	const char *name; /* NULL if no variable is at the address */
	uint64_t start, size;
	bool is_described;
	struct buf path;
	uint64_t rest; /* the offset within what the path names */
};

struct search {
	const uint64_t *addresses;
	struct variable *variables;
	size_t count;
};

static size_t first_from(const struct search *search, uint64_t address)
{
	return FIRST_WHERE(i, search->count, search->addresses[i] >= address);
}

static void on_symbol(void *context, const char *name, const GElf_Sym *symbol)
{
	struct search *search = context;

	if (!name || GELF_ST_TYPE(symbol->st_info) != STT_OBJECT || symbol->st_shndx == SHN_UNDEF ||
	    symbol->st_shndx == SHN_ABS)
		return;
	for (size_t i = first_from(search, symbol->st_value);
	     i < search->count && search->addresses[i] - symbol->st_value < symbol->st_size; i++) {
		struct variable *variable = &search->variables[i];

		if (!variable->name || symbol->st_size < variable->size ||
		    (symbol->st_size == variable->size && *variable->name == '_' && *name != '_'))
			*variable = (struct variable){ name, symbol->st_value, symbol->st_size,
						       .rest = search->addresses[i] -
							       symbol->st_value };
	}
}

static void on_variable(void *context, uint64_t address, const struct entry *entry)
{
	struct search *search = context;

	for (size_t i = first_from(search, address);
	     i < search->count && search->variables[i].start == address; i++) {
		struct variable *variable = &search->variables[i];

		if (variable->name && !variable->is_described)
			variable->rest = fields_describe(entry, variable->rest, &variable->path);
		variable->is_described = true;
	}
}

void variables_find(struct image *image, const uint64_t *addresses, size_t count, struct buf *reply)
{
	scoped(free_pointer) struct variable *variables = ecalloc(count, sizeof(*variables));
	struct search search = { addresses, variables, count };
	bool has_any = false;

	image_each_symbol(image, on_symbol, &search);
	for (size_t i = 0; i < count; i++)
		has_any |= variables[i].name != NULL;
	if (has_any && !failed(debug_info_open(image)))
		fields_list_variables(&image->debug_info->dwarf, on_variable, &search);
	for (struct variable *variable = variables; variable < variables + count; variable++) {
		scoped(free_pointer) char *name =
			variable->name ? estrndup(variable->name, strcspn(variable->name, "@"))
				       : estrdup("");
		scoped(free_pointer) char *readable = symbol_demangle(name);

		buf_string(reply, readable ? readable : name);
		buf_string(reply, buf_text(&variable->path));
		buf_varint(reply, variable->rest);
		buf_release(&variable->path);
	}
}
