#include "pp/symbolize/split_dwarf.h"

#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"
#include "libimage/supplements.h"
#include "pp/symbolize/debuginfod.h"
#include "pp/symbolize/find_binary.h"

struct supplier {
	struct symbolizer *symbolizer;
	const struct profile *profile;
	const struct db_image *image;
	struct supplement_search search;
	size_t refused;
};

static void supplier_release(struct supplier *supplier)
{
	supplement_search_release(&supplier->search);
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
			       path, supplier->search.path, err->text);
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

static bool supply(struct supplier *supplier, const struct want *want)
{
	scoped(texts_release) struct texts paths = { 0 };
	bool is_shared = want->kind == SUPPLEMENT_SHARED;
	scoped(free_pointer) char *name = supplement_copy_name(want);

	supplement_paths(&supplier->search, want, &paths);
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

	supplement_package_paths(&supplier->search, &paths);
	return offer_first(supplier, SUPPLEMENT_SPLIT, PACKAGE_COPY, &paths);
}

static void supplier_init(struct supplier *supplier, struct symbolizer *symbolizer,
			  const struct profile *profile, uint32_t number)
{
	int debug = used_files_get(&symbolizer->used, DB_COPY_DEBUG);

	supplier->symbolizer = symbolizer;
	supplier->profile = profile;
	supplier->image = &profile->tables.images.at[number];
	supplier->search = supplement_search_for(
		profile_text(profile, supplier->image->path),
		debug >= 0 ? debug : used_files_get(&symbolizer->used, DB_COPY_BINARY),
		&profile->query->debug_dirs);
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
			supplier.search.path, want->path);
		is_quiet = true;
	}
	return NULL;
}
