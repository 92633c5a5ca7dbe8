#include "libimage/worker/lookup.h"

#include "libbase/hash.h"
#include "libbase/text/text.h"
#include "libimage/elf/symbols.h"
#include "libimage/image.h"

/* Only the best kind of match counts. */
enum likeness {
	UNLIKE,
	IN_ANY_CASE,
	STATIC_IN_FUNCTION,
	LOCAL,
	GLOBAL
};

struct search {
	const char *name;
	enum likeness best;
	SET(struct definition) found;
};

static enum likeness likeness_of(const char *wanted, const char *name, const GElf_Sym *symbol)
{
	scoped(free_pointer) char *readable = symbol_demangle(name);
	const char *rest = text_after(name, wanted);

	if (readable && !rest && (rest = text_after(readable, wanted)) && *rest == '(' &&
	    !strstr(rest, ")::"))
		rest = "";
	if (rest && (!*rest || text_after(rest, "@@")))
		return GELF_ST_BIND(symbol->st_info) == STB_LOCAL ? LOCAL : GLOBAL;
	/* GCC writes name.0, and Clang function.name. */
	if ((rest && *rest == '.' && !rest[1 + strspn(rest + 1, "0123456789")]) ||
	    (strchr(name, '.') && streq(strrchr(name, '.') + 1, wanted)))
		return STATIC_IN_FUNCTION;
	return strcasecmp(name, wanted) == 0 ? IN_ANY_CASE : UNLIKE;
}

static void consider(void *context, const char *name, const GElf_Sym *symbol)
{
	struct search *search = context;
	int type = GELF_ST_TYPE(symbol->st_info);
	struct definition definition = { symbol->st_value, symbol->st_size,
					 type == STT_TLS    ? DEFINES_THREAD_LOCAL
					 : type == STT_FUNC ? DEFINES_CODE
							    : DEFINES_DATA };

	/* Some linker scripts make a kernel's _text and _stext absolute symbols. */
	if (!name || symbol->st_shndx == SHN_UNDEF ||
	    (symbol->st_shndx == SHN_ABS && !streq(name, "_text") && !streq(name, "_stext")) ||
	    type == STT_GNU_IFUNC)
		return;
	enum likeness likeness = likeness_of(search->name, name, symbol);

	if (likeness == UNLIKE || likeness < search->best)
		return;
	if (likeness > search->best)
		set_release(&search->found);
	search->best = likeness;
	set_find_or_add(&search->found, &definition, sizeof(definition.address));
}

void lookup_symbol(struct image *image, const char *name, struct buf *reply)
{
	struct search search = { .name = name };

	image_each_symbol(image, consider, &search);
	struct definition first = search.found.len ? *search.found.at : (struct definition){ 0 };

	buf_varint(reply, search.found.len);
	buf_varint(reply, first.address);
	buf_varint(reply, first.size);
	buf_varint(reply, first.kind);
	set_release(&search.found);
}
