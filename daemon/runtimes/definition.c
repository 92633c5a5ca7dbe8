#include "daemon/runtimes/definition.h"

#include <ctype.h>

#include "daemon/runtimes/java_lines.h"
#include "daemon/runtimes/python_lines.h"
#include "libbase/hash.h"
#include "libbase/text/text.h"
#include "libdb/format/tables.h"

static void put_character(struct buf *out, uint32_t point)
{
	if (point >= 0xdc80 && point <= 0xdcff) /* Python's form of a path's stray byte */
		buf_byte(out, (uint8_t)point);
	else
		text_put_character(out, point);
}

/* Returns the text up to its first zero, as UTF-8 and without control characters. */
static char *decode_text(struct cursor bytes, unsigned width)
{
	size_t step = width == 2 || width == 4 ? width : 1;
	struct buf text = { 0 };

	for (uint32_t point; (point = (uint32_t)cursor_fixed(&bytes, step, false));) {
		struct cursor ahead = bytes;
		uint32_t second = width == 2 ? (uint32_t)cursor_fixed(&ahead, 2, false) : 0;

		if (point >> 10 == 0xd800 >> 10 && second >> 10 == 0xdc00 >> 10) { /* UTF-16 */
			point = 0x10000 + ((point & 0x3ff) << 10 | (second & 0x3ff));
			bytes = ahead;
		}
		if (point < ' ' || point == 0x7f)
			buf_byte(&text, '?');
		else if (width)
			put_character(&text, point);
		else
			buf_byte(&text, (uint8_t)point);
	}
	return buf_text(&text);
}

/* An anonymous class has an address for a name, and older versions may lead to any string. */
static bool is_ruby_constant(const char *name)
{
	for (const unsigned char *at = (const unsigned char *)name; *at; at++) {
		if (!isalnum(*at) && *at != '_' && *at != ':' && *at < 0x80)
			return false;
	}
	return isupper((unsigned char)*name);
}

/* The label of a block is "block in METHOD" or "block (2 levels) in METHOD". */
static char *spell_ruby(const char *class, const char *label, bool is_singleton)
{
	const char *space = strrchr(label, ' ');
	const char *method = space ? space + 1 : label;
	bool is_method = !(*method == '<' && isalpha((unsigned char)method[1])) &&
			 !strstr(label, "<top (") && !text_after(label, "singleton class");

	if (!is_method || !is_ruby_constant(class))
		return estrdup(label);
	return eformat("%.*s%s%c%s", (int)(method - label), label, class, is_singleton ? '.' : '#',
		       method);
}

/* The name of a hidden class ends with its address, and a lambda's may also have a number. Both
 * differ in each run. */
static char *spell_java(const char *class, const char *method)
{
	const char *lambda = strstr(class, "$$Lambda");
	const char *end = lambda ? lambda + strlen("$$Lambda")
				 : strstr(class, "+0x") ?: strchr(class, 0);
	char *name = eformat("%.*s.%s", (int)(end - class), class, method);

	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
	return name;
}

/* A class knows only the last part of its source's path, and an ES module has a URL. */
static char *spell_path(enum language language, const char *class, const char *file)
{
	const char *package_end = language == LANGUAGE_JAVA && *file ? strrchr(class, '/') : NULL;

	if (package_end)
		return eformat("%.*s/%s", (int)(package_end - class), class, file);
	if (language != LANGUAGE_JAVASCRIPT || !text_after(file, "file:///"))
		return estrdup(language == LANGUAGE_JAVASCRIPT && !*file ? "(eval)" : file);
	struct buf path = { 0 };

	for (const char *at = file + strlen("file://"); *at && *at != '?' && *at != '#'; at++) {
		bool is_escape = *at == '%' && at[1] > '1' && isxdigit((unsigned char)at[1]) &&
				 isxdigit((unsigned char)at[2]);

		buf_byte(&path, is_escape ? (uint8_t)strtoul((char[]){ at[1], at[2], 0 }, NULL, 16)
					  : (uint8_t)*at);
		at += is_escape ? 2 : 0;
	}
	return buf_text(&path);
}

static char *spell(const struct function_definition *head, const char *class, const char *name)
{
	if (head->language == LANGUAGE_JAVA)
		return spell_java(class, name);
	if (head->language == LANGUAGE_JAVASCRIPT)
		return estrdup(*name ? name : "(anonymous)");
	if (head->language == LANGUAGE_RUBY && !*name)
		return estrdup(head->without_name == NAMELESS_MAIN ? "<main>" : "<top (required)>");
	if (head->language == LANGUAGE_RUBY)
		return spell_ruby(class, name, head->is_singleton);
	if (head->language == LANGUAGE_PHP && !*name)
		return estrdup("{main}");
	if (head->language == LANGUAGE_PERL && !*name)
		return estrdup(head->without_name == NAMELESS_EVAL ? "(eval)" : "(main)");
	/* From PHP 8.4, a closure's name says where it is. */
	return *class && !text_after(name, "{closure:") ? eformat("%s::%s", class, name)
							: estrdup(name);
}

struct function_facts *definition_parse(struct cursor bytes)
{
	scoped(texts_release) struct texts texts = { 0 };
	struct function_definition head = { 0 };

	cursor_copy(&bytes, &head, sizeof(head));
	for (size_t i = 0; i < PART_LINES; i++) {
		vec_add(&texts, decode_text(cursor_part(&bytes, head.sizes[i]), head.widths[i]));
		cursor_take(&bytes, -(size_t)head.sizes[i] % 8);
	}
	struct cursor lines = cursor_part(&bytes, head.sizes[PART_LINES]);
	scoped(free_pointer) char *name = spell(&head, texts.at[PART_CLASS], texts.at[PART_NAME]);
	scoped(free_pointer) char *path =
		spell_path(head.language, texts.at[PART_CLASS], texts.at[PART_FILE]);

	if (bytes.overrun || head.language >= LANGUAGE_COUNT || !*name)
		return NULL;
	if (head.language == LANGUAGE_JAVA && !head.is_site)
		head.first_line = (int32_t)java_line(head.minor_version, lines, -1);
	size_t size = sizeof(struct function_facts) + strlen(name) + strlen(path) + 2 + lines.len;
	struct function_facts *facts = erealloc(NULL, size, 1);
	uint64_t path_key = hash_text(path);

	*facts = (struct function_facts){
		.source_key = hash_word(hash_word(path_key, head.text.id), head.text.address),
		.function_key = hash_word(hash_word(path_key, hash_text(name)),
					  (uint64_t)head.first_line << 8 | head.language),
		.language = head.language,
		.first_line =
			(uint32_t)head.first_line < DB_NO_LINE ? (uint32_t)head.first_line : 0,
		.name = facts->bytes,
		.size = size,
		.is_site = head.is_site,
		.text = head.text,
		.minor_version = head.minor_version
	};
	char *end = stpcpy(facts->bytes, name) + 1;

	facts->path = end;
	end = stpcpy(end, path) + 1;
	if (lines.len)
		facts->lines = cursor_over(memcpy(end, lines.data, lines.len), lines.len);
	return facts;
}

uint32_t definition_line(struct function_facts *facts, int32_t position, size_t *budget)
{
	if (facts->last_line && position == facts->last_position)
		return facts->last_line;
	int64_t line = position;

	if (facts->lines.len > *budget)
		return DB_NO_LINE;
	*budget -= facts->lines.len;
	if (facts->language == LANGUAGE_PYTHON)
		line = facts->lines.len ? python_line(facts->minor_version, facts->lines,
						      facts->first_line, position)
					: 0;
	if (facts->language == LANGUAGE_JAVA)
		line = position < 0 ? 0 : java_line(facts->minor_version, facts->lines, position);
	facts->last_position = position;
	facts->last_line = line > 0 && line >= facts->first_line && line < DB_NO_LINE
				   ? (uint32_t)line
				   : DB_NO_LINE;
	return facts->last_line;
}
