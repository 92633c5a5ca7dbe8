/* The dictionary of one OTLP message: its strings, attributes, code and stacks, each stored once.
 */
#pragma once

#include "pp/profile/profile.h"

/* The tables, numbered as the fields of ProfilesDictionary. */
enum otlp_table {
	OTLP_MAPPINGS = 1,
	OTLP_LOCATIONS,
	OTLP_FUNCTIONS,
	OTLP_LINKS,
	OTLP_STRINGS,
	OTLP_ATTRIBUTES,
	OTLP_STACKS,
	OTLP_TABLE_END
};

struct otlp_entry {
	uint64_t hash;
	size_t at, len;
};

/* Numbers distinct strings of bytes in order of arrival. A zeroed one is empty. */
struct otlp_entries {
	SET(struct otlp_entry) all;
	struct buf bytes;
};

/* Returns the number of these bytes, and leaves `bytes` empty. */
uint32_t otlp_entries_add(struct otlp_entries *entries, struct buf *bytes);
struct cursor otlp_entries_get(const struct otlp_entries *entries, uint32_t number);
void otlp_entries_release(struct otlp_entries *entries);

struct otlp_dictionary {
	const struct profile *profile;
	struct selection hidden; /* the symbols of --hide, borrowed */
	struct otlp_entries tables[OTLP_TABLE_END];
	uint32_t *mappings, *locations; /* by the profile's numbers; 0 until they are added */
	uint64_t *limits;		/* by image: the end of its addresses */
};

/* `hidden` has the globs of functions that stacks leave out, and must outlive the dictionary. */
void otlp_dictionary_init(struct otlp_dictionary *d, const struct profile *profile,
			  const struct texts *hidden);
void otlp_dictionary_release(struct otlp_dictionary *d);
/* Appends the fields of a ProfilesDictionary. */
void otlp_dictionary_write(const struct otlp_dictionary *d, struct buf *out);

/* Each adds an entry if it is new, and returns its index. */
uint32_t otlp_string(struct otlp_dictionary *d, const char *text);
uint32_t otlp_text_attribute(struct otlp_dictionary *d, const char *key, const char *text);
uint32_t otlp_number_attribute(struct otlp_dictionary *d, const char *key, uint64_t number);
uint32_t otlp_stack(struct otlp_dictionary *d, const struct bucket *bucket);

/* Each writes an AnyValue as a field. */
void otlp_put_text(struct buf *out, unsigned field, const char *text);
void otlp_put_number(struct buf *out, unsigned field, uint64_t number);
