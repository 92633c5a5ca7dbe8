#include "pp/symbolize/vmlinux.h"

#include <fts.h>
#include <glob.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"
#include "libimage/image.h"
#include "libimage/running/modules.h"
#include "pp/symbolize/access.h"
#include "pp/symbolize/debuginfod.h"
#include "pp/symbolize/find_binary.h"
#include "pp/symbolize/kcore.h"

#define DEEPEST_MODULE 16

struct kernel_search {
	struct symbolizer *symbolizer;
	const struct profile *profile;
	const struct db_image *image;
	const char *name, *build_id;
	int code, debug;
	bool code_has_lines;
};

static void kernel_search_release(struct kernel_search *search)
{
	fd_close(&search->code);
	fd_close(&search->debug);
}

static bool has_lines(const struct kernel_search *search)
{
	return search->code_has_lines || search->debug >= 0;
}

static bool is_done(const struct kernel_search *search)
{
	return search->code >= 0 && has_lines(search);
}

/* Takes over `candidate`, which may be -1. A mismatch causes a note only if there is a path to
 * `blame`, because the system directories hold the files of every installed kernel. */
static void consider(struct kernel_search *search, int candidate, const char *blame)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int fd = candidate;

	if (fd < 0 || is_done(search))
		return;
	struct error *err = image_open(&search->symbolizer->worker, fd, &facts);

	if (!err && !streq(facts.build_id, search->build_id))
		err = error_failed("its build id is not %s", search->build_id);
	if (err && blame)
		texts_add_once(search->symbolizer->notes,
			       "%s is not used for %s: %s; supply the file of that very build",
			       blame, search->name, err->text);
	if (failed(err))
		return;
	bool with_lines = facts.flags & IMAGE_HAS_LINES;

	if ((facts.flags & IMAGE_HAS_TEXT) && (search->code < 0 || with_lines)) {
		fd_close(&search->code);
		search->code = fd_take(&fd);
		search->code_has_lines = with_lines;
	} else if (with_lines && search->debug < 0) {
		search->debug = fd_take(&fd);
	}
}

static void consider_path(struct kernel_search *search, const char *path, bool blames)
{
	if (path && !is_done(search))
		consider(search, debug_path_open(path), blames ? path : NULL);
}

static void consider_pattern(struct kernel_search *search, const char *pattern)
{
	glob_t found = { 0 };

	if (!is_done(search) && glob(pattern, 0, NULL, &found) == 0) {
		for (size_t i = 0; i < found.gl_pathc; i++)
			consider_path(search, found.gl_pathv[i], false);
	}
	globfree(&found);
}

static void consider_modules_below(struct kernel_search *search, const char *dir, bool blames)
{
	/* Check first: glibc leaks memory if fts_close() follows fts_open() without a read. */
	if (is_done(search))
		return;
	scoped(free_pointer) char *root = estrdup(dir);
	FTS *tree = fts_open((char *[]){ root, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, NULL);

	for (FTSENT *entry; tree && !is_done(search) && (entry = fts_read(tree));) {
		if (entry->fts_level >= DEEPEST_MODULE)
			fts_set(tree, entry, FTS_SKIP);
		else if (is_module_file(entry->fts_name, search->name))
			consider_path(search, entry->fts_path, blames);
	}
	if (tree)
		fts_close(tree);
}

static void consider_debug_dir(struct kernel_search *search, const char *dir, bool is_users)
{
	static const char *const patterns[] = { "vmlinux", "vmlinux[-.]*", "boot/vmlinux-*",
						"lib/modules/*/vmlinux",
						"usr/lib/modules/*/vmlinux" };
	scoped(free_pointer) char *by_id = debug_path_by_id(dir, search->build_id);

	consider_path(search, by_id, true);
	if (search->image->kind == DB_IMAGE_MODULE) {
		consider_modules_below(search, dir, is_users);
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(patterns); i++) {
		scoped(free_pointer) char *pattern = eformat("%s/%s", dir, patterns[i]);

		if (i)
			consider_pattern(search, pattern);
		else
			consider_path(search, pattern, is_users);
	}
}

static void find_files(struct kernel_search *search, bool wants_code)
{
	struct symbolizer *symbolizer = search->symbolizer;
	const struct profile *profile = search->profile;
	bool is_kernel = search->image->kind == DB_IMAGE_KERNEL;

	if (!is_build_id(search->build_id)) {
		if (is_kernel && profile->query->vmlinux.len)
			texts_add_once(
				symbolizer->notes,
				"--vmlinux is not used: the sampled kernel has no build id to match");
		return;
	}
	for (size_t i = 0; is_kernel && i < profile->query->vmlinux.len; i++)
		consider_path(search, profile->query->vmlinux.at[i], true);
	consider(search, find_kept_copy(profile, search->image, DB_COPY_BINARY), "a kept copy");
	consider(search, find_kept_copy(profile, search->image, DB_COPY_DEBUG), "a kept copy");
	vec_each(dir, &profile->query->debug_dirs)
		consider_debug_dir(search, *dir, true);
	consider_debug_dir(search, SYSTEM_DEBUG_DIR, false);
	if (is_kernel) {
		consider_pattern(search, "/boot/vmlinux-*");
		consider_pattern(search, "/lib/modules/*/build/vmlinux");
	} else {
		consider_modules_below(search, "/lib/modules", false);
	}
	for (enum debuginfod_kind kind = FETCH_DEBUG; kind <= FETCH_BINARY; kind++) {
		if (kind == FETCH_DEBUG ? has_lines(search) : search->code >= 0 || !wants_code)
			continue;
		scoped(free_pointer) char *path =
			debuginfod_fetch(&symbolizer->debuginfod, symbolizer->notes, kind,
					 search->build_id, search->name);

		consider_path(search, path, true);
	}
}

static void list_sampled(const struct profile *profile, uint32_t image, struct symtab *out)
{
	scoped(vec_free) VEC(struct symbol) symbols = { 0 };

	vec_each(location, &profile->locations) {
		if (location->image == image && location->raw_name)
			vec_add(&symbols, { location->symbol_start, location->symbol_size,
					    location->raw_name });
	}
	sort_by_key(symbols.at, symbols.len, sizeof(*symbols.at));
	vec_each(symbol, &symbols)
		symtab_add(out, symbol->start, symbol->size, profile_text(profile, symbol->name));
}

static struct error *hand_over(struct kernel_search *search, uint32_t number,
			       struct opened_binary *out)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(symtab_release) struct symtab sampled = { 0 };
	struct symbolizer *symbolizer = search->symbolizer;
	const struct profile *profile = search->profile;
	bool attaches = search->debug >= 0 && !search->code_has_lines;
	uint32_t flags = 0;
	struct stat st = { 0 };

	image_close(&symbolizer->worker);
	if (search->code >= 0)
		TRY(image_open(&symbolizer->worker, search->code, &facts));
	if (attaches)
		TRY(debug_file_offer(&symbolizer->worker, search->debug, search->build_id, 0,
				     &flags));
	list_sampled(profile, number, &sampled);
	TRY(image_place(&symbolizer->worker, &sampled));
	out->flags = facts.flags | flags;
	out->has_code = search->code >= 0 && fstat(search->code, &st) == 0;
	out->built = timespec_ns(st.st_mtim);
	if (search->code >= 0)
		used_files_add(&symbolizer->used, DB_COPY_BINARY, fd_take(&search->code));
	if (attaches)
		used_files_add(&symbolizer->used, DB_COPY_DEBUG, fd_take(&search->debug));
	return NULL;
}

/* The copy is not added to the used files, because it reveals where the kernel was loaded. */
static struct error *open_kcore(struct symbolizer *symbolizer, const struct profile *profile,
				const struct db_image *image)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(fd_close) int fd = -1;

	TRY(kcore_snapshot(profile_text(profile, image->id), &fd, &symbols));
	TRY(image_open(&symbolizer->worker, fd, &facts));
	return image_place(&symbolizer->worker, &symbols);
}

struct opened_binary vmlinux_open(struct symbolizer *symbolizer, const struct profile *profile,
				  uint32_t number, bool wants_code)
{
	const struct db_image *image = &profile->tables.images.at[number];
	scoped(kernel_search_release) struct kernel_search search = {
		.symbolizer = symbolizer,
		.profile = profile,
		.image = image,
		.name = profile_text(profile, image->path),
		.build_id = profile_text(profile, image->build_id),
		.code = -1,
		.debug = -1
	};
	struct opened_binary opened = { .owner = OWNER_UNKNOWN };
	bool is_kernel = image->kind == DB_IMAGE_KERNEL;

	opened.no_code =
		is_kernel
			? "no vmlinux of that kernel was found: name it with --vmlinux, or install the kernel's debug package"
			: "no .ko of that build was found: name its directory with --debug-dir";
	find_files(&search, wants_code);
	if (search.code >= 0 || search.debug >= 0) {
		note_failure(symbolizer->notes, hand_over(&search, number, &opened),
			     "cannot use the file of %s", search.name);
	} else if (is_kernel && wants_code) {
		struct error *err = open_kcore(symbolizer, profile, image);
		scoped(free_pointer) char *why =
			err ? eformat("%s (%s)", opened.no_code, err->text) : NULL;

		opened.has_code = !failed(err);
		opened.no_code = why ? *vec_add(&symbolizer->reasons, TAKE(why)) : "";
	}
	return opened;
}
