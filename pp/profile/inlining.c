#include "pp/profile/inlining.h"

#define NAMELESS "(unnamed)"
/* A hostile file could repeat one enormous name a thousand times for each address. */
#define LONGEST_LIST (1 << 18)

static void charge(struct profile *profile, struct location *location, struct buf *chain)
{
	struct strpool *strings = &profile->tables.strings;
	const struct line *innermost = profile_line(profile, location->line);

	if (!innermost || !innermost->call_site || !innermost->function)
		return;
	chain->len = 0;
	each_inlined(line, profile, location) {
		if (line != innermost && chain->len < LONGEST_LIST)
			buf_printf(chain, "%s" LIST_MARK,
				   line->function ? profile_text(profile, line->function)
						  : NAMELESS);
	}
	buf_puts(chain, location->name ? profile_text(profile, location->name) : NAMELESS);
	location->inlined_into = strpool_add(strings, buf_text(chain));
	location->name = innermost->function;
	location->raw_name =
		strchr(profile_text(profile, location->name), '(') ? 0 : location->name;
}

static uint32_t list_sites(struct profile *profile, const struct location *location)
{
	scoped(buf_release) struct buf sites = { 0 };

	each_inlined(line, profile, location) {
		const struct line *site = profile_line(profile, line->call_site);

		if (sites.len < LONGEST_LIST)
			buf_printf(&sites, "%s%s:%u", sites.len ? LIST_MARK : "",
				   profile_text(profile, site->file), site->number);
	}
	return sites.len ? strpool_add(&profile->tables.strings, buf_text(&sites)) : 0;
}

void inlining_charge(struct profile *profile)
{
	scoped(buf_release) struct buf chain = { 0 };

	vec_each(location, &profile->locations) {
		charge(profile, location, &chain);
		location->inlined_at = list_sites(profile, location);
	}
}

const struct line *outermost_line(const struct profile *profile, uint32_t line)
{
	while (line && profile->lines.at[line - 1].call_site)
		line = profile->lines.at[line - 1].call_site;
	return profile_line(profile, line);
}
