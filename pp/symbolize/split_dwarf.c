#include "pp/symbolize/split_dwarf.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"
#include "libimage/image.h"
#include "pp/symbolize/debuginfod.h"
#include "pp/symbolize/find_binary.h"

#define COPY_SHARED "dwz"
#define COPY_PACKAGE "dwp"
#define COPY_SPLIT "dwo-"

struct supplier {
	struct symbolizer *symbolizer;
	const struct profile *profile;
	const struct db_image *image;
	const char *path;
	struct texts homes; /* the file with the DWARF, and the image's own path */
	struct texts dirs;  /* for debug files */
	size_t refused;
};

static void supplier_release(struct supplier *supplier)
{
	texts_release(&supplier->homes);
	texts_release(&supplier->dirs);
}

/* Takes over `fd`, which may be -1. */
static bool offer(struct supplier *supplier, enum supplement kind, const char *name, int fd,
		  const char *path)
{
	struct symbolizer *symbolizer = supplier->symbolizer;

	if (fd < 0)
		return false;
	struct error *err = image_supply(&symbolizer->worker, kind, fd);

	if (!err) {
		used_files_add(&symbolizer->used, name, fd);
		return true;
	}
	/* Note only the first refused file, because after a rebuild there may be thousands. */
	if (!supplier->refused++)
		texts_add_once(symbolizer->notes,
			       "%s is not used for %s: %s; supply the file of that very build",
			       path, supplier->path, err->text);
	error_free(err);
	close(fd);
	return false;
}

static bool offer_first(struct supplier *supplier, enum supplement kind, const char *name,
			const struct texts *paths)
{
	if (offer(supplier, kind, name, find_kept_copy(supplier->profile, supplier->image, name),
		  "a kept copy"))
		return true;
	vec_each(path, paths) {
		if (offer(supplier, kind, name, debug_path_open(*path), *path))
			return true;
	}
	return false;
}

static void list_paths(const struct supplier *supplier, const struct want *want, struct texts *out)
{
	const char *path = want->path;
	const char *installed = path_below(path, SYSTEM_DEBUG_DIR);

	if (*path == '/')
		texts_add(out, "%s", path);
	else if (*want->directory)
		texts_add(out, "%s/%s", want->directory, path);
	vec_each(home, &supplier->homes) {
		int len = (int)(path_base(*home) - *home);

		if (*path != '/')
			texts_add_once(out, "%.*s%s", len, *home, path);
		texts_add_once(out, "%.*s%s", len, *home, path_base(path));
	}
	vec_each(dir, &supplier->dirs) {
		texts_add_once(out, "%s/%s", *dir, installed ? installed : path);
		texts_add_once(out, "%s/%s", *dir, path_base(path));
		if (want->kind == SUPPLEMENT_SHARED)
			vec_add(out, debug_path_by_id(*dir, want->id));
	}
}

static bool supply(struct supplier *supplier, const struct want *want)
{
	scoped(texts_release) struct texts paths = { 0 };
	bool is_shared = want->kind == SUPPLEMENT_SHARED;
	scoped(free_pointer) char *name =
		is_shared ? estrdup(COPY_SHARED) : eformat(COPY_SPLIT "%s", want->id);

	list_paths(supplier, want, &paths);
	if (offer_first(supplier, want->kind, name, &paths))
		return true;
	scoped(free_pointer) char *fetched =
		is_shared ? debuginfod_fetch(&supplier->symbolizer->debuginfod,
					     supplier->symbolizer->notes, FETCH_DEBUG, want->id,
					     want->path)
			  : NULL;

	return fetched && offer(supplier, want->kind, name, debug_path_open(fetched), fetched);
}

static bool supply_package(struct supplier *supplier)
{
	scoped(texts_release) struct texts paths = { 0 };

	vec_each(home, &supplier->homes) {
		texts_add_once(&paths, "%s.dwp", *home);
		if (text_ends_with(*home, ".debug"))
			texts_add_once(&paths, "%.*s.dwp", (int)(strrchr(*home, '.') - *home),
				       *home);
	}
	vec_each(dir, &supplier->dirs) {
		texts_add(&paths, "%s%s.dwp", *dir, supplier->path);
		texts_add(&paths, "%s/%s.dwp", *dir, path_base(supplier->path));
	}
	return offer_first(supplier, SUPPLEMENT_SPLIT, COPY_PACKAGE, &paths);
}

static void supplier_init(struct supplier *supplier, struct symbolizer *symbolizer,
			  const struct profile *profile, uint32_t number)
{
	int debug = used_files_get(&symbolizer->used, DB_COPY_DEBUG);
	scoped(free_pointer) char *home =
		file_path(debug >= 0 ? debug : used_files_get(&symbolizer->used, DB_COPY_BINARY));

	supplier->symbolizer = symbolizer;
	supplier->profile = profile;
	supplier->image = &profile->tables.images.at[number];
	supplier->path = profile_text(profile, supplier->image->path);
	if (*home)
		texts_add(&supplier->homes, "%s", home);
	if (*supplier->path == '/')
		texts_add_once(&supplier->homes, "%s", supplier->path);
	vec_each(dir, &profile->query->debug_dirs)
		texts_add(&supplier->dirs, "%s", *dir);
	texts_add(&supplier->dirs, SYSTEM_DEBUG_DIR);
}

struct error *split_dwarf_supply(struct symbolizer *symbolizer, const struct profile *profile,
				 uint32_t number, const uint64_t *addresses, size_t count)
{
	scoped(supplier_release) struct supplier supplier = { 0 };
	scoped(wants_release) struct wants wants = { 0 };
	struct needs needs = profile->query->needs;
	bool is_quiet = (needs.keys & BY_LINE) && !needs.inlining;

	TRY(image_wants(&symbolizer->worker, addresses, count, &wants));
	if (!wants.len)
		return NULL;
	supplier_init(&supplier, symbolizer, profile, number);
	if (wants.at[wants.len - 1].kind == SUPPLEMENT_SPLIT && supply_package(&supplier)) {
		wants_release(&wants);
		TRY(image_wants(&symbolizer->worker, addresses, count, &wants));
	}
	vec_each(want, &wants) {
		if (supply(&supplier, want) || is_quiet)
			continue;
		texts_add_once(
			symbolizer->notes,
			"some inlined calls in %s are unknown without %s; name its directory with --debug-dir",
			supplier.path, want->path);
		is_quiet = true;
	}
	return NULL;
}
