#include "daemon/config/breakpoints.h"

#include <linux/hw_breakpoint.h>

#include "daemon/proc/procfs.h"
#include "events/spec/breakpoint.h"
#include "libbase/os/file.h"
#include "libimage/debugfile.h"
#include "libimage/image.h"
#include "libimage/running/kernel.h"

bool breakpoints_lack_addresses(const struct event *events, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (*events[i].symbol)
			return true;
	}
	return false;
}

static int open_mapped(uint32_t pid, const struct mapped_file *file, bool is_app)
{
	scoped(free_pointer) char *exact = eformat("/proc/%u/map_files/%" PRIx64 "-%" PRIx64, pid,
						   file->mapping.start, file->mapping.end);
	scoped(free_pointer) char *named =
		is_app ? eformat("/proc/%u/exe", pid) : eformat("/proc/%u/root%s", pid, file->path);
	int fd = file_open_regular(AT_FDCWD, exact);
	struct stat st;

	if (fd >= 0 || (fd = file_open_regular(AT_FDCWD, named)) < 0 || is_app)
		return fd;
	if (fstat(fd, &st) != 0 || st.st_ino != file->mapping.inode)
		fd_close(&fd);
	return fd;
}

/* Finds the load bias: an address in the process minus the same address in the file. */
static bool find_bias(const struct image_facts *facts, const struct mapping *mapping, uint64_t *out)
{
	vec_each(segment, &facts->segments) {
		*out = mapping->start + (segment->offset - mapping->offset) - segment->address;
		if (segment->offset < mapping->offset + (mapping->end - mapping->start) &&
		    mapping->offset < segment->offset + segment->size)
			return true;
	}
	return false;
}

static struct error *resolve_symbol(struct worker *worker, struct event *event, const char *path,
				    uint64_t bias, struct texts *notes)
{
	struct definition found;
	size_t count;

	TRY(image_look_up(worker, event->symbol, &count, &found));
	if (!count)
		return NULL;
	if (count > 1)
		return error_remedy(
			error_failed("%zu symbols in %s are called %s", count, path, event->symbol),
			"give the mangled name, or a neighbour's with an offset, as in mem:other+8:w; 'nm -n' lists them");
	if (found.kind == DEFINES_THREAD_LOCAL)
		return error_remedy(
			error_failed("%s has another address in each thread", event->symbol),
			"give one thread's address, with --pid");
	if ((found.kind == DEFINES_CODE) != (event->access == HW_BREAKPOINT_X))
		return error_remedy(
			error_usage("%s is a %s", event->symbol,
				    found.kind == DEFINES_CODE ? "function" : "variable"),
			"write mem:%s:%s", event->symbol, found.kind == DEFINES_CODE ? "x" : "w");
	return breakpoint_locate(event, found.address + bias, found.size, notes);
}

static struct error *search_file(struct event *events, size_t count, const struct mapped_file *file,
				 int fd, struct texts *notes)
{
	scoped(worker_stop) struct worker worker = { 0 };
	scoped(image_facts_release) struct image_facts facts = { 0 };
	uint64_t bias;

	if (failed(image_open(&worker, fd, &facts)) || !find_bias(&facts, &file->mapping, &bias))
		return NULL;
	const struct debug_search search = { .path = file->path,
					     .build_id = facts.build_id,
					     .debuglink = facts.debuglink,
					     .debuglink_crc = facts.debuglink_crc };
	uint32_t flags;
	scoped(fd_close) int debug = facts.flags & IMAGE_ALL_SYMBOLS
					     ? -1
					     : debug_file_find(&worker, &search, notes, &flags);

	for (size_t i = 0; i < count; i++) {
		if (*events[i].symbol)
			TRY(resolve_symbol(&worker, &events[i], file->path, bias, notes));
	}
	return NULL;
}

struct error *breakpoints_search_process(struct event *events, size_t count, uint32_t pid,
					 struct texts *notes)
{
	scoped(procfs_process_release) struct procfs_process process = { 0 };

	if (!breakpoints_lack_addresses(events, count) || !procfs_read_process(pid, &process))
		return NULL;
	/* Libraries are loaded from high addresses down, and the first definition is the one used.
	 */
	for (size_t step = 2 * process.files.len;
	     step-- && breakpoints_lack_addresses(events, count);) {
		const struct mapped_file *file = process.files.at[step % process.files.len];
		bool is_app = process.app && streq(file->path, process.app);

		if (file->kind != DB_IMAGE_ELF || is_app != (step >= process.files.len))
			continue;
		scoped(fd_close) int fd = open_mapped(pid, file, is_app);

		if (fd >= 0)
			TRY(search_file(events, count, file, fd, notes));
	}
	return NULL;
}

struct error *breakpoints_settle(struct event *events, size_t count, bool has_process,
				 struct texts *notes)
{
	for (struct event *event = events; event < events + count; event++) {
		if (!*event->symbol)
			continue;
		uint64_t address = kernel_find_symbol(KALLSYMS, event->symbol);

		if (!address && has_process)
			return error_remedy(
				error_failed(
					"the program, its libraries and the kernel show no symbol %s",
					event->symbol),
				"check its name with nm; name the program itself and not a script that starts it; for a stripped one install its debug package; for a library that it loads later use --pid");
		if (!address)
			return error_remedy(
				error_failed(KALLSYMS " shows no symbol %s", event->symbol),
				"for a program's own, give a command or --pid to 'everprof record'; the kernel's variables need root and CONFIG_KALLSYMS_ALL");
		if (has_process)
			texts_add(notes, "the program has no %s, so the kernel's is watched",
				  event->symbol);
		TRY(breakpoint_locate(event, address, 0, notes));
	}
	return NULL;
}
