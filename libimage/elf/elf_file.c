#include "libimage/elf/elf_file.h"

#include <stdio.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/elf/inflate.h"
#include "libimage/elf/relocate.h"
#include "libimage/elf/sections.h"

/* The inflated or relocated copy of a section. */
struct section_copy {
	Elf_Scn *section;
	struct buf bytes;
};

static struct error *check_header(struct elf_file *file)
{
	GElf_Ehdr header;

	if (!file->elf || !gelf_getehdr(file->elf, &header)) {
		elf_file_close(file);
		return error_corrupt("it is not an ELF file");
	}
	file->big_endian = header.e_ident[EI_DATA] == ELFDATA2MSB;
	return NULL;
}

struct error *elf_file_inflate(struct elf_file *file, struct cursor packed)
{
	*file = (struct elf_file){ 0 };
	TRY(inflate_bytes(packed, 0, &file->inflated));
	file->elf = elf_memory((char *)file->inflated.data, file->inflated.len);
	return check_header(file);
}

struct error *elf_file_open(struct elf_file *file, int fd)
{
	scoped(fd_close) int taken = fd;
	scoped(elf_file_close) struct elf_file outer = { .elf = elf_begin(fd, ELF_C_READ_MMAP,
									  NULL) };

	/* The file is mapped now. An image may have thousands of files, so keep no descriptor. */
	elf_cntl(outer.elf, ELF_C_FDDONE);
	if (is_compressed(elf_file_bytes(&outer)))
		return elf_file_inflate(file, elf_file_bytes(&outer));
	*file = (struct elf_file){ 0 };
	file->elf = sections_restore(outer.elf, &file->inflated)
			    ? elf_memory((char *)file->inflated.data, file->inflated.len)
			    : TAKE(outer.elf);
	return check_header(file);
}

void elf_file_close(struct elf_file *file)
{
	elf_end(TAKE(file->elf));
	free(TAKE(file->placed));
	buf_release(&file->inflated);
	vec_each(copy, &file->copies)
		buf_release(&copy->bytes);
	vec_release(&file->copies);
}

bool elf_file_is_relocatable(const struct elf_file *file)
{
	GElf_Ehdr header;

	return gelf_getehdr(file->elf, &header) && header.e_type == ET_REL;
}

bool elf_file_is_cut_short(const struct elf_file *file)
{
	GElf_Ehdr header;

	return gelf_getehdr(file->elf, &header) &&
	       header.e_shoff + (uint64_t)header.e_shnum * header.e_shentsize >
		       elf_file_bytes(file).len;
}

struct cursor elf_file_bytes(const struct elf_file *file)
{
	size_t size = 0;
	const char *bytes = elf_rawfile(file->elf, &size);

	return cursor_over(bytes, bytes ? size : 0);
}

uint32_t elf_file_crc(const struct elf_file *file)
{
	struct cursor bytes = elf_file_bytes(file);

	return (uint32_t)crc32_z(0, bytes.data, bytes.len);
}

Elf_Scn *elf_file_next_section(Elf *elf, Elf_Scn *after, const char *name)
{
	bool is_debug = text_after(name, ".debug_");
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = after; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
			continue;
		const char *found = elf_strptr(elf, names, header.sh_name);

		/* Compressed sections were once called .zdebug_. */
		if (found && (streq(found, name) ||
			      (is_debug && text_after(found, ".z") && streq(found + 2, name + 1))))
			return section;
	}
	return NULL;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
	return elf_file_next_section(elf, NULL, name);
}

bool elf_file_header(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *out)
{
	if (!gelf_getshdr(section, out))
		return false;
	if (file->placed)
		out->sh_addr = file->placed[elf_ndxscn(section)];
	return true;
}

struct cursor elf_file_raw(Elf_Scn *section)
{
	const Elf_Data *data = elf_rawdata(section, NULL);

	return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

/* If the section is compressed, steps over its header, sets `size` to the inflated size and returns
 * true. */
static bool take_packing(const struct elf_file *file, const GElf_Shdr *header, struct cursor *bytes,
			 uint64_t *size)
{
	size_t word = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4;

	if (header->sh_flags & SHF_COMPRESSED) {
		cursor_take(bytes, word); /* the compression type, which the data also shows */
		*size = cursor_fixed(bytes, word, file->big_endian);
		cursor_take(bytes, word);
	} else if (!(header->sh_flags & SHF_ALLOC) && bytes->len > 12 &&
		   memcmp(bytes->data, "ZLIB", 5) == 0) {
		cursor_take(bytes, 4);
		*size = cursor_fixed(bytes, 8, true);
	} else {
		return false;
	}
	*bytes = cursor_part(bytes, cursor_left(bytes));
	return true;
}

struct error *elf_file_read(struct elf_file *file, Elf_Scn *section, struct cursor *out)
{
	scoped(buf_release) struct buf changed = { 0 };
	GElf_Shdr header;
	uint64_t size;

	*out = cursor_over(NULL, 0);
	vec_each(copy, &file->copies) {
		if (copy->section == section) {
			*out = cursor_of(&copy->bytes);
			return NULL;
		}
	}
	if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
		return NULL;
	struct cursor whole = cursor_from(elf_file_bytes(file), header.sh_offset);
	struct cursor bytes = cursor_part(&whole, header.sh_size);
	bool relocates = file->placed && !(header.sh_flags & SHF_ALLOC);

	if (bytes.overrun)
		return error_corrupt("the file is cut short");
	if (take_packing(file, &header, &bytes, &size)) {
		TRY(inflate_bytes(bytes, size, &changed));
	} else if (relocates) {
		buf_put(&changed, bytes.data, bytes.len);
	} else {
		*out = bytes;
		return NULL;
	}
	if (relocates)
		TRY(relocate_section(file->elf, file->placed, section, &changed));
	*out = cursor_of(&vec_add(&file->copies, { section, changed })->bytes);
	changed = (struct buf){ 0 };
	return NULL;
}

struct cursor elf_file_contents(struct elf_file *file, const char *name)
{
	struct cursor bytes;

	error_free(elf_file_read(file, elf_file_section(file->elf, name), &bytes));
	return bytes;
}
