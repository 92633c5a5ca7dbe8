#include "pp/contention/words.h"

#include "libbase/text/text.h"
#include "pp/calls/stacks.h"

const char *sharing_name(enum sharing sharing)
{
	static const char *const names[] = { NULL, "false", "true", "both" };

	return names[sharing];
}

char *site_datum(const struct profile *profile, const struct site *site)
{
	const struct variable_at *at = &site->variable;

	return eformat("%s%s%s%s", profile_text(profile, at->name), profile_text(profile, at->path),
		       at->offset ? "+" : "", at->offset ? show_hex(at->offset).text : "");
}

char *line_variables(const struct profile *profile, const struct cache_line *line)
{
	struct buf list = { 0 };
	uint32_t last = 0;

	for (const struct site *site = line->sites; site < line->sites + line->site_count; site++) {
		if (site->variable.name && site->variable.name != last)
			buf_printf(&list, "%s%s", list.len ? ", " : "",
				   profile_text(profile, last = site->variable.name));
	}
	return buf_text(&list);
}

char *location_function(const struct profile *profile, const struct location *location)
{
	const struct db_image *image = &profile->tables.images.at[location->image];
	const char *name = path_base(profile_text(profile, image->path));

	if (location->name)
		return estrdup(profile_text(profile, location->name));
	if (image->kind == DB_IMAGE_CUT)
		return estrdup(TRUNCATED);
	return location->address == DB_NO_ADDRESS
		       ? estrdup(name)
		       : eformat("%s+0x%" PRIx64, name, location->address);
}

void chain_functions(const struct profile *profile, uint32_t call, struct texts *out)
{
	for (; call; call = call_further_out(profile, call)) {
		uint32_t location = profile->calls.at[call - 1].location;

		vec_add(out, location_function(profile, &profile->locations.at[location]));
	}
}

void site_nodes(const struct profile *profile, const struct site *site, struct numbers *out)
{
	scoped(free_pointer) char *nodes =
		estrdup(profile_text(profile, profile->coverage.setup.nodes));

	for (char *rest = nodes, *node; (node = strsep(&rest, " "));) {
		scoped(cpus_release) struct cpu_list cpus = { 0 };
		const char *list = strchr(node, ':');
		bool has_any = false;

		if (!list || failed(cpus_parse(list + 1, &cpus)))
			continue;
		vec_each(cpu, &site->cpus)
			has_any |= cpus_contain(&cpus, (int)(cpu->value - 1));
		if (has_any)
			vec_add(out, (uint32_t)strtoul(node, NULL, 10));
	}
}
