#include "libimage/worker/find_interpreter.h"

#include <ctype.h>

#include "libbase/text/text.h"
#include "libimage/elf/symbols.h"
#include "libimage/worker/bounds.h"

#define LARGE_FUNCTION UINT64_C(8192)

// clang-format off
#define EACH_SYMBOL(DO) \
	DO(_PyRuntime) DO(_PyEval_EvalFrameDefault) DO(PyCode_Type) DO(Py_Version) DO(Py_NewRef) \
	DO(PyCMethod_New) DO(PyConfig_Clear) \
	DO(ruby_version) DO(ruby_current_vm_ptr) DO(ruby_vm_at_exit) \
	DO(execute_ex) DO(executor_globals) DO(executor_globals_offset) \
	DO(Perl_runops_standard) DO(Perl_runops_debug) DO(PL_revision) DO(PL_version) \
	DO(PL_subversion) DO(PL_curinterp) DO(PL_curcop) DO(PL_curstackinfo) \
	DO(gHotSpotVMStructs) DO(gHotSpotVMTypes) \
	DO(v8dbg_TaggedSize) DO(_ZN2v88internal7Version6major_E) \
	DO(_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE)
// clang-format on
#define SYMBOL_V8_MAJOR SYMBOL__ZN2v88internal7Version6major_E
#define SYMBOL_V8_BYTECODE_SIZES SYMBOL__ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE
#define AS_PREFIX(name, symbol) symbol,
#define AS_NUMBER(name) SYMBOL_##name,
#define AS_TEXT(name) #name,

enum symbol_number {
	EACH_SYMBOL(AS_NUMBER) SYMBOL_COUNT
};

static const char *const symbol_names[] = { EACH_SYMBOL(AS_TEXT) };
static const char *const v8_prefixes[] = { EACH_V8_CONSTANT(AS_PREFIX) };

struct search {
	struct image *image;
	struct loop_range symbols[SYMBOL_COUNT];       /* each starts at 0 if it is missing */
	uint64_t v8_constants[ARRAY_LEN(v8_prefixes)]; /* their addresses */
	VEC(struct cold_part {
		enum symbol_number of;
		struct loop_range range;
	}) cold_parts;
	struct interpreter *out;
	size_t loop_count;
};

static void consider(void *context, const char *name, const GElf_Sym *symbol)
{
	struct search *search = context;
	struct loop_range range = { symbol->st_value, symbol->st_size };

	if (!name || !strchr("_Pegrv", *name) || symbol->st_shndx == SHN_UNDEF ||
	    (text_after(name, "_Z") && GELF_ST_TYPE(symbol->st_info) != STT_OBJECT))
		return;
	const char *constant = text_after(name, "v8dbg_");

	for (size_t i = 0; constant && i < ARRAY_LEN(v8_prefixes); i++) {
		if (text_after(constant, v8_prefixes[i]) && !strstr(constant, "Log2"))
			search->v8_constants[i] = range.start;
	}
	for (enum symbol_number i = 0; i < SYMBOL_COUNT; i++) {
		const char *rest = text_after(name, symbol_names[i]);

		if (rest && !*rest)
			search->symbols[i] = range;
		else if (rest && (text_after(rest, ".cold") || text_after(rest, ".warm")))
			vec_add(&search->cold_parts, { i, range });
	}
}

static uint64_t address_of(const struct search *search, enum symbol_number symbol)
{
	return search->symbols[symbol].start;
}

/* Returns the file's bytes from an address to the end of its segment. */
static struct cursor bytes_at(const struct search *search, uint64_t address)
{
	const struct elf_file *file = &search->image->code;
	GElf_Phdr segment;

	for (int i = 0; address && gelf_getphdr(file->elf, i, &segment); i++) {
		uint64_t inside = address - segment.p_vaddr;

		if (segment.p_type == PT_LOAD && inside < segment.p_filesz) {
			struct cursor rest =
				cursor_from(elf_file_bytes(file), segment.p_offset + inside);

			return cursor_part(&rest,
					   MIN(cursor_left(&rest), segment.p_filesz - inside));
		}
	}
	return cursor_over(NULL, 0);
}

static uint64_t number_at(const struct search *search, enum symbol_number symbol, size_t size)
{
	struct cursor bytes = bytes_at(search, address_of(search, symbol));

	return cursor_fixed(&bytes, size, false);
}

static void parse_version(struct cursor bytes, struct interpreter *out)
{
	char text[16] = "";
	char *rest;

	cursor_copy(&bytes, text, MIN(sizeof(text) - 1, cursor_left(&bytes)));
	out->major = (uint32_t)strtoul(text, &rest, 10);
	out->minor = (uint32_t)strtoul(rest + (*rest == '.'), &rest, 10);
	out->patch = (uint32_t)strtoul(rest + (*rest == '.'), NULL, 10);
}

/* Returns the slot through which a library reaches one of its variables, or 0. */
static uint64_t slot_of(const struct search *search, const char *variable)
{
	Elf *elf = search->image->code.elf;
	Elf_Scn *section = elf_file_section(elf, ".rela.dyn");
	uint64_t wanted =
		search->out->machine == EM_X86_64 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT;
	GElf_Shdr header;
	GElf_Rela entry;
	GElf_Sym symbol;

	if (!gelf_getshdr(section, &header))
		return 0;
	Elf_Data *entries = elf_getdata(section, NULL);
	Elf_Scn *table = elf_getscn(elf, header.sh_link);

	for (int i = 0; gelf_getshdr(table, &header) && gelf_getrela(entries, i, &entry); i++) {
		if (GELF_R_TYPE(entry.r_info) == wanted &&
		    gelf_getsym(elf_getdata(table, NULL), (int)GELF_R_SYM(entry.r_info), &symbol) &&
		    streq(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", variable))
			return entry.r_offset;
	}
	return 0;
}

static void set_root(struct search *search, unsigned number, enum symbol_number symbol)
{
	uint64_t slot = slot_of(search, symbol_names[symbol]);

	search->out->roots[number] = slot ?: address_of(search, symbol);
	search->out->indirect_roots |= (uint64_t)(slot != 0) << number;
}

static void add_range(struct search *search, struct loop_range range)
{
	if (range.size && search->loop_count < MAX_LOOPS)
		search->out->loops[search->loop_count++] = range;
}

static void add_loop(struct search *search, enum symbol_number symbol)
{
	add_range(search, search->symbols[symbol]);
	vec_each(part, &search->cold_parts) {
		if (part->of == symbol)
			add_range(search, part->range);
	}
}

static void describe_python(struct search *search)
{
	struct interpreter *out = search->out;
	struct cursor runtime = bytes_at(search, address_of(search, SYMBOL__PyRuntime));
	uint64_t version = number_at(search, SYMBOL_Py_Version, 4);

	out->major = 3;
	/* Before 3.11, only the functions that each version added tell it. */
	out->minor = version					 ? version >> 16 & 0xff
		     : address_of(search, SYMBOL_Py_NewRef)	 ? 10
		     : address_of(search, SYMBOL_PyCMethod_New)	 ? 9
		     : address_of(search, SYMBOL_PyConfig_Clear) ? 8
								 : 7;
	out->patch = version ? version >> 8 & 0xff : UINT32_MAX;
	if (cursor_left(&runtime) >= sizeof(out->published) &&
	    memcmp(runtime.data, "xdebugpy", 8) == 0)
		cursor_copy(&runtime, out->published, sizeof(out->published));
	out->flags |= out->published[2] ? INTERPRETER_THREADED : 0;
	set_root(search, 0, SYMBOL__PyRuntime);
	set_root(search, 1, SYMBOL_PyCode_Type);
	add_loop(search, SYMBOL__PyEval_EvalFrameDefault);
}

/* Returns the address of the first variable that a function loads, or 0. */
static uint64_t first_variable_in(const struct search *search, struct loop_range function)
{
	struct cursor code = bytes_at(search, function.start);
	bool is_x86 = search->out->machine == EM_X86_64;
	uint64_t pages[32] = { 0 }; /* what adrp has put in each register */

	for (uint64_t at = 0; at + 7 <= MIN(function.size, cursor_left(&code));
	     at += is_x86 ? 1 : 4) {
		struct cursor rest = cursor_from(code, at);
		uint32_t word = cursor_le32(&rest);

		if (is_x86 && (word & 0xc7fffb) == 0x058b48) { /* mov OFFSET(%rip), REGISTER */
			rest = cursor_from(code, at + 3);
			return function.start + at + 7 + (uint64_t)(int32_t)cursor_le32(&rest);
		}
		if (!is_x86 && (word & 0x9f000000) == 0x90000000) /* adrp, to a later page */
			pages[word & 31] =
				((function.start + at) & ~UINT64_C(0xfff)) +
				((uint64_t)((word >> 5 & 0x7ffff) << 2 | (word >> 29 & 3)) << 12);
		if (!is_x86 && (word & 0xffc00000) == 0xf9400000 && pages[word >> 5 & 31]) /* ldr */
			return pages[word >> 5 & 31] + UINT64_C(8) * (word >> 10 & 0xfff);
	}
	return 0;
}

static void describe_ruby(struct search *search)
{
	scoped(symtab_release) struct symtab functions = { 0 };

	parse_version(bytes_at(search, address_of(search, SYMBOL_ruby_version)), search->out);
	if (address_of(search, SYMBOL_ruby_current_vm_ptr))
		set_root(search, 0, SYMBOL_ruby_current_vm_ptr);
	else /* it is not exported from 3.3 */
		search->out->roots[0] =
			first_variable_in(search, search->symbols[SYMBOL_ruby_vm_at_exit]);
	search->out->flags |= INTERPRETER_LOOP_UNKNOWN;
	bounds_read(&search->image->code, &functions);
	for (uint64_t least = 2 * LARGE_FUNCTION, most = UINT64_MAX; least >= LARGE_FUNCTION;
	     most = least, least /= 2) {
		vec_each(function, &functions.symbols) {
			if (function->size >= least && function->size < most)
				add_range(search,
					  (struct loop_range){ function->start, function->size });
		}
	}
}

/* Takes the version from the first digits that follow a text in the file's constants. */
static void find_version(const struct search *search, const char *before)
{
	GElf_Shdr header = { 0 };

	gelf_getshdr(elf_file_section(search->image->code.elf, ".rodata"), &header);
	struct cursor rest = cursor_from(elf_file_bytes(&search->image->code), header.sh_offset);
	const uint8_t *found =
		memmem(rest.data + rest.at, cursor_left(&rest), before, strlen(before));

	if (!found)
		return;
	rest = cursor_from(elf_file_bytes(&search->image->code),
			   (size_t)(found - elf_file_bytes(&search->image->code).data) +
				   strlen(before));
	while (cursor_left(&rest) && !isdigit(rest.data[rest.at]))
		cursor_byte(&rest);
	parse_version(rest, search->out);
}

static void describe_java(struct search *search)
{
	struct interpreter *out = search->out;

	find_version(search, " JRE (");
	if (out->major == 1 || out->major == 8) { /* "1.8.0_472", or a vendor's own numbers */
		out->major = 8;
		out->minor = 0;
		out->patch = UINT32_MAX;
	}
	out->roots[0] = address_of(search, SYMBOL_gHotSpotVMStructs);
	out->roots[1] = address_of(search, SYMBOL_gHotSpotVMTypes);
}

static void describe_node(struct search *search)
{
	struct interpreter *out = search->out;

	find_version(search, "node.js/v");
	for (size_t i = 0; i < ARRAY_LEN(v8_prefixes); i++) {
		struct cursor bytes = bytes_at(search, search->v8_constants[i]);

		out->published[i] = search->v8_constants[i] ? cursor_le32(&bytes) + UINT64_C(1) : 0;
	}
	out->published[V8_MAJOR_VERSION] = number_at(search, SYMBOL_V8_MAJOR, 4) + 1;
	out->published[V8_BYTECODE_COUNT] = search->symbols[SYMBOL_V8_BYTECODE_SIZES].size / 3 + 1;
	out->roots[0] = address_of(search, SYMBOL_V8_BYTECODE_SIZES);
}

static void describe_php(struct search *search)
{
	find_version(search, "X-Powered-By: PHP/");
	if (address_of(search, SYMBOL_executor_globals_offset))
		search->out->flags |= INTERPRETER_THREADED;
	set_root(search, 0, SYMBOL_executor_globals);
	add_loop(search, SYMBOL_execute_ex);
}

static void describe_perl(struct search *search)
{
	struct interpreter *out = search->out;

	out->major = (uint32_t)number_at(search, SYMBOL_PL_revision, 1);
	out->minor = (uint32_t)number_at(search, SYMBOL_PL_version, 1);
	out->patch = (uint32_t)number_at(search, SYMBOL_PL_subversion, 1);
	if (address_of(search, SYMBOL_PL_curcop)) {
		set_root(search, 0, SYMBOL_PL_curcop);
		set_root(search, 1, SYMBOL_PL_curstackinfo);
	} else {
		out->flags |= INTERPRETER_THREADED;
		set_root(search, 0, SYMBOL_PL_curinterp);
	}
	add_loop(search, SYMBOL_Perl_runops_standard);
	add_loop(search, SYMBOL_Perl_runops_debug);
}

static void find_text(Elf *elf, struct interpreter *out)
{
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
			out->text_address = segment.p_vaddr;
			out->text_offset = segment.p_offset;
			out->text_size = segment.p_memsz;
			return;
		}
	}
}

void find_interpreter(struct image *image, struct interpreter *out)
{
	/* None is a variable that programs use, since they would have a copy of it. */
	static const struct {
		enum symbol_number symbol;
		void (*describe)(struct search *search);
	} signs[LANGUAGE_COUNT] = {
		[LANGUAGE_PYTHON] = { SYMBOL__PyEval_EvalFrameDefault, describe_python },
		[LANGUAGE_RUBY] = { SYMBOL_ruby_vm_at_exit, describe_ruby },
		[LANGUAGE_PHP] = { SYMBOL_execute_ex, describe_php },
		[LANGUAGE_PERL] = { SYMBOL_Perl_runops_standard, describe_perl },
		[LANGUAGE_JAVA] = { SYMBOL_gHotSpotVMStructs, describe_java },
		[LANGUAGE_JAVASCRIPT] = { SYMBOL_v8dbg_TaggedSize, describe_node },
	};
	struct search search = { .image = image, .out = out };
	GElf_Ehdr header;

	memset(out, 0, sizeof(*out));
	if (!gelf_getehdr(image->code.elf, &header))
		return;
	image_each_symbol(image, consider, &search);
	for (enum language language = 0; language < LANGUAGE_COUNT && !out->flags; language++) {
		if (!address_of(&search, signs[language].symbol))
			continue;
		out->flags = INTERPRETER_FOUND;
		out->language = language;
		out->machine = header.e_ident[EI_CLASS] == ELFCLASS64 ? header.e_machine : EM_NONE;
		find_text(image->code.elf, out);
		signs[language].describe(&search);
	}
	vec_release(&search.cold_parts);
}
