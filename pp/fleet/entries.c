#include "pp/fleet/entries.h"

#include "pp/fleet/server/labels.h"
#include "pp/fleet/server/rowbinary.h"

/* Added to an image's flags to tell apart equal images that name an address differently. */
#define VARIANT (UINT32_C(1) << 12)

#define CODE_COLUMNS                                                                            \
	"image_id, path, build_id, debuglink, kind, debuglink_crc, image_flags, symbol_start, " \
	"symbol_size, raw_name, symbol, aliases, defined_in, address"
#define LINE_COLUMNS ", lines, files, spelt_files, md5s, inlined"

uint32_t entries_want(struct entries *entries, enum fleet_table table, uint64_t id)
{
	return set_find_or_add(&entries->of[table], &(struct entry){ .id = id }, sizeof(id));
}

struct fetch {
	struct entries *entries;
	struct inquiry *inquiry;
	VEC(struct line) chain;
	/* For each stack: its entry, its depth, and the entries of its locations. */
	VEC(uint32_t) stacks;
};

static void fetch_release(struct fetch *f)
{
	vec_release(&f->chain);
	vec_release(&f->stacks);
}

/* Reads the rest of a row, and returns the value for the entry's `number`. */
typedef uint32_t entry_reader(struct fetch *f, struct cursor *c, uint32_t entry);

static struct error *fetch_table(struct fetch *f, enum fleet_table table, const char *name,
				 const char *columns, entry_reader *read)
{
	scoped(attachments_release) struct attachments attached = { 0 };
	struct buf *ids = attachments_add(&attached, "_ids", "id UInt64");
	struct entry_set *set = &f->entries->of[table];
	size_t wanted = set->len;
	struct cursor c;

	if (!wanted)
		return NULL;
	vec_each(entry, set)
		row_put(ids, entry->id, 8);
	TRY(client_select(f->inquiry->client, &attached, &c,
			  "SELECT id, %s FROM %s WHERE %s AND id IN _ids LIMIT 1 BY id", columns,
			  name, buf_text(&f->inquiry->days)));
	while (cursor_left(&c)) {
		uint32_t entry = entries_want(f->entries, table, row_u64(&c));
		uint32_t number = read(f, &c, entry);

		c.overrun |= entry >= wanted;
		set->at[entry].number = number;
		set->at[entry].is_known = true;
	}
	TRY(client_check(f->inquiry->client, &c));
	vec_each(entry, set) {
		if (!entry->is_known)
			return error_remedy(
				error_corrupt(
					"the fleet's table %s lacks rows that its samples refer to",
					name),
				"a node has lost data, or these days are expiring; select another range");
	}
	return NULL;
}

struct db_context entries_read_context(struct cursor *c, struct strpool *strings)
{
	struct db_context context = { .event = row_text(c, strings) };

	context.app = row_text(c, strings);
	context.comm = row_text(c, strings);
	context.cgroup = row_text(c, strings);
	labels_read(c, strings, &context);
	return context;
}

static uint32_t read_context(struct fetch *f, struct cursor *c, uint32_t entry)
{
	struct db_tables *tables = &f->entries->contexts;
	struct db_context context = entries_read_context(c, &tables->strings);

	(void)entry;
	return set_intern(&tables->contexts, &context);
}

static uint32_t read_stack(struct fetch *f, struct cursor *c, uint32_t entry)
{
	uint32_t depth = cursor_index(c, DB_DEEPEST_STACK + 1);

	vec_add(&f->stacks, entry);
	vec_add(&f->stacks, depth);
	for (uint32_t i = 0; i < depth; i++)
		vec_add(&f->stacks, entries_want(f->entries, TABLE_CODE, row_u64(c)));
	return 0;
}

/* Reads a chain of inlined lines. Returns the index of the innermost plus one, or 0 for none. */
static uint32_t read_lines(struct fetch *f, struct cursor *c)
{
	struct profile *profile = f->inquiry->profile;
	uint32_t site = 0;

	f->chain.len = 0;
	for (uint32_t count = cursor_count(c); count && !c->overrun; count--)
		vec_add(&f->chain, { .number = cursor_le32(c) });
	for (size_t column = 0; column < 4; column++) {
		row_expect_count(c, f->chain.len);
		vec_each(line, &f->chain) {
			uint32_t *texts[] = { &line->file, &line->spelt, &line->md5,
					      &line->function };

			*texts[column] = row_text(c, &profile->tables.strings);
		}
	}
	for (size_t i = f->chain.len; i--;) {
		f->chain.at[i].call_site = site;
		site = set_intern(&profile->lines, &f->chain.at[i]) + 1;
	}
	return site;
}

/* If hosts have different names or lines for one address, each gets its own copy of the image, so
 * that no host's names apply to another host's samples. */
static uint32_t add_location(struct profile *profile, struct db_image image,
			     struct location location)
{
	for (;; image.flags += VARIANT) {
		location.image = set_intern(&profile->tables.images, &image);
		uint32_t number = set_find_or_add(&profile->locations, &location,
						  offsetof(struct location, line));

		if (memcmp(&profile->locations.at[number], &location,
			   offsetof(struct location, is_made_up)) == 0)
			return number;
	}
}

static uint32_t read_location(struct fetch *f, struct cursor *c, uint32_t entry)
{
	struct profile *profile = f->inquiry->profile;
	struct strpool *strings = &profile->tables.strings;
	unsigned keys = f->inquiry->keys;
	struct db_image image = { .id = row_text(c, strings) };
	struct location location = { 0 };

	image.path = row_text(c, strings);
	image.build_id = row_text(c, strings);
	image.debuglink = row_text(c, strings);
	image.kind = cursor_le32(c);
	image.debuglink_crc = cursor_le32(c);
	image.flags = cursor_le32(c) % VARIANT;
	c->overrun |= !db_image_id_is_safe(strpool_get(strings, image.id));
	location.symbol_start = row_u64(c);
	location.symbol_size = cursor_le32(c);
	location.raw_name = row_text(c, strings);
	location.name = row_text(c, strings);
	location.aliases = row_text(c, strings);
	location.defined_in = row_text(c, strings);
	location.address = row_u64(c);
	if (keys & BY_ADDRESS)
		location.line = read_lines(f, c);
	else if (location.raw_name && (keys & BY_SYMBOL))
		location.address = location.symbol_start;
	else
		location = (struct location){ .address = DB_NO_ADDRESS };
	f->entries->of[TABLE_CODE].at[entry].role = frame_role_of(&profile->tables, &image);
	return add_location(profile, framing_image(profile, image), location);
}

static void link_stacks(struct fetch *f)
{
	for (size_t at = 0; at < f->stacks.len;) {
		struct entry *stack = &f->entries->of[TABLE_STACKS].at[f->stacks.at[at++]];

		for (uint32_t depth = f->stacks.at[at++]; depth; depth--) {
			const struct entry *code =
				&f->entries->of[TABLE_CODE].at[f->stacks.at[at++]];

			stack->stack = framing_append(&f->inquiry->framing, stack->stack,
						      code->role, code->number);
		}
	}
}

struct error *entries_fetch(struct entries *entries, struct inquiry *inquiry)
{
	scoped(fetch_release) struct fetch f = { .entries = entries, .inquiry = inquiry };

	TRY(fetch_table(&f, TABLE_CONTEXTS, "contexts", CONTEXT_COLUMNS, read_context));
	TRY(fetch_table(&f, TABLE_STACKS, "stacks", "places", read_stack));
	TRY(fetch_table(&f, TABLE_CODE, "code",
			inquiry->keys & BY_ADDRESS ? CODE_COLUMNS LINE_COLUMNS : CODE_COLUMNS,
			read_location));
	link_stacks(&f);
	return NULL;
}

void entries_release(struct entries *entries)
{
	for (size_t i = 0; i < ARRAY_LEN(entries->of); i++)
		set_release(&entries->of[i]);
	db_tables_release(&entries->contexts);
}
