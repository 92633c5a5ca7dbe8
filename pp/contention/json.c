/* The report on contention, as JSON. */
#include "libbase/text/text.h"
#include "pp/calls/stacks.h"
#include "pp/contention/report.h"
#include "pp/contention/words.h"
#include "pp/format/header.h"
#include "pp/profile/inlining.h"

#define MAX_CHAINS 5

static void put_counts(struct json *json, const struct access_counts *counts)
{
	for (size_t i = 0; i < ACCESS_COUNTS; i++)
		json_count(json, access_count_names[i].field, counts->of[i]);
}

static void put_counted(struct json *json, const char *name, const struct value_counts *values)
{
	json_open(json, name, '[');
	vec_each(counted, values) {
		if (counted->value)
			json_count(json, NULL, counted->value - 1);
	}
	json_close(json, ']');
}

static void put_code(const struct profile *profile, const struct site *site, struct json *json)
{
	const struct location *location = &profile->locations.at[site->location];
	const struct line *line = profile_line(profile, location->line);

	json_text(json, "ip", site->ip ? show_hex(site->ip).text : NULL);
	json_known(json, "image", image_path(profile, location->image));
	json_known(json, "symbol", profile_text(profile, location->name));
	json_text(json, "file", line ? profile_text(profile, line->file) : NULL);
	json_count_if(json, "line", line, line ? line->number : 0);
}

static void put_chains(const struct profile *profile, const struct site *site, struct json *json)
{
	json_open(json, "chains", '[');
	for (const struct counted *chain = site->callers.at;
	     chain < site->callers.at + MIN(site->callers.len, MAX_CHAINS); chain++) {
		scoped(texts_release) struct texts callers = { 0 };

		if (!chain->value)
			continue;
		chain_functions(profile, chain->value, &callers);
		json_open(json, NULL, '{');
		json_count(json, "samples", chain->samples);
		json_open(json, "callers", '[');
		vec_each(caller, &callers)
			json_text(json, NULL, *caller);
		json_close(json, ']');
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_site(const struct profile *profile, const struct site *site, struct json *json)
{
	static const char *const latencies[LATENCY_KINDS] = { "local_cycles", "remote_cycles",
							      "other_load_cycles" };
	scoped(free_pointer) char *datum = site_datum(profile, site);
	scoped(vec_free) struct numbers nodes = { 0 };

	json_open(json, NULL, '{');
	json_count(json, "offset", site->offset);
	json_known(json, "variable", profile_text(profile, site->variable.name));
	json_known(json, "field", site->variable.name ? datum : "");
	put_code(profile, site, json);
	put_counts(json, &site->counts);
	for (size_t kind = 0; kind < LATENCY_KINDS; kind++) {
		if (site->latencies[kind].samples)
			json_real(json, latencies[kind],
				  (double)site->latencies[kind].weight /
					  (double)site->latencies[kind].samples);
		else
			json_text(json, latencies[kind], NULL);
	}
	put_counted(json, "tids", &site->tids);
	put_counted(json, "cpus", &site->cpus);
	site_nodes(profile, site, &nodes);
	json_open(json, "nodes", '[');
	vec_each(node, &nodes)
		json_count(json, NULL, *node);
	json_close(json, ']');
	put_chains(profile, site, json);
	json_close(json, '}');
}

static void put_line(const struct profile *profile, const struct cache_line *line,
		     struct json *json)
{
	scoped(free_pointer) char *variables = line_variables(profile, line);

	json_open(json, NULL, '{');
	json_text(json, "address", line->address ? show_hex(line->address).text : NULL);
	json_known(json, "symbol", variables);
	json_text(json, "sharing", sharing_name(line->sharing));
	json_count_if(json, "pid", line->pid, line->pid - 1);
	put_counts(json, &line->counts);
	json_open(json, "offsets", '[');
	for (size_t i = 0; i < line->site_count; i++)
		put_site(profile, &line->sites[i], json);
	json_close(json, ']');
	json_close(json, '}');
}

void contention_json(const struct profile *profile, const struct contention *contention,
		     struct buf *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	header_json(profile, &json);
	json_flag(&json, "estimate", contention->is_estimate);
	json_count(&json, "contended_lines", contention->contended);
	json_open(&json, "totals", '{');
	put_counts(&json, &contention->totals);
	json_close(&json, '}');
	json_open(&json, "on_contended_lines", '{');
	put_counts(&json, &contention->on_contended);
	json_close(&json, '}');
	json_open(&json, "lines", '[');
	vec_each(line, &contention->lines)
		put_line(profile, line, &json);
	json_close(&json, ']');
	json_close(&json, '}');
}
