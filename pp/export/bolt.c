/* Writes BOLT's text profile, for llvm-bolt -data. A place is "1 FUNCTION OFFSET", or
 * "0 [unknown] 0" outside the known functions. A line has a place and its samples; or with branch
 * records, two places, a count of mispredictions and a count of passes. */
#include "libimage/image.h"
#include "pp/export/export.h"
#include "pp/export/heat.h"

static void put_place(const struct symtab *names, uint64_t address, struct buf *out)
{
	const struct symbol *function = symtab_find(names, address);

	if (!function) {
		buf_puts(out, "0 [unknown] 0 ");
		return;
	}
	buf_puts(out, "1 ");
	for (const char *at = symtab_name(names, function); *at; at++) {
		if (*at == ' ' || *at == '\\')
			buf_byte(out, '\\');
		buf_byte(out, (uint8_t)*at < ' ' ? '?' : (uint8_t)*at);
	}
	buf_printf(out, " %" PRIx64 " ", address - function->start);
}

/* Each of these returns how many lines it wrote. */
static size_t put_edges(const struct symtab *names, const struct heat_edges *edges, struct buf *out)
{
	size_t lines = 0;

	vec_each(edge, edges) {
		if (!symtab_find(names, edge->from) && !symtab_find(names, edge->to))
			continue;
		put_place(names, edge->from, out);
		put_place(names, edge->to, out);
		buf_printf(out, "0 %" PRIu64 "\n", edge->count);
		lines++;
	}
	return lines;
}

static size_t put_samples(const struct profile *profile, const struct symtab *names,
			  const struct heat *heat, struct buf *out)
{
	const struct event_total *event = profile->events.at;
	size_t lines = 0;

	/* For cycles, BOLT divides a block's samples by its length, which is right for time too. */
	if (event_is_cpu(profile, event))
		buf_puts(out, "no_lbr cycles:\n");
	else
		buf_printf(out, "no_lbr %.*s:\n",
			   (int)strcspn(profile_text(profile, event->name), " \n"),
			   profile_text(profile, event->name));
	vec_each(spot, &heat->spots) {
		if (!symtab_find(names, spot->address))
			continue;
		put_place(names, spot->address, out);
		buf_printf(out, "%" PRIu64 "\n", spot->count);
		lines++;
	}
	return lines;
}

struct error *bolt_write(const struct profile *profile, struct symbolizer *symbolizer,
			 struct buf *out)
{
	scoped(heat_release) struct heat heat = { 0 };
	scoped(symtab_release) struct symtab names = { 0 };
	scoped(buf_release) struct buf text = { 0 };

	TRY(heat_measure(profile, symbolizer, "BOLT", &heat));
	if (symbolizer->used.len)
		TRY(image_bolt_names(&symbolizer->worker, &names));
	if (!(heat.has_branches ? put_edges(&names, &heat.taken, &text) +
					  put_edges(&names, &heat.fallen, &text)
				: put_samples(profile, &names, &heat, &text)))
		return error_remedy(
			error_failed("no symbol table of %s was found",
				     image_path(profile, heat.image)),
			"name the directory of the unstripped build with --debug-dir; BOLT needs that build too, linked with -Wl,--emit-relocs");
	buf_put(out, text.data, text.len);
	return NULL;
}
