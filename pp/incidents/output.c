#include "pp/incidents/output.h"

#include "libbase/clock.h"
#include "pp/time/format.h"

#define MAX_TIMES 100
#define MAX_FRAMES 4

/* Shows the function's nearest callers, and the call in which the thread went to sleep. */
static void put_stack(const struct culprit *culprit, struct page *page)
{
	scoped(buf_release) struct buf line = { 0 };
	size_t end = culprit->depth;

	for (size_t i = end - MIN(end, MAX_FRAMES); i < end; i++)
		buf_printf(&line, "%s%s",
			   line.len ? " > "
			   : i	    ? "... > "
				    : "",
			   culprit->stack.at[i]);
	if (culprit->user_depth > end)
		buf_printf(&line, " > %s%s", culprit->user_depth > end + 1 ? "... > " : "",
			   culprit->stack.at[culprit->user_depth - 1]);
	if (end && culprit->stack.len > 1)
		page_line(page, STYLE_PLAIN, "  Stack: %s", buf_text(&line));
}

/* A name may have a full stop, but hardly one before a space. */
void incident_put_sentences(const struct incident *incident, struct page *page)
{
	for (const char *text = incident->text; *text;) {
		const char *stop = strstr(text, ". ");
		int len = (int)(stop ? (size_t)(stop + 1 - text) : strlen(text));

		page_line(page, STYLE_PLAIN, "  %.*s", len, text);
		text += len + (stop != NULL);
	}
}

void incidents_text(const struct incidents *incidents, size_t limit, struct page *page)
{
	size_t shown = MIN(incidents->list.len, limit ?: SIZE_MAX);

	for (size_t i = 0; i < shown; i++) {
		const struct incident *incident = &incidents->list.at[i];
		scoped(buf_release) struct buf range = { 0 };
		int64_t since = incident_since(incident);
		int64_t until = incident_until(incident) + SECOND / 2;

		put_time_range(&range, since - since % SECOND, until - until % SECOND);
		page_put(page, STYLE_PLAIN, "\n");
		page_line(page, STYLE_HEADING, "Incident %zu (%s): %s", i + 1,
			  incident_kinds[incident->kind], buf_text(&range));
		incident_put_sentences(incident, page);
		if (incident->kind == INCIDENT_WAITING && !incident->crowded_by)
			put_stack(&incident->culprit, page);
		vec_each(command, &incident->commands)
			page_line(page, STYLE_ASIDE, "  %s", *command);
	}
	if (shown == incidents->list.len)
		return;
	page_put(page, STYLE_PLAIN, "\n");
	page_line(page, STYLE_ASIDE, "%zu lesser incident%s not shown; --limit 0 shows all.",
		  incidents->list.len - shown, incidents->list.len - shown == 1 ? " is" : "s are");
}

static void put_range(struct json *json, int64_t since, int64_t until)
{
	json_real(json, "since", (double)since / SECOND);
	json_real(json, "until", (double)until / SECOND);
}

static void put_texts(struct json *json, const char *name, const struct texts *texts)
{
	json_open(json, name, '[');
	vec_each(text, texts)
		json_text(json, NULL, *text);
	json_close(json, ']');
}

static void put_sizes(struct json *json, const struct incident *incident)
{
	static const char *const measures[MEASURE_COUNT] = {
		"cores",	"bytes",       "processes",	  "throttled",
		"cpu_pressure", "io_pressure", "memory_pressure", "threads",
		"threads",	"threads",     "threads"
	};
	size_t count = incident->times.len;

	json_text(json, "measure", measures[incident->measure]);
	json_real(json, "before", incident->worst.before);
	json_real(json, "during", incident->worst.during);
	json_flag(json, "ongoing", incident->times.at[count - 1].goes_on);
	json_count(json, "times", count);
	if (incident->every)
		json_real(json, "every", (double)incident->every / SECOND);
	json_open(json, "occurrences", '[');
	for (size_t i = count - MIN(count, MAX_TIMES); i < count; i++) {
		json_open(json, NULL, '{');
		put_range(json, incident->times.at[i].since, incident->times.at[i].until);
		json_close(json, '}');
	}
	json_close(json, ']');
}

void incidents_json(const struct incidents *incidents, struct json *json)
{
	json_open(json, "incidents", '[');
	vec_each(incident, &incidents->list) {
		json_open(json, NULL, '{');
		json_text(json, "kind", incident_kinds[incident->kind]);
		put_range(json, incident_since(incident), incident_until(incident));
		json_text(json, "text", incident->text);
		put_texts(json, "commands", &incident->commands);
		service_json(&incidents->services, &incident->instance, json);
		culprit_json(&incident->culprit, json);
		if (incident->culprit.stack.len)
			put_texts(json, "stack", &incident->culprit.stack);
		if (measure_wait(incident->measure))
			json_text(json, "wait", measure_wait(incident->measure));
		put_sizes(json, incident);
		happenings_json(&incident->happenings, json);
		json_close(json, '}');
	}
	json_close(json, ']');
}
