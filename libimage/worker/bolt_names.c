#include "libimage/worker/bolt_names.h"

#include "libbase/sort.h"
#include "libbase/strpool.h"

struct entry {
	uint64_t address, size;
	const char *name;
	bool is_local, is_function;
};

void bolt_names_read(const struct image *image, struct symtab *out)
{
	Elf *elf =
		elf_file_section(image->code.elf, ".symtab") ? image->code.elf : image->debug.elf;
	Elf_Scn *table = elf ? elf_file_section(elf, ".symtab") : NULL;
	scoped(vec_free) VEC(struct entry) entries = { 0 };
	scoped(strpool_release) struct strpool locals = { 0 };
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!table || !gelf_getshdr(table, &header))
		return;
	Elf_Data *data = elf_getdata(table, NULL);

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		const char *name = elf_strptr(elf, header.sh_link, symbol.st_name);
		int type = GELF_ST_TYPE(symbol.st_info);

		if (name && *name && symbol.st_shndx != SHN_UNDEF && type != STT_FILE &&
		    type != STT_TLS)
			vec_add(&entries, { symbol.st_value, symbol.st_size, name,
					    GELF_ST_BIND(symbol.st_info) == STB_LOCAL,
					    type == STT_FUNC || type == STT_GNU_IFUNC });
	}
	sort_by_key(entries.at, entries.len, sizeof(struct entry));
	scoped(free_pointer) uint32_t *counts = ecalloc(entries.len + 1, sizeof(*counts));

	vec_each(entry, &entries) {
		scoped(free_pointer) char *numbered =
			entry->is_local ? eformat("%s/%u", entry->name,
						  ++counts[strpool_add(&locals, entry->name)])
					: NULL;

		if (entry->is_function)
			symtab_add(out, entry->address, entry->size, numbered ?: entry->name);
	}
}
