#include "libimage/elf/linkage.h"

#include <bfd.h>
#include <sys/stat.h>

#include "libbase/text/text.h"
#include "libimage/naming.h"

static void *open_stream(bfd *abfd, void *file)
{
	(void)abfd;
	return file;
}

static file_ptr read_stream(bfd *abfd, void *file, void *out, file_ptr size, file_ptr offset)
{
	(void)abfd;
	struct cursor c = cursor_from(elf_file_bytes(file), (uint64_t)offset);
	size_t len = MIN((size_t)size, cursor_left(&c));

	cursor_copy(&c, out, len);
	return (file_ptr)len;
}

static int stat_stream(bfd *abfd, void *file, struct stat *out)
{
	(void)abfd;
	*out = (struct stat){ .st_mode = S_IFREG, .st_size = (off_t)elf_file_bytes(file).len };
	return 0;
}

bfd *linkage_bfd(struct image *image)
{
	if (image->bfd || !image->code.elf)
		return image->bfd;
	bfd_init();
	image->bfd = bfd_openr_iovec("image", NULL, open_stream, &image->code, read_stream, NULL,
				     stat_stream);
	if (image->bfd && !bfd_check_format(image->bfd, bfd_object))
		bfd_close(TAKE(image->bfd));
	return image->bfd;
}

/* libbfd's relocations point into this array while the file is open, so the bfd owns it. */
asymbol **linkage_dynamic_symbols(struct image *image, long *count)
{
	bfd *abfd = linkage_bfd(image);
	long size = abfd ? bfd_get_dynamic_symtab_upper_bound(abfd) : 0;
	asymbol **symbols = size > 0 ? bfd_alloc(abfd, (size_t)size) : NULL;

	*count = symbols ? bfd_canonicalize_dynamic_symtab(abfd, symbols) : 0;
	return *count > 0 ? symbols : NULL;
}

const struct symtab *linkage_slots(struct image *image)
{
	bfd *abfd = linkage_bfd(image);
	long count = 0;
	asymbol **symbols =
		image->slots.symbols.len ? NULL : linkage_dynamic_symbols(image, &count);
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

		/* Outside .got, the program may have overwritten the address. */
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

void linkage_each_stub(struct image *image, stub_fn *take, void *context)
{
	scoped(free_pointer) asymbol *stubs = NULL;
	long count = 0;
	asymbol **symbols = linkage_dynamic_symbols(image, &count);

	if (symbols)
		count = bfd_get_synthetic_symtab(linkage_bfd(image), 0, NULL, count, symbols,
						 &stubs);
	for (long i = 0; symbols && i < count; i++) {
		const asection *section = stubs[i].section;
		uint64_t start = bfd_asymbol_value(&stubs[i]);
		uint64_t end = section->vma + section->size;

		if (i + 1 < count && stubs[i + 1].section == section)
			end = MIN(end, bfd_asymbol_value(&stubs[i + 1]));
		take(context, start, end - start, stubs[i].name);
	}
}
