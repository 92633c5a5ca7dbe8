#include "pp/otlp/dictionary.h"

#include "libbase/language.h"
#include "libbase/text/escape.h"
#include "pp/export/protobuf.h"
#include "pp/profile/frames.h"
#include "pp/profile/inlining.h"

#define HIDDEN UINT32_MAX /* in `locations` */

enum {
	ANY_STRING = 1,
	ANY_INTEGER = 3,
	ATTRIBUTE_KEY = 1,
	ATTRIBUTE_VALUE = 2,
	MAPPING_LIMIT = 2,
	MAPPING_FILE = 4,
	MAPPING_ATTRIBUTES = 5,
	LOCATION_MAPPING = 1,
	LOCATION_ADDRESS = 2,
	LOCATION_LINES = 3,
	LOCATION_ATTRIBUTES = 4,
	FUNCTION_NAME = 1,
	FUNCTION_RAW_NAME = 2,
	FUNCTION_FILE = 3,
	LINK_TRACE = 1,
	LINK_SPAN = 2,
	STACK_LOCATIONS = 1,
};

struct cursor otlp_entries_get(const struct otlp_entries *entries, uint32_t number)
{
	const struct otlp_entry *entry = &entries->all.at[number];

	return cursor_over(entry->len ? entries->bytes.data + entry->at : NULL, entry->len);
}

uint32_t otlp_entries_add(struct otlp_entries *entries, struct buf *bytes)
{
	struct cursor wanted = cursor_of(bytes);
	struct otlp_entry entry = { hash_bytes(wanted.data, wanted.len), entries->bytes.len,
				    wanted.len };

	bytes->len = 0;
	for (;; entry.hash++) {
		size_t known = entries->all.len;
		uint32_t number = set_find_or_add(&entries->all, &entry, sizeof(entry.hash));

		if (number == known)
			buf_put(&entries->bytes, wanted.data, wanted.len);
		struct cursor found = otlp_entries_get(entries, number);

		if (found.len == wanted.len && memcmp(found.data, wanted.data, found.len) == 0)
			return number;
	}
}

void otlp_entries_release(struct otlp_entries *entries)
{
	set_release(&entries->all);
	buf_release(&entries->bytes);
}

static uint64_t address_of(const struct location *location)
{
	return location->address == DB_NO_ADDRESS ? 0 : location->address;
}

void otlp_dictionary_init(struct otlp_dictionary *d, const struct profile *profile,
			  const struct texts *hidden)
{
	static const uint8_t zeroes[16];
	scoped(buf_release) struct buf entry = { 0 };
	size_t images = profile->tables.images.len;

	*d = (struct otlp_dictionary){ .profile = profile,
				       .hidden.symbols = *hidden,
				       .mappings = ecalloc(images, sizeof(uint32_t)),
				       .locations =
					       ecalloc(profile->locations.len, sizeof(uint32_t)),
				       .limits = ecalloc(images, sizeof(uint64_t)) };
	vec_each(location, &profile->locations)
		d->limits[location->image] =
			MAX(d->limits[location->image], address_of(location) + 1);
	/* Entry 0 of each table means "none". A link's ids keep their lengths even then. */
	for (enum otlp_table table = OTLP_MAPPINGS; table < OTLP_TABLE_END; table++) {
		if (table == OTLP_LINKS) {
			proto_bytes(&entry, LINK_TRACE, zeroes, 16);
			proto_bytes(&entry, LINK_SPAN, zeroes, 8);
		}
		otlp_entries_add(&d->tables[table], &entry);
	}
}

void otlp_dictionary_release(struct otlp_dictionary *d)
{
	for (size_t i = 0; i < OTLP_TABLE_END; i++)
		otlp_entries_release(&d->tables[i]);
	free(d->mappings);
	free(d->locations);
	free(d->limits);
}

void otlp_dictionary_write(const struct otlp_dictionary *d, struct buf *out)
{
	for (enum otlp_table table = OTLP_MAPPINGS; table < OTLP_TABLE_END; table++) {
		for (uint32_t i = 0; i < d->tables[table].all.len; i++) {
			struct cursor entry = otlp_entries_get(&d->tables[table], i);

			proto_bytes(out, table, entry.data, entry.len);
		}
	}
}

/* Strings are escaped, because a receiver refuses the whole message if one is not UTF-8. */
uint32_t otlp_string(struct otlp_dictionary *d, const char *text)
{
	scoped(buf_release) struct buf escaped = { 0 };

	escape_terminal(&escaped, text);
	return otlp_entries_add(&d->tables[OTLP_STRINGS], &escaped);
}

void otlp_put_text(struct buf *out, unsigned field, const char *text)
{
	scoped(buf_release) struct buf escaped = { 0 };
	scoped(buf_release) struct buf value = { 0 };

	escape_terminal(&escaped, text);
	proto_inner(&value, ANY_STRING, &escaped);
	proto_inner(out, field, &value);
}

/* A zero is written too, because an AnyValue without a field has no value. */
void otlp_put_number(struct buf *out, unsigned field, uint64_t number)
{
	scoped(buf_release) struct buf value = { 0 };

	buf_varint(&value, ANY_INTEGER << 3 | PROTO_VARINT);
	buf_varint(&value, number);
	proto_inner(out, field, &value);
}

uint32_t otlp_text_attribute(struct otlp_dictionary *d, const char *key, const char *text)
{
	scoped(buf_release) struct buf entry = { 0 };

	proto_number(&entry, ATTRIBUTE_KEY, otlp_string(d, key));
	otlp_put_text(&entry, ATTRIBUTE_VALUE, text);
	return otlp_entries_add(&d->tables[OTLP_ATTRIBUTES], &entry);
}

uint32_t otlp_number_attribute(struct otlp_dictionary *d, const char *key, uint64_t number)
{
	scoped(buf_release) struct buf entry = { 0 };

	proto_number(&entry, ATTRIBUTE_KEY, otlp_string(d, key));
	otlp_put_number(&entry, ATTRIBUTE_VALUE, number);
	return otlp_entries_add(&d->tables[OTLP_ATTRIBUTES], &entry);
}

/* Writes a list that has this one attribute, unless it has no text. */
static void put_attribute(struct otlp_dictionary *d, const char *key, const char *text,
			  struct buf *out, unsigned field)
{
	scoped(buf_release) struct buf packed = { 0 };

	if (!*text)
		return;
	buf_varint(&packed, otlp_text_attribute(d, key, text));
	proto_inner(out, field, &packed);
}

/* Addresses are link-time addresses, so each mapping starts at 0. */
static uint32_t mapping_of(struct otlp_dictionary *d, uint32_t image)
{
	scoped(buf_release) struct buf entry = { 0 };

	if (d->mappings[image])
		return d->mappings[image];
	proto_number(&entry, MAPPING_LIMIT, d->limits[image]);
	proto_number(&entry, MAPPING_FILE, otlp_string(d, image_path(d->profile, image)));
	put_attribute(d, "process.executable.build_id.gnu",
		      profile_text(d->profile, d->profile->tables.images.at[image].build_id),
		      &entry, MAPPING_ATTRIBUTES);
	return d->mappings[image] = otlp_entries_add(&d->tables[OTLP_MAPPINGS], &entry);
}

/* Returns an empty string for code of no known kind, such as that of a JIT compiler's map. */
static const char *frame_type(const struct profile *profile, const struct db_image *image)
{
	static const char *const types[LANGUAGE_COUNT] = {
		[LANGUAGE_PYTHON] = "cpython", [LANGUAGE_RUBY] = "ruby",
		[LANGUAGE_PHP] = "php",	       [LANGUAGE_PERL] = "perl",
		[LANGUAGE_JAVA] = "jvm",       [LANGUAGE_JAVASCRIPT] = "v8js",
	};

	for (size_t i = 0; image->kind == DB_IMAGE_LANGUAGE && i < LANGUAGE_COUNT; i++) {
		if (streq(profile_text(profile, image->path),
			  show_format("[%s]", language_names[i]).text))
			return types[i] ?: language_names[i];
	}
	if (image->kind == DB_IMAGE_ELF || image->kind == DB_IMAGE_VDSO ||
	    image->kind == DB_IMAGE_UNREAD)
		return "native";
	return db_image_is_kernels(image) ? "kernel" : "";
}

static void put_line(struct otlp_dictionary *d, const char *name, const char *raw_name,
		     const struct line *line, struct buf *location)
{
	scoped(buf_release) struct buf function = { 0 };

	proto_number(&function, FUNCTION_NAME, otlp_string(d, name));
	if (!streq(name, raw_name))
		proto_number(&function, FUNCTION_RAW_NAME, otlp_string(d, raw_name));
	if (line)
		proto_number(&function, FUNCTION_FILE,
			     otlp_string(d, profile_text(d->profile, line->file)));
	PROTO_MESSAGE(location, LOCATION_LINES,
		      otlp_entries_add(&d->tables[OTLP_FUNCTIONS], &function),
		      line ? line->number : 0);
}

static uint32_t add_location(struct otlp_dictionary *d, uint32_t number)
{
	const struct profile *profile = d->profile;
	const struct location *location = &profile->locations.at[number];
	const struct line *line = profile_line(profile, location->line);
	scoped(free_pointer) char *label = frame_label(profile, number);
	scoped(buf_release) struct buf entry = { 0 };

	proto_number(&entry, LOCATION_MAPPING, mapping_of(d, location->image));
	proto_number(&entry, LOCATION_ADDRESS, address_of(location));
	for (; line && line->call_site; line = profile_line(profile, line->call_site)) {
		const char *name = profile_text(profile, line->function);

		if (!d->hidden.symbols.len || !selects_symbol(&d->hidden, name, ""))
			put_line(d, *name ? name : label, "", line, &entry);
	}
	put_line(d, label, profile_text(profile, location->raw_name), line, &entry);
	put_attribute(d, "profile.frame.type", frame_type(profile, location_image(profile, number)),
		      &entry, LOCATION_ATTRIBUTES);
	return otlp_entries_add(&d->tables[OTLP_LOCATIONS], &entry);
}

static void put_frame(struct otlp_dictionary *d, uint32_t number, struct buf *packed)
{
	const struct location *location = &d->profile->locations.at[number];
	uint32_t *index = &d->locations[number];

	if (!*index)
		*index = d->hidden.symbols.len && selects_location(d->profile, &d->hidden, location)
				 ? HIDDEN
				 : add_location(d, number);
	if (*index != HIDDEN)
		buf_varint(packed, *index);
}

uint32_t otlp_stack(struct otlp_dictionary *d, const struct bucket *bucket)
{
	scoped(buf_release) struct buf packed = { 0 };
	scoped(buf_release) struct buf entry = { 0 };

	put_frame(d, bucket->location, &packed);
	for (uint32_t at = call_shown(d->profile, bucket->caller, bucket->location); at;
	     at = call_further_out(d->profile, at))
		put_frame(d, d->profile->calls.at[at - 1].location, &packed);
	if (!packed.len) /* a stack keeps at least one frame */
		buf_varint(&packed, add_location(d, bucket->location));
	proto_inner(&entry, STACK_LOCATIONS, &packed);
	return otlp_entries_add(&d->tables[OTLP_STACKS], &entry);
}
