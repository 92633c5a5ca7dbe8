#include "libimage/running/kernel.h"

#include <elf.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libimage/naming.h"

/* Only per-CPU variables come before the text. */
#define LINES_BEFORE_TEXT 20000
#define LARGEST_LIST (256 << 20)
#define LARGEST_FUNCTION 65536

void kernel_read_build_id(const char *path, struct image_facts *facts)
{
	scoped(buf_release) struct buf bytes = { 0 };

	if (failed(file_read(AT_FDCWD, path, 1 << 20, &bytes)))
		return;
	for (struct cursor notes = cursor_of(&bytes); cursor_left(&notes);) {
		uint64_t name_size = cursor_u32(&notes);
		uint64_t size = cursor_u32(&notes);
		uint32_t type = cursor_u32(&notes);
		const uint8_t *name = cursor_take(&notes, (name_size + 3) / 4 * 4);
		const uint8_t *value = cursor_take(&notes, (size + 3) / 4 * 4);

		if (name && value && type == NT_GNU_BUILD_ID && name_size == 4 &&
		    memcmp(name, "GNU", 4) == 0 && size <= LONGEST_BUILD_ID)
			text_hex(value, size, facts->build_id);
	}
}

void kernel_identify(char id[IMAGE_ID_TEXT], struct image_facts *facts)
{
	scoped(buf_release) struct buf bytes = { 0 };
	struct utsname name = { 0 };

	kernel_read_build_id("/sys/kernel/notes", facts);
	uname(&name);
	/* Not the notes as a whole: some kernels relocate addresses in them at each boot. */
	buf_printf(&bytes, "%s\n%s\n%s\n", facts->build_id, name.release, name.version);
	image_id_of_bytes(bytes.data, bytes.len, id);
}

/* A reader of kallsyms, which is sorted by address. The kernel formats each line on demand, which
 * costs more than parsing it, so reading stops as early as possible. */
struct kallsyms {
	FILE *file;
	char text[1024];
	uint64_t address;
	char type;
	const char *name;
	const char *module; /* in brackets; NULL for the lines of the kernel itself */
	bool wants_all;
};

struct error *kernel_check_list(const char *kallsyms)
{
	struct stat st;

	if (stat(kallsyms, &st) != 0 || st.st_size <= LARGEST_LIST)
		return NULL;
	return error_remedy(error_failed("%s is larger than the limit of %s for a list of symbols",
					 kallsyms, show_bytes(LARGEST_LIST).text),
			    "give a copy of /proc/kallsyms");
}

static FILE *open_list(const char *kallsyms)
{
	return failed(kernel_check_list(kallsyms)) ? NULL : fopen(kallsyms, "re");
}

static void kallsyms_close(struct kallsyms *in)
{
	if (in->file)
		fclose(in->file);
}

/* Steps over malformed lines, and those of other modules. */
static bool next_line(struct kallsyms *in)
{
	while (in->file && fgets_unlocked(in->text, sizeof(in->text), in->file)) {
		char *at = in->text;

		for (in->address = 0; *at > ' '; at++)
			in->address =
				in->address << 4 | (uint64_t)((*at & 15) + (*at > '9' ? 9 : 0));
		if (at[0] != ' ' || !at[1] || at[2] != ' ')
			continue;
		in->type = at[1];
		in->name = at + 3;
		at += 3 + strcspn(at + 3, " \t\r\n");
		const char *module = at + strspn(at, " \t");

		if (in->wants_all ||
		    (in->module ? text_after(module, in->module) != NULL : *module != '[')) {
			*at = 0;
			return true;
		}
	}
	return false;
}

static bool starts_text(const char *name)
{
	return streq(name, "_text") || streq(name, "_stext");
}

/* Leaves `in` at the first line of the text, and returns its address. */
static uint64_t open_at_text(const char *path, struct kallsyms *in)
{
	in->file = open_list(path);
	if (in->file)
		setvbuf(in->file, NULL, _IOFBF, 4096); /* one read of kallsyms returns this much */
	for (int i = 0; i < LINES_BEFORE_TEXT && next_line(in); i++) {
		if (starts_text(in->name))
			return in->address;
	}
	return 0;
}

uint64_t kernel_base(const char *kallsyms)
{
	scoped(kallsyms_close) struct kallsyms in = { 0 };

	return open_at_text(kallsyms, &in);
}

static enum binding binding_of(const struct kallsyms *in)
{
	if (in->name[0] == '_' &&
	    (starts_text(in->name) || text_ends_with(in->name, "_text_start") ||
	     text_ends_with(in->name, "_text_end")))
		return BINDING_MARKER;
	return in->type == 'T' ? BINDING_GLOBAL : in->type == 't' ? BINDING_LOCAL : BINDING_WEAK;
}

/* Half of all lines name the padding before a function. Code that runs there gets no name. */
static bool is_padding(const char *name)
{
	return name[0] == '_' && (text_after(name, "__pfx_") || text_after(name, "__cfi_"));
}

struct error *kernel_read_symbols(const char *kallsyms, struct image_facts *facts,
				  struct symtab *out)
{
	scoped(kallsyms_close) struct kallsyms in = { 0 };
	scoped(buf_release) struct buf names = { 0 };
	struct candidates candidates = { 0 };
	uint64_t base = open_at_text(kallsyms, &in);
	size_t unbounded = 0; /* the first candidate whose end is not known yet */

	if (!base)
		return error_remedy(
			error_failed("%s shows no addresses", kallsyms),
			"kernel symbols need root or CAP_SYSLOG, and the sysctl kernel.kptr_restrict below 2");
	/* What lies past the text was freed after boot, and may hold other code now. */
	do {
		uint64_t offset = in.address - base;

		for (; unbounded < candidates.len && candidates.at[unbounded].start < offset;
		     unbounded++)
			candidates.at[unbounded].limit = offset;
		if (in.name[0] == '_' && streq(in.name, "_etext")) {
			vec_add(&facts->segments, { .size = offset });
		} else if (strchr("tTwW", in.type) && !is_padding(in.name)) {
			vec_add(&candidates, { .start = offset, .binding = binding_of(&in) });
			buf_string(&names, in.name);
		}
	} while (!facts->segments.len && next_line(&in));
	struct cursor next_name = cursor_of(&names);

	/* A copy may have been cut short. Its last function then gets the rest of its page. */
	if (!facts->segments.len && candidates.len && !streq(kallsyms, KALLSYMS)) {
		uint64_t end =
			((base + candidates.at[candidates.len - 1].start) | 0xfff) + 1 - base;

		for (; unbounded < candidates.len; unbounded++)
			candidates.at[unbounded].limit = end;
		vec_add(&facts->segments, { .size = end });
	}

	vec_each(candidate, &candidates)
		candidate->name = cursor_string(&next_name);
	candidates_settle(&candidates, out);
	if (!facts->segments.len)
		return error_corrupt("%s does not say where the kernel's text ends", kallsyms);
	facts->flags = IMAGE_ALL_SYMBOLS;
	return NULL;
}

void kernel_read_variables(const char *kallsyms, struct symtab *out)
{
	scoped(kallsyms_close) struct kallsyms in = { 0 };
	scoped(free_pointer) char *name = NULL;
	uint64_t base = open_at_text(kallsyms, &in);
	uint64_t start = 0;

	/* Prefer a name without a leading '_': the others at its address mark section bounds. */
	while (base && next_line(&in)) {
		if (name && in.address > start) {
			symtab_add(out, start - base, MIN(in.address - start, UINT32_MAX), name);
			free(TAKE(name));
		}
		if (strchr("bBdD", in.type) && in.address > base && (!name || *name == '_')) {
			free(name);
			name = estrdup(in.name);
			start = in.address;
		}
	}
}

void kernel_read_module_symbols(const char *kallsyms, const char *module, uint64_t start,
				uint64_t end, uint64_t offset, struct symtab *out)
{
	scoped(kallsyms_close) struct kallsyms in = { .file = open_list(kallsyms),
						      .module = module };
	scoped(texts_release) struct texts names = { 0 };
	struct candidates candidates = { 0 };
	uint64_t limit = end; /* its data follows its code */

	while (next_line(&in)) {
		if (in.address < start || in.address >= end || is_padding(in.name))
			continue;
		if (strchr("bBdDrR", in.type))
			limit = MIN(limit, in.address);
		if (!strchr("tTwW", in.type))
			continue;
		const char *name = *vec_add(&names, estrdup(in.name));

		vec_add(&candidates, { .start = in.address - start + offset,
				       .name = name,
				       .binding = binding_of(&in) });
	}
	vec_each(candidate, &candidates)
		candidate->limit = limit - start + offset;
	candidates_settle(&candidates, out);
}

void kernel_read_functions(const char *kallsyms, bool (*is_wanted)(const char *name),
			   struct symtab *out)
{
	scoped(kallsyms_close) struct kallsyms in = { .file = open_list(kallsyms),
						      .wants_all = true };
	scoped(texts_release) struct texts names = { 0 };
	VEC(struct {
		uint64_t address;
		const char *name;
	}) all = { 0 };

	while (next_line(&in)) {
		const char *name = is_wanted(in.name) ? *vec_add(&names, estrdup(in.name)) : NULL;

		vec_add(&all, { in.address, name });
	}
	sort_by_key(all.at, all.len, sizeof(*all.at));
	for (size_t i = 0, next = 0; i < all.len; i++) {
		while (next < all.len && all.at[next].address <= all.at[i].address)
			next++;
		if (all.at[i].name && next < all.len)
			symtab_add(out, all.at[i].address,
				   MIN(all.at[next].address - all.at[i].address, LARGEST_FUNCTION),
				   all.at[i].name);
	}
	vec_release(&all);
}

uint64_t kernel_find_symbol(const char *kallsyms, const char *name)
{
	scoped(kallsyms_close) struct kallsyms in = { .file = open_list(kallsyms),
						      .wants_all = true };

	while (next_line(&in)) {
		if (streq(in.name, name))
			return in.address;
	}
	return 0;
}
