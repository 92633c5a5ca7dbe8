#include "libimage/worker/bounds.h"

#include "libimage/elf/frames.h"
#include "libimage/naming.h"

void bounds_read(struct elf_file *file, struct symtab *out)
{
	struct candidates found = { 0 };
	GElf_Shdr header;

	if (!gelf_getshdr(elf_file_section(file->elf, ".eh_frame"), &header))
		return;
	struct frames frames = { .bytes = elf_file_contents(file, ".eh_frame"),
				 .address = header.sh_addr,
				 .word = gelf_getclass(file->elf) == ELFCLASS64 ? 8 : 4,
				 .is_eh = true,
				 .big_endian = file->big_endian };

	for (struct cursor all = frames.bytes; cursor_left(&all);) {
		struct frames_function function;
		struct frames_common common;
		uint64_t position;
		struct cursor entry = frames_next(&frames, &all, &position);

		if (position != FRAMES_NO_COMMON &&
		    frames_read_common(&frames, position, &common) &&
		    frames_read_function(&frames, &common, entry, &function))
			vec_add(&found,
				{ .start = function.start, .size = function.size, .name = "" });
	}
	candidates_settle(&found, out);
}
