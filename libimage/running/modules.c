#include "libimage/running/modules.h"

#include <stdio.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/running/kernel.h"

#define MODULES "/proc/modules"
#define SYSFS "/sys/module"

static int by_start(const void *left, const void *right)
{
	return COMPARE(((const struct module *)left)->start, ((const struct module *)right)->start);
}

void modules_list(struct modules *out)
{
	scoped(buf_release) struct buf text = { 0 };

	error_free(file_read(AT_FDCWD, MODULES, 16 << 20, &text));
	/* NAME SIZE USES USERS STATE ADDRESS */
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		char *fields[6];

		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			fields[i] = strsep(&line, " ");
		uint64_t start = fields[5] ? strtoull(fields[5], NULL, 16) : 0;

		if (!start)
			continue;
		struct module *module =
			vec_add(out, { .start = start,
				       .size = strtoull(fields[1], NULL, 10),
				       .instance = module_instance(fields[0]),
				       .is_starting = streq(fields[4], "Loading") });

		snprintf(module->name, sizeof(module->name), "%s", fields[0]);
	}
	vec_sort(out, by_start);
}

void modules_release(struct modules *modules)
{
	vec_release(modules);
}

/* The notes directory is created last, and sysfs does not reuse inode numbers. */
uint64_t module_instance(const char *name)
{
	scoped(free_pointer) char *path = eformat(SYSFS "/%s/notes", name);
	struct stat st;

	return stat(path, &st) == 0 ? st.st_ino : 0;
}

static uint64_t read_number(const char *name, const char *directory, const char *file)
{
	scoped(free_pointer) char *path = eformat(SYSFS "/%s/%s/%s", name, directory, file);
	scoped(free_pointer) char *text = file_first_line(AT_FDCWD, path);

	return text ? strtoull(text, NULL, 0) : 0;
}

uint64_t module_section(const char *name, const char *section)
{
	return read_number(name, "sections", section);
}

uint64_t module_init_size(const char *name)
{
	return read_number(name, ".", "initsize");
}

void module_build_id(const char *name, struct image_facts *out)
{
	scoped(free_pointer) char *path = eformat(SYSFS "/%s/notes/.note.gnu.build-id", name);

	kernel_read_build_id(path, out);
}

bool module_watch_open(struct module_watch *watch)
{
	if (access(MODULES, R_OK) != 0)
		return false;
	watch->uevents = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC);
	watch->directory = open(SYSFS, O_PATH | O_CLOEXEC);
	return true;
}

/* A module's uevent comes only after its init has run, but its directory appears before that. */
struct module_signs module_watch_read(const struct module_watch *watch)
{
	struct module_signs signs = { 0 };
	char text[32] = "";
	struct stat st;

	if (pread(watch->uevents, text, sizeof(text) - 1, 0) > 0)
		signs.uevents = strtoull(text, NULL, 10);
	if (fstat(watch->directory, &st) == 0)
		signs.directories = st.st_nlink;
	return signs;
}

void module_watch_close(struct module_watch *watch)
{
	fd_close(&watch->uevents);
	fd_close(&watch->directory);
}

/* The kernel spells a module's dashes as underscores. */
bool is_module_file(const char *file, const char *bracketed)
{
	const char *name = bracketed + (*bracketed == '[');

	for (; *name && *name != ']'; name++, file++) {
		if (*file != *name && !(*file == '-' && *name == '_'))
			return false;
	}
	return streq(file, ".ko") || text_after(file, ".ko.");
}
