#include "libimage/elf/stubs.h"

#include "libbase/intmap.h"
#include "libbase/text/text.h"
#include "libimage/elf/linkage.h"

#define USUAL_STUB 16

struct finder {
	struct candidates *candidates;
	size_t functions; /* the number of candidates before any stub was added */
	struct texts *names;
};

static void add_stub(struct finder *finder, uint64_t start, uint64_t end, const char *target)
{
	char *name = *vec_add(finder->names,
			      eformat("%.*s@plt", (int)strcspn(target, "@" SYMBOL_MARKS), target));

	vec_add(finder->candidates,
		{ .start = start, .size = end - start, .name = name, .binding = BINDING_GLOBAL });
}

/* The stub of an image's own IFUNC is known only by the address of its resolver. */
static void add_ifunc_stub(struct finder *finder, uint64_t start, uint64_t end, uint64_t resolver)
{
	struct candidates aliases = { 0 };
	scoped(symtab_release) struct symtab best = { 0 };

	for (size_t i = 0; i < finder->functions; i++) {
		if (finder->candidates->at[i].start == resolver)
			vec_add(&aliases, finder->candidates->at[i]);
	}
	candidates_settle(&aliases, &best);
	if (best.symbols.len)
		add_stub(finder, start, end, symtab_name(&best, best.symbols.at));
}

static void add_named_stub(void *finder, uint64_t start, uint64_t room, const char *name)
{
	const char *resolver = text_after(name, "*ABS*+0x");
	uint64_t end = start + MIN(room, USUAL_STUB);

	if (resolver)
		add_ifunc_stub(finder, start, end, strtoull(resolver, NULL, 16));
	else
		add_stub(finder, start, end, name);
}

struct x86_stub {
	uint64_t start, end;
	uint64_t slot;
};

struct x86_stubs {
	struct x86_stub *at;
	size_t len, cap;
};

static bool skip_code(struct cursor *code, const char *bytes, size_t operand)
{
	size_t len = strlen(bytes);

	return cursor_left(code) >= len + operand &&
	       memcmp(code->data + code->at, bytes, len) == 0 && cursor_take(code, len + operand);
}

/* Every linker's stub is a jump through a GOT slot, after the optional instructions below. */
static bool decode_x86_stub(struct cursor code, struct x86_stub *stub)
{
	skip_code(&code, "\xf3\x0f\x1e\xfa", 0); /* endbr64 */
	skip_code(&code, "\x41\xbb", 4);	 /* mov $index, %r11d */
	skip_code(&code, "\xf2", 0);		 /* bnd */
	/* A retpoline's stub loads the slot into %r11, and leaves the jump to a shared thunk. */
	bool is_retpoline = skip_code(&code, "\x4c\x8b\x1d", 0);

	if (!is_retpoline && !skip_code(&code, "\xff\x25", 0))
		return false;
	int32_t distance = (int32_t)cursor_le32(&code);

	stub->slot = stub->start + code.at + (uint64_t)(int64_t)distance;
	if (is_retpoline) {
		stub->end = stub->start + (skip_code(&code, "\xe8", 0) ? 32 : 16);
		return !code.overrun;
	}
	/* A bare jump and a two-byte nop fill eight bytes; any other stub fills sixteen. */
	stub->end = stub->start + (code.at <= 7 && (skip_code(&code, "\x66\x90", 0) ||
						    skip_code(&code, "\x90", 0))
					   ? 8
					   : 16);
	return !code.overrun;
}

static void list_x86_stubs(Elf *elf, const char *name, struct x86_stubs *out)
{
	Elf_Scn *section = elf_file_section(elf, name);
	struct cursor code = elf_file_raw(section);
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return;
	for (size_t at = 0; at < code.len;) {
		struct x86_stub stub = { .start = header.sh_addr + at };

		if (decode_x86_stub(cursor_over(code.data + at, code.len - at), &stub))
			at += vec_add(out, stub)->end - stub.start;
		else
			at += USUAL_STUB;
	}
}

static void name_x86_stubs(struct finder *finder, Elf *elf, Elf_Scn *table, size_t symbols,
			   const struct intmap *by_slot)
{
	Elf_Data *data = elf_getdata(table, NULL);
	Elf_Scn *symbol_table = elf_getscn(elf, symbols);
	GElf_Shdr header;
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
		uint64_t type = GELF_R_TYPE(relocation.r_info);
		const struct x86_stub *stub =
			type == R_X86_64_RELATIVE ? NULL : intmap_get(by_slot, relocation.r_offset);
		const char *name = NULL;

		if (stub && type == R_X86_64_IRELATIVE)
			add_ifunc_stub(finder, stub->start, stub->end,
				       (uint64_t)relocation.r_addend);
		else if (stub && gelf_getshdr(symbol_table, &header) &&
			 gelf_getsym(elf_getdata(symbol_table, NULL),
				     (int)GELF_R_SYM(relocation.r_info), &symbol))
			name = elf_strptr(elf, header.sh_link, symbol.st_name);
		if (name && *name)
			add_stub(finder, stub->start, stub->end, name);
	}
}

/* The thunk comes first in the table, and ends with: mov %r11,(%rsp); ret */
static void name_retpoline_thunk(struct finder *finder, Elf *elf)
{
	Elf_Scn *section = elf_file_section(elf, ".plt");
	struct cursor code = elf_file_raw(section);
	GElf_Shdr header;

	for (size_t at = USUAL_STUB; at <= (size_t)2 * USUAL_STUB; at += USUAL_STUB) {
		struct cursor last = cursor_from(code, at);

		if (skip_code(&last, "\x4c\x89\x1c\x24\xc3", 0) && gelf_getshdr(section, &header))
			add_stub(finder, header.sh_addr, header.sh_addr + at + USUAL_STUB,
				 "retpoline");
	}
}

static void read_x86_64(struct finder *finder, Elf *elf)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	scoped(intmap_release) struct intmap by_slot = { 0 };
	struct x86_stubs stubs = { 0 };

	for (size_t i = 0; i < ARRAY_LEN(sections); i++)
		list_x86_stubs(elf, sections[i], &stubs);
	name_retpoline_thunk(finder, elf);
	vec_each(stub, &stubs)
		intmap_put(&by_slot, stub->slot, stub);
	for (Elf_Scn *section = NULL; stubs.len && (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    (header.sh_flags & SHF_ALLOC))
			name_x86_stubs(finder, elf, section, header.sh_link, &by_slot);
	}
	vec_release(&stubs);
}

void stubs_add(struct image *image, struct candidates *candidates, struct texts *names)
{
	struct finder finder = { candidates, candidates->len, names };
	GElf_Ehdr header;

	if (!image->code.elf || !gelf_getehdr(image->code.elf, &header))
		return;
	if (header.e_machine == EM_X86_64)
		read_x86_64(&finder, image->code.elf);
	else
		linkage_each_stub(image, add_named_stub, &finder);
}
