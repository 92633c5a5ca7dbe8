#include "libimage/unwind/compile.h"

#include "libimage/elf/describe.h"
#include "libimage/unwind/arm64_flow.h"
#include "libimage/unwind/cfi.h"
#include "libimage/unwind/golang.h"
#include "libimage/unwind/idioms.h"
#include "libimage/unwind/x86_flow.h"

struct compilation {
	struct elf_file *code;
	struct builder builder;
	struct idioms idioms;
};

static GElf_Shdr header_of(Elf *elf, const char *name)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_file_section(elf, name), &header) ? header : (GElf_Shdr){ 0 };
}

static struct cursor range_of(struct cursor file, uint64_t offset, uint64_t size)
{
	cursor_take(&file, offset);
	return cursor_part(&file, MIN(size, cursor_left(&file)));
}

static GElf_Phdr segment_of(Elf *elf, uint32_t type, uint64_t address)
{
	GElf_Phdr header;

	for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &header); i++) {
		if (header.p_type == type &&
		    (!address || address - header.p_vaddr < header.p_filesz))
			return header;
	}
	return (GElf_Phdr){ 0 };
}

static struct frames eh_part(const struct compilation *c, uint64_t offset, uint64_t size,
			     uint64_t address)
{
	return (struct frames){ .bytes = range_of(c->idioms.file, offset, size),
				.address = address,
				.word = c->builder.machine->word,
				.is_eh = true };
}

static struct frames find_eh_frame(const struct compilation *c)
{
	GElf_Shdr section = header_of(c->code->elf, ".eh_frame");

	if (section.sh_size)
		return eh_part(c, section.sh_offset, section.sh_size, section.sh_addr);
	/* The file may have no section headers. */
	GElf_Phdr segment = segment_of(c->code->elf, PT_GNU_EH_FRAME, 0);
	struct frames index = eh_part(c, segment.p_offset, segment.p_filesz, segment.p_vaddr);
	uint64_t address = frames_find(&index);

	segment = address ? segment_of(c->code->elf, PT_LOAD, address) : (GElf_Phdr){ 0 };
	uint64_t skipped = address - segment.p_vaddr;
	return eh_part(c, segment.p_offset + skipped,
		       segment.p_filesz ? segment.p_filesz - skipped : 0, address);
}

static void add_debug_frame(struct compilation *c, struct elf_file *file)
{
	if (file->elf) {
		struct frames section = { .bytes = elf_file_contents(file, ".debug_frame"),
					  .word = c->builder.machine->word };

		cfi_compile(&c->builder, &section);
	}
	builder_settle(&c->builder);
}

static bool is_sparse(const struct builder *b)
{
	uint64_t code = 0;
	uint64_t covered = 0;

	vec_each(segment, &b->facts->segments)
		code += segment->size;
	vec_each(span, &b->spans)
		covered += span->end - span->start;
	return covered < code / 10 * 9;
}

static void add_idioms(struct compilation *c, const GElf_Ehdr *header)
{
	static const char *const linkage[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };
	Elf *elf = c->code->elf;
	const struct machine *machine = c->builder.machine;
	gap_step *derive = machine == &machine_x86_64  ? x86_flow_compile
			   : machine == &machine_arm64 ? arm64_flow_compile
						       : NULL;
	uint64_t entry;

	for (size_t i = 0; i < ARRAY_LEN(linkage); i++) {
		GElf_Shdr section = header_of(elf, linkage[i]);

		idioms_linkage(&c->idioms, section.sh_offset, section.sh_offset + section.sh_size);
	}
	/* A library's "entry" may be merely where its text begins. */
	if (header->e_entry && builder_offset(&c->builder, header->e_entry, &entry) &&
	    (header->e_type == ET_EXEC || segment_of(elf, PT_INTERP, 0).p_filesz ||
	     header->e_entry != header_of(elf, ".text").sh_addr))
		idioms_entry(&c->idioms, entry);
	builder_settle(&c->builder);
	vec_each(segment, &c->builder.facts->segments)
		idioms_gaps(&c->idioms, segment->offset, segment->offset + segment->size, derive);
}

void unwind_compile(struct elf_file *code, struct elf_file *debug, const struct symtab *symbols,
		    struct buf *out)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	struct compilation c = { .code = code, .builder.facts = &facts };
	GElf_Ehdr header;

	c.idioms = (struct idioms){ &c.builder, elf_file_bytes(code), symbols };
	c.builder.file_size = c.idioms.file.len;
	elf_file_describe(code, &facts);
	if (gelf_getehdr(code->elf, &header) && header.e_ident[EI_DATA] == ELFDATA2LSB)
		c.builder.machine = machine_of_elf(header.e_machine,
						   header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4);
	if (c.builder.machine) {
		struct frames eh_frame = find_eh_frame(&c);
		bool is_c_library = cfi_compile(&c.builder, &eh_frame);

		builder_settle(&c.builder);
		if (is_c_library && c.builder.machine == &machine_x86_64)
			idioms_coroutines(&c.idioms);
		builder_settle(&c.builder);
		/* Go's table takes precedence, because Go's .debug_frame omits the frame
		 * pointer. */
		golang_compile(&c.builder, code);
		builder_settle(&c.builder);
		add_debug_frame(&c, code);
		add_debug_frame(&c, debug);
		arm64_vdso_compile(&c.idioms);
		c.builder.may_improve = !debug->elf && is_sparse(&c.builder);
		add_idioms(&c, &header);
	}
	builder_finish(&c.builder, out);
	builder_release(&c.builder);
}
