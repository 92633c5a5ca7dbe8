#include "pp/symbolize/demangle.h"

#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libimage/image.h"
#include "libimage/naming.h"

struct demangler {
	struct symbolizer *symbolizer;
	struct profile *profile;
	VEC(struct location *) symbols; /* the first location of each symbol */
	struct strpool mangled;
	struct texts readable; /* one for each mangled name, or empty */
};

static void demangler_release(struct demangler *demangler)
{
	vec_release(&demangler->symbols);
	strpool_release(&demangler->mangled);
	texts_release(&demangler->readable);
}

/* Splits a symbol's stored text, and appends its name and aliases to `names`. Returns its source
 * file, which the caller frees, or NULL. */
static char *take_apart(const char *text, struct texts *names)
{
	char *file = NULL;

	for (char mark = 0;; mark = *text++) {
		char *part = estrndup(text, symbol_name_length(text));

		text += strlen(part);
		if (mark == *SYMBOL_FILE && !file)
			file = part;
		else
			vec_add(names, part);
		if (!*text || names->len > MAX_ALIASES)
			return file;
	}
}

/* Whether a symbol's stored text is just the name to show. */
static bool is_plain(const char *text)
{
	return !text[symbol_name_length(text)] && !name_is_mangled(text);
}

static struct error *demangle(struct demangler *demangler)
{
	vec_each(symbol, &demangler->symbols) {
		scoped(texts_release) struct texts names = { 0 };
		const char *text = profile_text(demangler->profile, (*symbol)->raw_name);

		if (!is_plain(text))
			free(take_apart(text, &names));
		vec_each(name, &names) {
			if (name_is_mangled(*name))
				strpool_add(&demangler->mangled, *name);
		}
	}
	if (!demangler->mangled.texts.len)
		return NULL;
	return names_demangle(&demangler->symbolizer->worker,
			      (const char **)demangler->mangled.texts.at,
			      demangler->mangled.texts.len, &demangler->readable);
}

static const char *readable(struct demangler *demangler, const char *name)
{
	size_t number = name_is_mangled(name) ? strpool_add(&demangler->mangled, name) : 0;

	return number && number <= demangler->readable.len && *demangler->readable.at[number - 1]
		       ? demangler->readable.at[number - 1]
		       : name;
}

static void spell(struct demangler *demangler, struct location *location)
{
	struct strpool *strings = &demangler->profile->tables.strings;

	if (is_plain(strpool_get(strings, location->raw_name))) {
		location->name = location->raw_name;
		location->aliases = location->defined_in = 0;
		return;
	}
	scoped(texts_release) struct texts names = { 0 };
	scoped(texts_release) struct texts shown = { 0 };
	scoped(buf_release) struct buf aliases = { 0 };
	scoped(free_pointer) char *file =
		take_apart(strpool_get(strings, location->raw_name), &names);

	/* The variants of a constructor demangle to the same name. */
	vec_each(name, &names)
		texts_add_once(&shown, "%s", readable(demangler, *name));
	for (size_t i = 1; i < shown.len; i++)
		buf_printf(&aliases, "%s%s", i > 1 ? LIST_MARK : "", shown.at[i]);
	location->raw_name = strpool_add(strings, names.at[0]);
	location->name = strpool_add(strings, readable(demangler, names.at[0]));
	location->aliases = strpool_add(strings, buf_text(&aliases));
	location->defined_in = strpool_add(strings, file);
}

struct namesake {
	uint64_t name_and_file;
	struct location *location;
};

/* Adds the address to `defined_in` where the source file does not tell same-named functions
 * apart. */
static void separate_namesakes(struct demangler *demangler)
{
	struct profile *profile = demangler->profile;
	size_t count = demangler->symbols.len;
	scoped(free_pointer) struct namesake *all = ecalloc(count, sizeof(*all));

	for (size_t i = 0; i < count; i++) {
		struct location *location = demangler->symbols.at[i];

		all[i] = (struct namesake){
			(uint64_t)location->raw_name << 32 | location->defined_in, location
		};
	}
	sort_by_key(all, count, sizeof(*all));
	for (size_t i = 0; i < count; i++) {
		struct location *location = all[i].location;

		if (((!i || all[i - 1].name_and_file != all[i].name_and_file) &&
		     (i + 1 == count || all[i + 1].name_and_file != all[i].name_and_file)) ||
		    text_ends_with(profile_text(profile, location->raw_name), "@plt"))
			continue;
		scoped(free_pointer) char *where =
			eformat("%s%s0x%" PRIx64, profile_text(profile, location->defined_in),
				location->defined_in ? " " : "", location->symbol_start);

		location->defined_in = strpool_add(&profile->tables.strings, where);
	}
}

void demangle_locations(struct symbolizer *symbolizer, struct profile *profile, uint32_t image,
			struct location **locations, size_t count)
{
	scoped(demangler_release) struct demangler demangler = { .symbolizer = symbolizer,
								 .profile = profile };
	const struct db_image *entry = &profile->tables.images.at[image];
	scoped(free_pointer) struct location **firsts = ecalloc(count, sizeof(*firsts));
	struct location *first = NULL;

	for (size_t i = 0; i < count; i++) {
		if (!locations[i]->raw_name)
			continue;
		if (!first || first->raw_name != locations[i]->raw_name ||
		    first->symbol_start != locations[i]->symbol_start)
			first = *vec_add(&demangler.symbols, locations[i]);
		firsts[i] = first;
	}
	if (!profile->query->selection.source) {
		note_failure(symbolizer->notes, demangle(&demangler),
			     "the names of %s stay mangled", image_path(profile, image));
		vec_each(symbol, &demangler.symbols)
			spell(&demangler, *symbol);
	}
	/* A JIT runtime compiles the same function repeatedly, at different addresses. */
	if (entry->kind != DB_IMAGE_JIT && !profile->query->needs.merges_namesakes)
		separate_namesakes(&demangler);
	for (size_t i = 0; i < count; i++) {
		if (!firsts[i])
			continue;
		locations[i]->raw_name = firsts[i]->raw_name;
		locations[i]->name = firsts[i]->name;
		locations[i]->aliases = firsts[i]->aliases;
		locations[i]->defined_in = firsts[i]->defined_in;
	}
}
