#include "pp/oprofile/spec.h"

#include <fnmatch.h>

#include "libbase/text/text.h"

static const char *const tags[OP_TAGS] = {
	"",    "image", "lib-image", "image-exclude",	"event",   "count", "unit-mask", "tgid",
	"tid", "cpu",	"session",   "session-exclude", "archive", "since", "until",
};

void op_split(const char *list, struct texts *out)
{
	scoped(buf_release) struct buf item = { 0 };

	for (const char *at = list;; at++) {
		if (*at && *at != ',') {
			at += text_after(at, "\\,") != NULL;
			buf_byte(&item, (uint8_t)*at);
			continue;
		}
		if (item.len)
			texts_add(out, "%s", buf_text(&item));
		item.len = 0;
		if (!*at)
			return;
	}
}

static struct error *add_value(struct op_spec *spec, enum op_tag tag, const char *value)
{
	uint64_t number;

	if (tag <= TAG_IMAGE_EXCLUDE && *value != '/') {
		scoped(free_pointer) char *real = realpath(value, NULL);

		if (real)
			texts_add(&spec->values[tag], "%s", real);
	}
	if (tag < TAG_COUNT || tag > TAG_CPU || strcasecmp(value, "all") == 0) {
		texts_add(&spec->values[tag], "%s", value);
		return NULL;
	}
	if (failed(parse_number(value, &number)) || number > INT64_MAX)
		return error_remedy(error_usage("%s:%s is not a number", tags[tag], value),
				    "give numbers with commas between them, or all");
	texts_add(&spec->values[tag], "%" PRIu64, number);
	return NULL;
}

static struct error *add_word(struct op_spec *spec, const char *word)
{
	scoped(free_pointer) char *name = estrndup(word, strcspn(word, ":"));
	scoped(texts_release) struct texts items = { 0 };
	bool has_tag = word[strlen(name)] && !strchr(name, '/');
	enum op_tag tag = OP_TAGS - 1;

	while (tag && !(has_tag && strcasecmp(name, tags[tag]) == 0))
		tag--;
	const char *nearest = has_tag && !tag ? text_nearest(name, tags + 1, OP_TAGS - 1) : NULL;

	if (nearest)
		return error_remedy(error_usage("unknown tag '%s:'", name), "did you mean '%s:'?",
				    nearest);
	word += tag ? strlen(name) + 1 : 0;
	if (tag >= TAG_ARCHIVE && *word)
		texts_add(&items, "%s", word);
	else
		op_split(word, &items);
	if (!items.len)
		return error_usage("%s: has no value", tag ? tags[tag] : "a word");
	/* A session within braces replaces the one outside them. */
	if (tag == TAG_SESSION)
		texts_release(&spec->values[tag]);
	vec_each(item, &items)
		TRY(add_value(spec, tag, *item));
	return NULL;
}

struct error *op_spec_parse(const struct texts *words, struct op_spec sides[2], bool *is_diff)
{
	static const char *const form =
		"write COMMON { OLD } { NEW }, with blanks around the braces; NEW may be empty";
	size_t groups = 0;
	size_t old_words = 0;
	bool is_within = false;

	for (int pass = 0; pass < 2; pass++) {
		groups = 0;
		vec_each(word, words) {
			if (streq(*word, "{") || streq(*word, "{}") || streq(*word, "}")) {
				if (is_within != (**word == '}'))
					return error_remedy(
						error_usage("the braces do not pair up"), "%s",
						form);
				groups += !is_within;
				is_within = streq(*word, "{");
			} else if (is_within && pass) {
				old_words += groups == 1;
				TRY(add_word(&sides[groups == 1 ? SIDE_OLD : SIDE_NEW], *word));
			} else if (!is_within && !pass) {
				TRY(add_word(&sides[SIDE_NEW], *word));
				TRY(add_word(&sides[SIDE_OLD], *word));
			}
		}
	}
	*is_diff = groups > 0;
	if (is_within || (groups && (groups != 2 || !old_words)))
		return error_remedy(error_usage("a differential profile needs two parts in braces"),
				    "%s", form);
	return NULL;
}

static bool any_path(const struct texts *globs, const char *path)
{
	vec_each(glob, globs) {
		if (streq(*glob, path) || fnmatch(*glob, path, 0) == 0)
			return true;
	}
	return false;
}

static bool has_number(const struct texts *numbers, int64_t value)
{
	vec_each(number, numbers) {
		if (strcasecmp(*number, "all") == 0 || strtoll(*number, NULL, 10) == value)
			return true;
	}
	return !numbers->len;
}

static bool has_event(const struct texts *globs, const char *event)
{
	vec_each(glob, globs) {
		/* The timer stands in for cycles, so that scripts that ask for cycles keep
		 * working. */
		if (fnmatch(*glob, event, FNM_CASEFOLD) == 0 ||
		    (streq(event, OP_TIMER) &&
		     (strcasestr(*glob, "CLK") || strcasestr(*glob, "CYCLES") ||
		      strcasecmp(*glob, "cpu-clock") == 0)))
			return true;
	}
	return !globs->len;
}

bool op_spec_matches(const struct op_spec *spec, const struct op_key *key)
{
	const struct texts *values = spec->values;

	return (!values[TAG_PATH].len || any_path(&values[TAG_PATH], key->program) ||
		any_path(&values[TAG_PATH], key->image)) &&
	       (!values[TAG_IMAGE].len || any_path(&values[TAG_IMAGE], key->program)) &&
	       (!values[TAG_LIB_IMAGE].len || any_path(&values[TAG_LIB_IMAGE], key->image)) &&
	       !any_path(&values[TAG_IMAGE_EXCLUDE], key->program) &&
	       !any_path(&values[TAG_IMAGE_EXCLUDE], key->image) &&
	       (!spec->excludes_dependent || streq(key->program, key->image)) &&
	       has_event(&values[TAG_EVENT], key->event) &&
	       (has_number(&values[TAG_COUNT], key->count) ||
		(!key->count && streq(key->event, OP_TIMER))) &&
	       has_number(&values[TAG_MASK], key->mask) &&
	       has_number(&values[TAG_TGID], key->tgid) && has_number(&values[TAG_TID], key->tid) &&
	       has_number(&values[TAG_CPU], key->cpu);
}

bool op_spec_names_image(const struct op_spec *spec, const char *image)
{
	return any_path(&spec->values[TAG_PATH], image) ||
	       any_path(&spec->values[TAG_IMAGE], image) ||
	       any_path(&spec->values[TAG_LIB_IMAGE], image);
}

const char *op_spec_value(const struct op_spec *spec, enum op_tag tag)
{
	return spec->values[tag].len ? spec->values[tag].at[spec->values[tag].len - 1] : NULL;
}

void op_spec_release(struct op_spec *spec)
{
	for (size_t i = 0; i < OP_TAGS; i++)
		texts_release(&spec->values[i]);
}
