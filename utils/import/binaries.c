#include "utils/import/binaries.h"

#include <fts.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/debugfile.h"
#include "libimage/running/kernel.h"
#include "pp/symbolize/used_files.h"

#define PAGE 4096
#define NO_VMLINUX "/no-vmlinux"

static bool is_module(const struct binary *binary)
{
	const char *name = binary->name.text + 1;

	return binary->name.is_kernels && !strchr(name, '/') && !text_after(name, "vmlinux") &&
	       !text_after(name, "xen");
}

/* Returns true if the file name matches the binary. In module names, - and _ are equivalent. */
static bool is_file_of(const struct binary *binary, const char *file)
{
	const char *name = path_base(binary->name.text);

	if (streq(file, name) && (!is_module(binary) || strstr(name, ".ko")))
		return true;
	for (; *name && (*name == *file || (strchr("-_", *name) && *file && strchr("-_", *file)));
	     name++)
		file++;
	return is_module(binary) && !*name &&
	       (streq(file, ".ko") ||
		(text_after(file, ".ko.") && !text_ends_with(file, ".debug")));
}

static void search_tree(const struct binary *binary, const char *prefix, const char *top,
			struct texts *out)
{
	scoped(free_pointer) char *root = eformat("%s%s", prefix, top);
	FTS *tree = fts_open((char *[]){ root, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_info == FTS_D && *entry->fts_name == '{')
			fts_set(tree, entry, FTS_SKIP);
		if (entry->fts_info == FTS_D || entry->fts_info == FTS_DP ||
		    !is_file_of(binary, entry->fts_name))
			continue;
		scoped(free_pointer) char *real = realpath(entry->fts_path, NULL);

		if (real)
			texts_add_once(out, "%s", real);
	}
	if (tree)
		fts_close(tree);
}

static const char *prefix_of(const struct binary_search *search)
{
	return search->root ?: search->archive ?: "";
}

static char *default_path(const struct binary *binary, const struct binary_search *search)
{
	if (binary->name.anon)
		return eformat("%s/%.*s.jo", binary->name.anon,
			       (int)strcspn(path_base(binary->name.anon), "."),
			       path_base(binary->name.anon));
	return eformat("%s%s", prefix_of(search), binary->name.text);
}

/* Returns true if the file exists, and its modification time does not rule it out as the sampled
 * binary. */
static bool mtime_matches(const struct binary *binary, const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 &&
	       (!binary->mtime || binary->name.anon || (uint64_t)st.st_mtime == binary->mtime);
}

static void list_candidates(const struct binary *binary, const struct binary_search *search,
			    struct texts *out)
{
	scoped(free_pointer) char *usual = default_path(binary, search);

	if (!is_module(binary) && access(usual, F_OK) == 0)
		texts_add(out, "%s", usual);
	if (binary->name.anon || (out->len && mtime_matches(binary, usual)))
		return;
	if (search->root && search->archive)
		search_tree(binary, search->archive, binary->name.text, out);
	vec_each(tree, &search->trees)
		search_tree(binary, "", *tree, out);
	if (is_module(binary) && search->archive && !out->len)
		search_tree(binary, search->archive, "", out);
}

static struct error *find(struct binary *binary, const struct binary_search *search)
{
	scoped(texts_release) struct texts candidates = { 0 };
	scoped(free_pointer) char *usual = default_path(binary, search);

	list_candidates(binary, search, &candidates);
	vec_each(path, &candidates) {
		if (!mtime_matches(binary, *path))
			continue;
		if (binary->found && !binary->mtime)
			return error_remedy(error_failed("both %s and %s could be %s",
							 binary->found, *path, binary->name.text),
					    "narrow --image-path");
		if (!binary->found)
			binary->found = estrdup(*path);
	}
	if (!binary->found && candidates.len)
		binary->found = estrdup(*candidates.at);
	return binary->found ? NULL
			     : error_remedy(error_failed("%s could not be found", usual),
					    "--image-path or --root says where it is");
}

/* The running kernel's symbol list is valid only for samples taken since it booted. */
static struct error *read_kallsyms(struct binary *binary, const struct binary_search *search,
				   int64_t written)
{
	binary->found = default_path(binary, search);
	binary->kind = DB_IMAGE_KERNEL;
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, binary->found);

	if (fd < 0)
		return error_os(errno, "%s could not be found", binary->found);
	if (streq(binary->found, KALLSYMS) && written < clock_wall() - clock_ns(CLOCK_BOOTTIME))
		return error_remedy(error_failed("the samples are of an earlier boot, so " KALLSYMS
						 " may be another kernel's"),
				    "give --root a directory with that kernel's proc/kallsyms");
	TRY(kernel_read_symbols(binary->found, &binary->facts, &binary->symbols));
	binary->base = kernel_base(binary->found);
	image_id_of_bytes(binary->symbols.names.data, binary->symbols.names.len, binary->id);
	return NULL;
}

static bool all_keys_are_code(const struct binary *binary)
{
	vec_each(key, &binary->keys) {
		if (binary_address(binary, *key) == DB_NO_ADDRESS)
			return false;
	}
	return true;
}

/* Before OProfile 1.4.0, operf stored offsets from the start of the mapping, not of the file. */
static void settle_shift(struct binary *binary)
{
	binary->has_offsets = true;
	if (all_keys_are_code(binary) || !binary->facts.segments.len)
		return;
	binary->shift = binary->facts.segments.at->offset / PAGE * PAGE;
	if (!all_keys_are_code(binary))
		binary->shift = 0;
}

static void attach_debug(struct binary *binary, const struct binary_search *search,
			 struct worker *worker, struct texts *notes)
{
	scoped(texts_release) struct texts dirs = { 0 };
	const struct debug_search wanted = { .path = binary->found,
					     .build_id = binary->facts.build_id,
					     .debuglink = binary->facts.debuglink,
					     .debuglink_crc = binary->facts.debuglink_crc,
					     .dirs = &dirs };
	uint32_t flags;

	if (binary->facts.flags & IMAGE_HAS_LINES)
		return;
	if (search->root || search->archive)
		texts_add(&dirs, "%s" SYSTEM_DEBUG_DIR, prefix_of(search));
	scoped(fd_close) int fd = debug_file_find(worker, &wanted, notes, &flags);

	binary->facts.flags |= flags & IMAGE_ALL_SYMBOLS;
	binary->debug = fd < 0 ? NULL : file_path(fd);
}

static struct error *read_elf(struct binary *binary, const struct binary_search *search,
			      struct worker *worker, struct texts *notes)
{
	scoped(fd_close) int fd = debug_path_open(binary->found);
	scoped(excerpt_release) struct excerpt excerpt = { 0 };

	if (fd < 0)
		return error_os(errno, "cannot open it");
	TRY(image_open(worker, fd, &binary->facts));
	attach_debug(binary, search, worker, notes);
	binary->kind = binary->name.anon ? DB_IMAGE_JIT : DB_IMAGE_ELF;
	if (binary->name.anon) {
		/* Code without a name still counts. */
		binary->facts.flags &= ~(uint32_t)IMAGE_ALL_SYMBOLS;
	} else if (binary->name.is_kernels && !binary->facts.segments.len) {
		binary->kind = DB_IMAGE_MODULE;
		TRY(image_place(worker, &(struct symtab){ 0 }));
	} else if (binary->name.is_kernels) {
		TRY(image_excerpt(worker, 0, 0, &excerpt));
		binary->shift = excerpt.text;
	} else {
		settle_shift(binary);
	}
	TRY((search->is_classic ? image_classic_symbols : image_symbols)(worker, &binary->symbols));
	return image_id_of_file(fd, binary->id);
}

/* Returns true if every sample lies at the start of an instruction, which is unlikely with a
 * different build. */
static bool samples_fit(const struct binary *binary, struct worker *worker)
{
	vec_each(key, &binary->keys) {
		uint64_t address = binary_address(binary, *key);
		const struct symbol *symbol = symtab_find(&binary->symbols, address);
		scoped(instructions_release) struct instructions code = { 0 };

		if (address == DB_NO_ADDRESS ||
		    (symbol &&
		     (failed(image_disassemble(worker, symbol->start, address - symbol->start + 1,
					       SYNTAX_OWN, &code)) ||
		      !code.len || code.at[code.len - 1].address != address)))
			return false;
	}
	return binary->keys.len > 0;
}

static struct error *check_age(const struct binary *binary, const struct binary_search *search,
			       int64_t written, struct worker *worker, struct texts *notes)
{
	struct stat st;

	if (binary->is_doubtful)
		return error_remedy(
			error_failed("the samples of %s are of several builds", binary->name.text),
			"select those of one");
	if (mtime_matches(binary, binary->found))
		return NULL;
	/* Git and cp give all files of an archive the time of the copy. */
	if (search->archive && path_below(binary->found, search->archive) &&
	    stat(binary->found, &st) == 0 &&
	    llabs(timespec_ns(st.st_mtim) - written) < 2 * SECOND && samples_fit(binary, worker)) {
		texts_add_once(
			notes,
			"the archive has lost its files' times; binaries are used where the samples fit their instructions");
		return NULL;
	}
	return error_remedy(
		error_failed(
			"%s does not have the modification time that the sample files recorded, so it may be another build",
			binary->found),
		"it gets no names; if it is the right one, run: touch -d @%" PRIu64 " %s",
		binary->mtime, binary->found);
}

static struct error *read_binary(struct binary *binary, const struct binary_search *search,
				 int64_t written, struct worker *worker, struct texts *notes)
{
	if (streq(binary->name.text, KALLSYMS) || streq(binary->name.text, "/kallsyms"))
		return read_kallsyms(binary, search, written);
	TRY(find(binary, search));
	TRY(error_wrap(read_elf(binary, search, worker, notes), "%s", binary->found));
	return check_age(binary, search, written, worker, notes);
}

void binary_read(struct binary *binary, const struct binary_search *search, int64_t written,
		 struct worker *worker, struct texts *notes)
{
	uint64_t anon_start = binary->name.anon ? binary->anon_start : 0;
	bool is_no_vmlinux = streq(binary->name.text, NO_VMLINUX);
	struct error *err =
		is_no_vmlinux ? NULL : read_binary(binary, search, written, worker, notes);

	image_close(worker);
	binary->shift += anon_start;
	if (!err && !is_no_vmlinux)
		return;
	if (binary->name.anon && !binary->found)
		error_free(err);
	else
		error_to_note(err, notes);
	*binary->id = 0;
	binary->facts.flags = 0;
	binary->has_offsets = false;
	binary->shift = anon_start;
	if (binary->name.anon)
		binary->kind =
			text_after(binary->name.text, "[vdso]") ? DB_IMAGE_VDSO : DB_IMAGE_JIT;
	else
		binary->kind = is_no_vmlinux ? DB_IMAGE_KERNEL : DB_IMAGE_UNREAD;
}

uint64_t binary_address(const struct binary *binary, uint64_t key)
{
	uint64_t address = key + binary->shift;

	if (binary->has_offsets && !image_address(&binary->facts, address, &address))
		return DB_NO_ADDRESS;
	return address;
}

void binary_release(struct binary *binary)
{
	vec_release(&binary->keys);
	free(binary->found);
	free(binary->debug);
	image_facts_release(&binary->facts);
	symtab_release(&binary->symbols);
}
