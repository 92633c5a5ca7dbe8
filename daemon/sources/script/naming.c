#include "daemon/sources/script/naming.h"

#include <errno.h>
#include <zlib.h>

#include "daemon/files/image_entry.h"
#include "libbase/clock.h"
#include "libbase/intmap.h"
#include "libbase/sort.h"
#include "libdb/images/images.h"
#include "libimage/digest.h"

#define MAX_FUNCTIONS 4096 /* in an image, all of which are written again when one is added */
#define SLOTS (UINT64_C(1) << 28)
#define MAX_UNSTORED 1024

/* Where a function is. It lives as long as the function's file, and keeps the image pinned. */
struct place {
	struct file_lookup lookup;
	struct db_quota *db;
	char id[IMAGE_ID_TEXT];
	uint32_t flags;
	uint64_t address;
};

struct slot {
	uint64_t number;
	uint32_t first_line;
	uint32_t name; /* in the image's `names` */
};

/* An image to which functions are being added in this slice. */
struct image {
	char id[IMAGE_ID_TEXT];
	SET(struct slot) slots;
	struct strpool names;
	bool is_unreadable, has_grown;
};

struct script_namer {
	struct db_quota *db;
	struct intmap open;		/* by the hash of the id */
	char sourceless[IMAGE_ID_TEXT]; /* the image for functions without a source */
	struct texts *notes;
	bool is_failing;
};

static void renew_sourceless(struct script_namer *namer)
{
	const uint64_t unique[] = { hash_bytes(namer->sourceless, sizeof(namer->sourceless)),
				    (uint64_t)clock_wall() };

	image_id_of_bytes(unique, sizeof(unique), namer->sourceless);
}

struct script_namer *script_namer_new(struct db_quota *db)
{
	struct script_namer *namer = ecalloc(1, sizeof(*namer));

	namer->db = db;
	renew_sourceless(namer);
	return namer;
}

/* Returns false if the id has symbols that cannot be read now, or that are not a script's. */
static bool load_symbols(int db, const char *id, struct symtab *out)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };
	struct error *err = db_image_load_facts(db, id, &bytes);
	struct cursor c = cursor_of(&bytes);

	if (!err && !(err = image_facts_decode(&facts, &c)) && !(facts.flags & IMAGE_IS_SCRIPT))
		return false;
	err = err ?: db_image_load_symbols(db, id, out);
	bool is_usable = !err || !err->errnum || err->errnum == ENOENT;

	error_free(err);
	return is_usable;
}

static struct image *open_image(struct script_namer *namer, const char *id)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	uint64_t key = hash_text(id);
	struct image *image = intmap_get(&namer->open, key);

	if (image)
		return image;
	intmap_put(&namer->open, key, image = ecalloc(1, sizeof(*image)));
	memcpy(image->id, id, sizeof(image->id));
	db_image_pin(namer->db, id);
	image->is_unreadable = !load_symbols(namer->db->dir, id, &symbols);
	vec_each(symbol, &symbols.symbols) {
		struct slot slot = { symbol->start >> DB_LINE_BITS, symbol->start & DB_NO_LINE,
				     strpool_add(&image->names, symtab_name(&symbols, symbol)) };

		set_find_or_add(&image->slots, &slot, sizeof(slot.number));
	}
	return image;
}

/* A slot comes from a hash, so that it means the same function even after the image's symbols were
 * deleted and made anew. Returns false if the image can take no more. */
static bool find_slot(struct image *image, const struct mapped_file *function, uint64_t *address)
{
	if (image->is_unreadable)
		return false;
	struct slot wanted = { 0, (uint32_t)function->mapping.start,
			       strpool_add(&image->names, function->label) };

	wanted.number = crc32_z(wanted.first_line, (const uint8_t *)function->label,
				strlen(function->label)) %
			SLOTS;
	for (;; wanted.number = (wanted.number + 1) % SLOTS) {
		size_t before = image->slots.len;

		if (before >= MAX_FUNCTIONS &&
		    set_find(&image->slots, &wanted, sizeof(wanted.number)) == UINT32_MAX)
			return false;
		uint32_t at = set_find_or_add(&image->slots, &wanted, sizeof(wanted.number));

		image->has_grown |= at == before;
		*address = db_language_address(wanted.number, 0);
		if (memcmp(&image->slots.at[at], &wanted, sizeof(wanted)) == 0)
			return true;
	}
}

static void release_place(struct image_request *request)
{
	struct place *place = (struct place *)request;

	db_image_unpin(place->db, place->id);
	free(place);
}

static const struct file_lookup *new_place(struct script_namer *namer,
					   const struct mapped_file *function, const char *id,
					   bool is_newer)
{
	struct place *place = ecalloc(1, sizeof(*place));

	*place = (struct place){ .lookup = { .request = (struct image_request *)place,
					     .release = release_place },
				 .db = namer->db,
				 .flags = DB_IMAGE_ALL_SYMBOLS | DB_IMAGE_HAS_LINES };
	if (id && find_slot(open_image(namer, id), function, &place->address)) {
		place->flags |= DB_IMAGE_IS_SOURCE | (is_newer ? DB_IMAGE_SOURCE_IS_NEWER : 0U);
	} else {
		id = namer->sourceless;
		if (!find_slot(open_image(namer, id), function, &place->address)) {
			renew_sourceless(namer);
			open_image(namer, id)->is_unreadable = false; /* it is new */
			find_slot(open_image(namer, id), function, &place->address);
		}
	}
	memcpy(place->id, id, sizeof(place->id));
	db_image_pin(namer->db, place->id);
	return &place->lookup;
}

uint32_t script_namer_place(struct script_namer *namer, struct mapped_file *function,
			    const char *source_id, bool is_newer, struct db_tables *tables,
			    uint64_t *address)
{
	if (!function->lookup)
		function->lookup = new_place(namer, function, source_id, is_newer);
	const struct place *place = (const struct place *)function->lookup;
	struct db_image image = { .kind = DB_IMAGE_LANGUAGE,
				  .path = strpool_add(&tables->strings, function->path),
				  .id = strpool_add(&tables->strings, place->id),
				  .flags = place->flags };

	*address = place->address;
	return set_intern(&tables->images, &image);
}

static struct error *store(struct db_quota *db, const struct image *image)
{
	scoped(free_pointer) struct slot *sorted = ecalloc(image->slots.len, sizeof(*sorted));
	scoped(symtab_release) struct symtab symbols = { 0 };

	memcpy(sorted, image->slots.at, image->slots.len * sizeof(*sorted));
	sort_by_key(sorted, image->slots.len, sizeof(*sorted));
	for (const struct slot *slot = sorted; slot < sorted + image->slots.len; slot++)
		symtab_add(&symbols, db_language_address(slot->number, slot->first_line),
			   DB_NO_LINE + 1 - slot->first_line,
			   strpool_get(&image->names, slot->name));
	return image_entry_store(db, image->id,
				 &(struct image_facts){ .flags = IMAGE_ALL_SYMBOLS |
								 IMAGE_HAS_LINES |
								 IMAGE_IS_SCRIPT },
				 &symbols);
}

static bool close_image(void *value, void *context)
{
	struct script_namer *namer = context;
	struct image *image = value;

	db_image_unpin(namer->db, image->id);
	set_release(&image->slots);
	strpool_release(&image->names);
	free(image);
	return true;
}

/* An image that cannot be stored stays open, and is tried again after the next slice. */
static bool store_and_close(void *value, void *context)
{
	struct script_namer *namer = context;
	struct image *image = value;
	struct error *err = image->has_grown ? store(namer->db, image) : NULL;

	if (!err)
		return close_image(image, namer);
	if (namer->is_failing)
		error_free(err);
	else
		error_to_note(error_wrap(err, "no names yet for some functions of scripts"),
			      namer->notes);
	namer->is_failing = true;
	return namer->open.len > MAX_UNSTORED && close_image(image, namer);
}

void script_namer_end_slice(struct script_namer *namer, struct texts *notes)
{
	namer->notes = notes;
	intmap_sweep(&namer->open, store_and_close, namer);
	namer->is_failing = namer->open.len;
}

void script_namer_free(struct script_namer *namer)
{
	intmap_sweep(&namer->open, close_image, namer);
	intmap_release(&namer->open);
	free(namer);
}
