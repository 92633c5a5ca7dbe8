#include "libimage/worker/disassemble.h"

#include <dis-asm.h>

#include "libimage/elf/describe.h"
#include "libimage/elf/linkage.h"
#include "libimage/elf/relocate.h"
#include "libimage/elf/symbols.h"
#include "libimage/naming.h"
#include "libimage/worker/objdump.h"

#define LARGEST_RANGE (64 << 20)
/* The last instruction may run on past the range. */
#define OVERHANG 16

struct printer {
	struct image *image;
	enum syntax syntax;
	struct buf text;
	uint64_t address; /* of the current instruction, without the image's bias */

	/* These are for a module, whose operands are blank until it is loaded. */
	struct relocations relocations;
	uint64_t section;		  /* its address, without the bias */
	const struct relocation *operand; /* the current instruction's relocation, until printed */
	uint64_t target;
};

__attribute__((format(printf, 2, 0))) static int append(struct printer *printer, const char *format,
							va_list args)
{
	scoped(free_pointer) char *text = evformat(format, args);

	for (const char *at = text; *at; at++)
		buf_byte(&printer->text,
			 *at == '\t' && printer->syntax == SYNTAX_OWN ? ' ' : (uint8_t)*at);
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

static void put_symbol(struct printer *printer, const char *text, uint64_t offset, bool is_slot)
{
	scoped(free_pointer) char *name = estrndup(text, symbol_name_length(text));
	scoped(free_pointer) char *readable = symbol_demangle(name);

	buf_printf(&printer->text, "<%s", readable ? readable : name);
	if (offset)
		buf_printf(&printer->text, "+0x%" PRIx64, offset);
	buf_puts(&printer->text, is_slot ? "@got>" : ">");
}

static void put_address(struct printer *printer, uint64_t address)
{
	uint64_t bias = printer->image->bias;
	const struct symtab *table = &printer->image->symbols;
	const struct symbol *symbol = symtab_find(table, address + bias);
	bool is_slot = !symbol;

	buf_printf(&printer->text, "0x%" PRIx64, address);
	if (is_slot)
		symbol = symtab_find(table = &printer->image->slots, address + bias);
	if (!symbol)
		return;
	uint64_t offset = address + bias - symbol->start;

	buf_byte(&printer->text, ' ');
	/* A jump within the function need not repeat a name that may run to a hundred columns. */
	if (offset && symbol_covers(symbol, printer->address + bias))
		buf_printf(&printer->text, "<+0x%" PRIx64 ">", offset);
	else
		put_symbol(printer, symtab_name(table, symbol), offset, is_slot);
}

/* Prints a relocated operand by name only: where the kernel put other sections is not known. */
static void put_operand(struct printer *printer)
{
	const struct symtab *table = &printer->image->symbols;
	const struct symbol *symbol = symtab_find(table, printer->target);
	const char *name = TAKE(printer->operand)->name;

	if (symbol)
		put_symbol(printer, symtab_name(table, symbol), printer->target - symbol->start,
			   false);
	else
		put_symbol(printer, *name ? name : "data", 0, false);
}

static void print_address(bfd_vma address, struct disassemble_info *info)
{
	struct printer *printer = info->stream;

	if (printer->operand)
		put_operand(printer);
	else if (printer->syntax != SYNTAX_OWN)
		objdump_put_address(printer->image, address, &printer->text);
	else
		put_address(printer, address);
}

/* Returns `size` bytes of code from `start`, plus OVERHANG, within their segment or section. */
static struct cursor find_code(struct printer *printer, uint64_t start, uint64_t size)
{
	struct elf_file *file = &printer->image->code;
	scoped(image_facts_release) struct image_facts facts = { 0 };
	struct cursor code = cursor_over(NULL, 0);
	GElf_Shdr header;

	elf_file_describe(file, &facts);
	for (Elf_Scn *section = NULL;
	     file->placed && (section = elf_nextscn(file->elf, section));) {
		if (elf_file_header(file, section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    header.sh_type == SHT_PROGBITS && start - header.sh_addr < header.sh_size) {
			vec_add(&facts.segments,
				{ header.sh_offset, header.sh_size, header.sh_addr });
			relocations_read(file->elf, file->placed, section, &printer->relocations);
			printer->section = header.sh_addr - printer->image->bias;
			break;
		}
	}
	vec_each(segment, &facts.segments) {
		uint64_t into = start - segment->address;

		if (into < segment->size && size <= LARGEST_RANGE) {
			code = cursor_from(elf_file_bytes(file), segment->offset + into);
			return cursor_part(&code, MIN(size + OVERHANG, segment->size - into));
		}
	}
	return code;
}

static int within_instruction(const void *key, const void *element)
{
	const uint64_t *bounds = key;
	uint64_t offset = ((const struct relocation *)element)->offset;

	return (offset < bounds[0]) - (offset >= bounds[1]);
}

/* If the instruction has a relocation, decodes it again with the name of the relocation's
 * target. */
static void name_operand(struct printer *printer, disassembler_ftype decode,
			 struct disassemble_info *info, uint64_t length)
{
	uint64_t offset = printer->address - printer->section;
	uint64_t bounds[] = { offset, offset + length };
	const struct relocation *operand =
		bsearch(bounds, printer->relocations.at, printer->relocations.len, sizeof(*operand),
			within_instruction);

	if (!operand)
		return;
	printer->operand = operand;
	printer->target = operand->has_addend || *operand->name ? operand->target : 0;
	/* These relocations are relative to the end of the instruction. */
	if (info->arch == bfd_arch_i386 && operand->has_addend &&
	    (operand->type == R_X86_64_PC32 || operand->type == R_X86_64_PLT32))
		printer->target += bounds[1] - operand->offset;
	printer->text.len = 0;
	decode(printer->address, info);
	if (printer->operand) {
		buf_puts(&printer->text, "  # ");
		put_operand(printer);
	}
}

struct error *disassemble(struct image *image, uint64_t start, uint64_t size, enum syntax syntax,
			  struct buf *reply)
{
	struct printer printer = { .image = image, .syntax = syntax };
	struct disassemble_info info;
	bfd *abfd = linkage_bfd(image);
	disassembler_ftype decode = abfd ? disassembler(bfd_get_arch(abfd), bfd_big_endian(abfd),
							bfd_get_mach(abfd), abfd)
					 : NULL;

	if (!decode)
		return error_corrupt(
			"this libopcodes does not know its machine; on Debian, build Everprof with binutils-multiarch-dev");
	struct cursor code = find_code(&printer, start + image->bias, size);

	if (!code.len) {
		vec_release(&printer.relocations);
		return error_corrupt("it has no code at 0x%" PRIx64, start);
	}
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
	info.buffer = (bfd_byte *)code.data;
	info.buffer_length = code.len;
	info.buffer_vma = start;
	info.print_address_func = print_address;
	if (syntax == SYNTAX_OBJDUMP_INTEL && info.arch == bfd_arch_i386)
		info.disassembler_options = "intel";
	disassemble_init_for_target(&info);
	/* The kernel's symbols run on over the padding after a section. */
	for (printer.address = start; printer.address - start < MIN(size, code.len);) {
		printer.text.len = 0;
		int length = decode(printer.address, &info);

		if (length > 0 && printer.relocations.len)
			name_operand(&printer, decode, &info, (uint64_t)length);
		while (printer.text.len && printer.text.data[printer.text.len - 1] == ' ')
			printer.text.len--;
		buf_varint(reply, (uint64_t)MAX(length, 1));
		buf_string(reply, length > 0 ? buf_text(&printer.text) : "(bad)");
		printer.address += (uint64_t)MAX(length, 1);
	}
#if HAVE_DECL_DISASSEMBLE_FREE_TARGET
	disassemble_free_target(&info);
#endif
	buf_release(&printer.text);
	vec_release(&printer.relocations);
	return NULL;
}
