#include "libimage/worker/linkage.h"

#include <bfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "libbase/text.h"

static void *open_stream(bfd *abfd, void *file)
{
	(void)abfd;
	return file;
}

static file_ptr read_stream(bfd *abfd, void *file, void *out, file_ptr size, file_ptr offset)
{
	(void)abfd;
	return pread(((struct elf_file *)file)->fd, out, (size_t)size, offset);
}

static int stat_stream(bfd *abfd, void *file, struct stat *out)
{
	(void)abfd;
	return fstat(((struct elf_file *)file)->fd, out);
}

bfd *linkage_bfd(struct image *image)
{
	if (image->bfd || !image->code.elf)
		return image->bfd;
	bfd_init();
	image->bfd = bfd_openr_iovec("image", NULL, open_stream, &image->code, read_stream, NULL,
				     stat_stream);
	if (image->bfd && !bfd_check_format(image->bfd, bfd_object))
		linkage_close(image);
	return image->bfd;
}

void linkage_close(struct image *image)
{
	if (image->bfd)
		bfd_close(TAKE(image->bfd));
	symtab_release(&image->slots);
}

/* libbfd's relocations point into this array for as long as the file is open, so the file owns it.
 */
static asymbol **dynamic_symbols(bfd *abfd, long *count)
{
	long size = bfd_get_dynamic_symtab_upper_bound(abfd);
	asymbol **symbols = size > 0 ? bfd_alloc(abfd, (size_t)size) : NULL;

	*count = symbols ? bfd_canonicalize_dynamic_symtab(abfd, symbols) : 0;
	return *count > 0 ? symbols : NULL;
}

/* libbfd calls the stub of an image's own IFUNC after the address of its resolver. */
static const char *name_of_stub(const char *given, const struct candidates *candidates,
				size_t functions, struct texts *names)
{
	const char *number = text_after(given, "*ABS*+0x");
	uint64_t resolver = number ? strtoull(number, NULL, 16) : 0;
	struct candidates aliases = { 0 };
	scoped(symtab_release) struct symtab best = { 0 };

	if (!number)
		return *vec_add(names, estrdup(given));
	for (size_t i = 0; i < functions; i++) {
		if (candidates->at[i].start == resolver)
			vec_add(&aliases, candidates->at[i]);
	}
	candidates_settle(&aliases, &best);
	if (!best.symbols.len)
		return NULL;
	return *vec_add(names, eformat("%s@plt", symtab_name(&best, best.symbols.at)));
}

void linkage_add_stubs(struct image *image, struct candidates *candidates, struct texts *names)
{
	bfd *abfd = linkage_bfd(image);
	scoped(free_pointer) asymbol *stubs = NULL;
	size_t functions = candidates->len;
	long count = 0;
	asymbol **symbols = abfd ? dynamic_symbols(abfd, &count) : NULL;

	if (!symbols)
		return;
	count = bfd_get_synthetic_symtab(abfd, 0, NULL, count, symbols, &stubs);
	for (long i = 0; i < count; i++) {
		const asection *section = stubs[i].section;
		uint64_t start = bfd_asymbol_value(&stubs[i]);
		const char *name = name_of_stub(stubs[i].name, candidates, functions, names);
		uint64_t end = section->vma + section->size;

		if (i + 1 < count && stubs[i + 1].section == section)
			end = MIN(end, bfd_asymbol_value(&stubs[i + 1]));
		/* No stub is longer, and one that libbfd did not recognise may follow. */
		if (name)
			vec_add(candidates, { .start = start,
					      .limit = MIN(end, start + 16),
					      .name = name,
					      .binding = BINDING_GLOBAL });
	}
}

const struct symtab *linkage_slots(struct image *image)
{
	bfd *abfd = linkage_bfd(image);
	long count = 0;
	asymbol **symbols =
		abfd && !image->slots.symbols.len ? dynamic_symbols(abfd, &count) : NULL;
	long size = symbols ? bfd_get_dynamic_reloc_upper_bound(abfd) : 0;
	struct candidates candidates = { 0 };

	if (size <= 0)
		return &image->slots;
	scoped(free_pointer) arelent **relocations = ecalloc((size_t)size, 1);
	const asection *got = bfd_get_section_by_name(abfd, ".got");

	count = bfd_canonicalize_dynamic_reloc(abfd, relocations, symbols);
	for (long i = 0; i < count; i++) {
		const arelent *slot = relocations[i];
		const char *name = slot->sym_ptr_ptr ? (*slot->sym_ptr_ptr)->name : NULL;
		const char *type = slot->howto && slot->howto->name ? slot->howto->name : "";
		const struct symbol *target = symtab_find(&image->symbols, slot->addend);

		/* Elsewhere the program may since have stored another address. */
		if (text_ends_with(type, "RELATIVE") && got &&
		    slot->address - got->vma < got->size && target && target->start == slot->addend)
			name = symtab_name(&image->symbols, target);
		else if (!text_ends_with(type, "GLOB_DAT") && !text_ends_with(type, "JUMP_SLOT"))
			continue;
		if (name)
			vec_add(&candidates, { .start = slot->address, .size = 1, .name = name });
	}
	candidates_settle(&candidates, &image->slots);
	return &image->slots;
}
