#include "libimage/worker/disassemble.h"

#include <dis-asm.h>
#include <unistd.h>

#include "libbase/file.h"
#include "libimage/worker/linkage.h"
#include "libimage/worker/symbols.h"

#define LARGEST_RANGE (64 << 20)
/* The last instruction may run on past the range. */
#define OVERHANG 16

struct printer {
	struct image *image;
	struct buf text;
	uint64_t address; /* of the instruction in hand */
};

__attribute__((format(printf, 2, 0))) static int append(struct printer *printer, const char *format,
							va_list args)
{
	scoped(free_pointer) char *text = evformat(format, args);

	for (const char *at = text; *at; at++)
		buf_byte(&printer->text, *at == '\t' ? ' ' : (uint8_t)*at);
	return 0;
}

PRINTF(2) static int print(void *printer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	append(printer, format, args);
	va_end(args);
	return 0;
}

#ifdef HAVE_STYLED_DISASSEMBLER
PRINTF(3)
static int print_styled(void *printer, enum disassembler_style style, const char *format, ...)
{
	va_list args;

	(void)style;
	va_start(args, format);
	append(printer, format, args);
	va_end(args);
	return 0;
}
#endif

static void print_address(bfd_vma address, struct disassemble_info *info)
{
	struct printer *printer = info->stream;
	const struct symtab *table = &printer->image->symbols;
	const struct symbol *symbol = symtab_find(table, address);
	bool is_slot = !symbol;

	buf_printf(&printer->text, "0x%" PRIx64, (uint64_t)address);
	if (is_slot)
		symbol = symtab_find(table = &printer->image->slots, address);
	if (!symbol)
		return;
	uint64_t offset = address - symbol->start;

	/* A jump within the function need not repeat a name that may run to a hundred columns. */
	if (offset && symbol_covers(symbol, printer->address)) {
		buf_printf(&printer->text, " <+0x%" PRIx64 ">", offset);
		return;
	}
	scoped(free_pointer) char *readable = symbol_demangle(symtab_name(table, symbol));

	buf_printf(&printer->text, " <%s", readable ? readable : symtab_name(table, symbol));
	if (offset)
		buf_printf(&printer->text, "+0x%" PRIx64, offset);
	buf_puts(&printer->text, is_slot ? "@got>" : ">");
}

static struct error *read_code(const struct elf_file *file, uint64_t start, uint64_t size,
			       struct buf *out)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };

	elf_file_describe(file, &facts);
	vec_each(segment, &facts.segments) {
		uint64_t into = start - segment->address;

		if (into < segment->size && size <= MIN(segment->size - into, LARGEST_RANGE))
			return fd_read_at(file->fd, segment->offset + into,
					  MIN(size + OVERHANG, segment->size - into), out);
	}
	return error_corrupt("it has no code at 0x%" PRIx64, start);
}

struct error *disassemble(struct image *image, uint64_t start, uint64_t size, struct buf *reply)
{
	scoped(buf_release) struct buf code = { 0 };
	struct printer printer = { .image = image };
	struct disassemble_info info;
	bfd *abfd = linkage_bfd(image);
	disassembler_ftype decode = abfd ? disassembler(bfd_get_arch(abfd), bfd_big_endian(abfd),
							bfd_get_mach(abfd), abfd)
					 : NULL;

	if (!decode)
		return error_corrupt("this machine's libopcodes cannot disassemble it");
	TRY(read_code(&image->code, start, size, &code));
	symbols_of(image);
	linkage_slots(image);
#ifdef HAVE_STYLED_DISASSEMBLER
	init_disassemble_info(&info, &printer, print, print_styled);
#else
	init_disassemble_info(&info, &printer, print);
#endif
	info.arch = bfd_get_arch(abfd);
	info.mach = bfd_get_mach(abfd);
	info.endian = info.endian_code = bfd_big_endian(abfd) ? BFD_ENDIAN_BIG : BFD_ENDIAN_LITTLE;
	info.buffer = code.data;
	info.buffer_length = code.len;
	info.buffer_vma = start;
	info.print_address_func = print_address;
	disassemble_init_for_target(&info);
	for (printer.address = start; printer.address - start < size;) {
		printer.text.len = 0;
		int length = decode(printer.address, &info);

		while (printer.text.len && printer.text.data[printer.text.len - 1] == ' ')
			printer.text.len--;
		buf_varint(reply, (uint64_t)MAX(length, 1));
		buf_string(reply, length > 0 ? buf_text(&printer.text) : "(bad)");
		printer.address += (uint64_t)MAX(length, 1);
	}
	disassemble_free_target(&info);
	buf_release(&printer.text);
	return NULL;
}
