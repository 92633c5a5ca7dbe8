#include "pp/symbolize/demangle.h"

#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libimage/image.h"
#include "libimage/naming.h"

struct speller {
	struct profile *profile;
	VEC(struct place *) symbols; /* the first place of each */
	struct strpool mangled;
	struct texts readable; /* of each of those, or of none */
};

static void speller_release(struct speller *speller)
{
	vec_release(&speller->symbols);
	strpool_release(&speller->mangled);
	texts_release(&speller->readable);
}

/* Appends the name and the aliases. Gives the file, to be freed, or NULL. */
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
		if (!*text || names->len > MOST_ALIASES)
			return file;
	}
}

static struct error *demangle(struct speller *speller)
{
	vec_each(symbol, &speller->symbols) {
		scoped(texts_release) struct texts names = { 0 };

		free(take_apart(profile_text(speller->profile, (*symbol)->raw_name), &names));
		vec_each(name, &names) {
			if (name_is_mangled(*name))
				strpool_add(&speller->mangled, *name);
		}
	}
	if (!speller->mangled.texts.len)
		return NULL;
	return names_demangle(&speller->profile->worker, (const char **)speller->mangled.texts.at,
			      speller->mangled.texts.len, &speller->readable);
}

static const char *readable(struct speller *speller, const char *name)
{
	size_t number = name_is_mangled(name) ? strpool_add(&speller->mangled, name) : 0;

	return number && number <= speller->readable.len && *speller->readable.at[number - 1]
		       ? speller->readable.at[number - 1]
		       : name;
}

static void spell(struct speller *speller, struct place *place)
{
	struct strpool *strings = &speller->profile->tables.strings;
	scoped(texts_release) struct texts names = { 0 };
	scoped(texts_release) struct texts shown = { 0 };
	scoped(buf_release) struct buf aliases = { 0 };
	scoped(free_pointer) char *file = take_apart(strpool_get(strings, place->raw_name), &names);

	/* The variants of a constructor read the same. */
	vec_each(name, &names)
		texts_add_once(&shown, "%s", readable(speller, *name));
	for (size_t i = 1; i < shown.len; i++)
		buf_printf(&aliases, "%s%s", i > 1 ? LIST_MARK : "", shown.at[i]);
	place->raw_name = strpool_add(strings, names.at[0]);
	place->name = strpool_add(strings, readable(speller, names.at[0]));
	place->aliases = strpool_add(strings, buf_text(&aliases));
	place->defined_in = strpool_add(strings, file);
}

static void spell_all(struct speller *speller, const struct db_image *image)
{
	error_to_note(error_wrap(demangle(speller), "the names of %s stay mangled",
				 profile_text(speller->profile, image->path)),
		      &speller->profile->notes);
	vec_each(symbol, &speller->symbols)
		spell(speller, *symbol);
}

struct namesake {
	uint64_t name_and_file;
	struct place *place;
};

/* Where no file tells two functions apart, their addresses must. */
static void part_namesakes(struct speller *speller)
{
	struct profile *profile = speller->profile;
	size_t count = speller->symbols.len;
	scoped(free_pointer) struct namesake *all = ecalloc(count, sizeof(*all));

	for (size_t i = 0; i < count; i++) {
		struct place *place = speller->symbols.at[i];

		all[i] = (struct namesake){ (uint64_t)place->raw_name << 32 | place->defined_in,
					    place };
	}
	sort_by_key(all, count, sizeof(*all));
	for (size_t i = 0; i < count; i++) {
		struct place *place = all[i].place;

		if (((!i || all[i - 1].name_and_file != all[i].name_and_file) &&
		     (i + 1 == count || all[i + 1].name_and_file != all[i].name_and_file)) ||
		    text_ends_with(profile_text(profile, place->raw_name), "@plt"))
			continue;
		scoped(free_pointer) char *where =
			eformat("%s%s0x%" PRIx64, profile_text(profile, place->defined_in),
				place->defined_in ? " " : "", place->symbol_start);

		place->defined_in = strpool_add(&profile->tables.strings, where);
	}
}

void spelling_settle(struct profile *profile, uint32_t image, struct place **places, size_t count)
{
	scoped(speller_release) struct speller speller = { .profile = profile };
	const struct db_image *entry = &profile->tables.images.at[image];
	scoped(free_pointer) struct place **firsts = ecalloc(count, sizeof(*firsts));
	struct place *first = NULL;

	for (size_t i = 0; i < count; i++) {
		if (!places[i]->raw_name)
			continue;
		if (!first || first->raw_name != places[i]->raw_name ||
		    first->symbol_start != places[i]->symbol_start)
			first = *vec_add(&speller.symbols, places[i]);
		firsts[i] = first;
	}
	if (!profile->query->selection.upstream)
		spell_all(&speller, entry);
	/* A runtime compiles one function again and again. */
	if (entry->kind != DB_IMAGE_JIT && !(profile->query->needs & NEED_NO_PARTING))
		part_namesakes(&speller);
	for (size_t i = 0; i < count; i++) {
		if (!firsts[i])
			continue;
		places[i]->raw_name = firsts[i]->raw_name;
		places[i]->name = firsts[i]->name;
		places[i]->aliases = firsts[i]->aliases;
		places[i]->defined_in = firsts[i]->defined_in;
	}
}
