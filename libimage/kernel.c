#include "libimage/kernel.h"

#include <elf.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "libbase/file.h"
#include "libbase/text.h"
#include "libimage/naming.h"

#define LARGEST_KALLSYMS ((size_t)256 << 20)
/* Only per-CPU variables come before the text. */
#define LINES_BEFORE_TEXT 20000

static void find_build_id(struct cursor notes, struct image_facts *facts)
{
	while (cursor_left(&notes)) {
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

	if (!failed(file_read(AT_FDCWD, "/sys/kernel/notes", 1 << 20, &bytes)))
		find_build_id(cursor_of(&bytes), facts);
	uname(&name);
	/* Not the notes as a whole: some kernels relocate addresses in them at each boot. */
	bytes.len = 0;
	buf_printf(&bytes, "%s\n%s\n%s\n", facts->build_id, name.release, name.version);
	image_id_of_bytes(bytes.data, bytes.len, id);
}

struct line {
	uint64_t address;
	char type;
	const char *name;
};

/* Gives false for a malformed line, and for a module's. */
static bool parse_line(char *text, struct line *out)
{
	char *end;

	out->address = strtoull(text, &end, 16);
	if (end == text || end[0] != ' ' || !end[1] || end[2] != ' ')
		return false;
	out->type = end[1];
	out->name = end + 3;
	end += 3 + strcspn(end + 3, "\t\n");
	if (*end == '\t')
		return false;
	*end = 0;
	return true;
}

static bool starts_text(const struct line *line)
{
	return streq(line->name, "_text") || streq(line->name, "_stext");
}

uint64_t kernel_base(const char *kallsyms)
{
	FILE *file = fopen(kallsyms, "re");
	char text[1024];
	uint64_t base = 0;

	if (!file)
		return 0;
	for (int i = 0; i < LINES_BEFORE_TEXT && fgets(text, sizeof(text), file); i++) {
		struct line line;

		if (parse_line(text, &line) && starts_text(&line)) {
			base = line.address;
			break;
		}
	}
	fclose(file);
	return base;
}

static enum binding binding_of(const struct line *line)
{
	if (line->name[0] == '_' &&
	    (starts_text(line) || text_ends_with(line->name, "_text_start") ||
	     text_ends_with(line->name, "_text_end")))
		return BINDING_MARKER;
	return line->type == 'T'   ? BINDING_GLOBAL
	       : line->type == 't' ? BINDING_LOCAL
				   : BINDING_WEAK;
}

struct error *kernel_read_symbols(const char *kallsyms, struct image_facts *facts,
				  struct symtab *out)
{
	scoped(buf_release) struct buf bytes = { 0 };
	struct candidates candidates = { 0 };
	uint64_t base = kernel_base(kallsyms);
	uint64_t size = 0;

	if (!base)
		return error_remedy(
			error_failed("%s shows no addresses", kallsyms),
			"kernel symbols need root or CAP_SYSLOG, and the sysctl kernel.kptr_restrict below 2");
	TRY(file_read(AT_FDCWD, kallsyms, LARGEST_KALLSYMS, &bytes));
	for (char *rest = buf_text(&bytes), *text; (text = strsep(&rest, "\n"));) {
		struct line line;

		if (!parse_line(text, &line) || line.address < base)
			continue;
		if (streq(line.name, "_etext"))
			size = line.address - base;
		else if (strchr("tTwW", line.type))
			vec_add(&candidates, { .start = line.address - base,
					       .name = line.name,
					       .binding = binding_of(&line) });
	}
	/* What lies past the text was freed after boot, and may hold other code now. */
	vec_each(candidate, &candidates)
		candidate->limit = size;
	candidates_settle(&candidates, out);
	if (!size)
		return error_corrupt("%s does not say where the kernel's text ends", kallsyms);
	vec_add(&facts->segments, { .size = size });
	facts->flags = IMAGE_ALL_SYMBOLS;
	return NULL;
}
