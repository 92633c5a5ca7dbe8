#include "pp/report/samples.h"

#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/calls/stacks.h"
#include "pp/format/json.h"
#include "pp/profile/language.h"
#include "pp/query/scan_timeline.h"

#define SPILL_SIZE (256 << 10)
/* How late a sample may reach its ring, which can put it in the slice after its own. */
#define LATENESS (100 * MILLISECOND)
#define MAX_WAITING 65536

/* The text of one sample, held back because a late sample may have to go before it. */
struct waiting {
	int64_t time;
	size_t size;
};

struct lister {
	const struct profile *profile;
	struct sample_listing *listing;
	struct error *err;
	struct buf entry, text;
	VEC(struct waiting) waiting; /* in order of time, as in `text` */
	size_t first, written;	     /* how much of `waiting` and of `text` was passed on */
	uint64_t slice;
	int64_t slice_end;
};

/* A language's addresses only number its functions and lines. */
static bool has_address(const struct profile *profile, const struct location *location)
{
	return location->address != DB_NO_ADDRESS && !image_is_language(profile, location->image);
}

/* The kernel's own addresses are not kept, except by imports. */
static uint64_t ip_of(const struct timed_sample *sample, const struct location *location)
{
	return sample->stored->ip || location->address == DB_NO_ADDRESS ? sample->stored->ip
									: location->address;
}

/* Returns the label by which a context was selected, or else its event. The caller frees it. */
static char *event_of(const struct lister *l, const struct db_context *context, bool with_labels)
{
	const struct selection *selection = &l->profile->query->selection;
	const char *event = profile_text(l->profile, context->event);
	const char *labels = profile_text(l->profile, context->labels);

	if (*labels && !selects_event(selection, event))
		return selected_label(selection, labels);
	return *labels && with_labels ? eformat("%s/%s/", event, labels) : estrdup(event);
}

static void put_location(const struct lister *l, const struct location *location, uint64_t ip,
			 struct buf *out)
{
	const char *path = image_path(l->profile, location->image);

	buf_printf(out, "%16" PRIx64 " ", ip);
	escape_terminal(out,
			location->name ? profile_text(l->profile, location->name) : "[unknown]");
	if (location->name && !image_is_language(l->profile, location->image))
		buf_printf(out, "+0x%" PRIx64, location->address - location->symbol_start);
	buf_puts(out, " (");
	escape_terminal(out, streq(path, "[kernel]") ? "[kernel.kallsyms]" : path);
	buf_puts(out, ")\n");
}

static void put_text(const struct lister *l, const struct timed_sample *sample, struct buf *out)
{
	const struct profile *profile = l->profile;
	const struct db_context *context = &profile->tables.contexts.at[sample->context];
	const struct location *location = &profile->locations.at[sample->location];
	const struct db_sample *stored = sample->stored;
	scoped(free_pointer) char *event = event_of(l, context, true);
	const char *comm = profile_text(profile, context->comm);
	bool has_stacks = profile->query->needs.keys & BY_STACK;

	buf_printf(out, "%*s", has_stacks || !*comm ? 0 : MAX(16 - (int)strlen(comm), 0), "");
	escape_terminal(out, comm);
	if (!*comm)
		buf_printf(out, ":%d", (int)(stored->tid - 1));
	buf_printf(out, " %5d ", (int)(stored->tid - 1));
	if (stored->cpu)
		buf_printf(out, "[%03u] ", stored->cpu - 1);
	buf_printf(out, "%5" PRId64 ".%09" PRId64 ": %10" PRIu64 " ", stored->time / SECOND,
		   stored->time % SECOND, stored->weight);
	escape_terminal(out, event);
	buf_puts(out, has_stacks ? ": \n\t" : ":  ");
	put_location(l, location, ip_of(sample, location), out);
	for (uint32_t call = call_shown(profile, sample->caller, sample->location); call;
	     call = call_further_out(profile, call)) {
		location = &profile->locations.at[profile->calls.at[call - 1].location];
		buf_byte(out, '\t');
		if (profile->tables.images.at[location->image].kind == DB_IMAGE_CUT)
			buf_printf(out, "%16x " TRUNCATED " ([unknown])\n", 0);
		else
			put_location(l, location,
				     has_address(profile, location) ? location->address : 0, out);
	}
	if (has_stacks)
		buf_byte(out, '\n');
}

static void put_location_json(const struct lister *l, const struct location *location,
			      struct json *json)
{
	json_known(json, "image", image_path(l->profile, location->image));
	json_known(json, "symbol", profile_text(l->profile, location->name));
	json_text(json, "address",
		  has_address(l->profile, location) ? show_hex(location->address).text : NULL);
	if (!language_file(l->profile, location))
		return;
	json_text(json, "file", profile_text(l->profile, location->defined_in));
	json_count_if(json, "line", db_language_line(location->address),
		      db_language_line(location->address));
}

static void put_list(struct json *json, const char *name, char *items, const char *separator)
{
	json_open(json, name, '[');
	for (char *item; (item = strsep(&items, separator));) {
		if (*item)
			json_text(json, NULL, item);
	}
	json_close(json, ']');
}

static void put_details(const struct lister *l, const struct timed_sample *sample,
			struct buf *packets, struct json *json)
{
	const struct profile *profile = l->profile;
	const struct db_detail *detail = sample->detail;
	uint32_t labels = profile->tables.contexts.at[sample->context].labels;

	if (detail->data && !(detail->flags & DB_DETAIL_HIDDEN))
		json_text(json, "data_address", show_hex(detail->data).text);
	if (detail->source)
		json_text(json, "data_source", show_hex(detail->source).text);
	if (detail->latency)
		json_count(json, "latency", detail->latency);
	if (labels) {
		scoped(free_pointer) char *list = estrdup(profile_text(profile, labels));

		put_list(json, "labels", list, ",");
	}
	if (packets->len)
		put_list(json, "packets", buf_text(packets), "\n");
	if (!(profile->query->needs.keys & BY_STACK))
		return;
	json_open(json, "callers", '[');
	for (uint32_t call = call_shown(profile, sample->caller, sample->location); call;
	     call = call_further_out(profile, call)) {
		json_open(json, NULL, '{');
		put_location_json(l, &profile->locations.at[profile->calls.at[call - 1].location],
				  json);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_json(const struct lister *l, const struct timed_sample *sample, struct buf *packets,
		     struct buf *out)
{
	const struct db_context *context = &l->profile->tables.contexts.at[sample->context];
	const struct location *location = &l->profile->locations.at[sample->location];
	scoped(free_pointer) char *event = event_of(l, context, false);
	int64_t wall = sample_wall_time(sample->slice, sample->stored);
	struct json json = { .out = out, .is_one_line = true };
	const struct db_sample *stored = sample->stored;
	uint32_t pid =
		context->pid || stored->tid != 1 ? context->pid : 1; /* the idle task has pid 0 */
	struct shown seconds = { "null" };

	if (!(sample->flags & DB_GUESSED_TIMES) && wall >= 0)
		seconds = show_format("%" PRId64 ".%09" PRId64, wall / SECOND, wall % SECOND);
	json_open(&json, NULL, '{');
	json_count(&json, "time_ns", (uint64_t)sample->stored->time);
	json_raw(&json, "wall_time", seconds.text);
	json_text(&json, "event", event);
	json_count(&json, "weight", sample->stored->weight);
	json_count_if(&json, "cpu", stored->cpu, stored->cpu - 1);
	json_count_if(&json, "pid", pid, pid - 1);
	json_count_if(&json, "tid", stored->tid, stored->tid - 1);
	json_known(&json, "comm", profile_text(l->profile, context->comm));
	json_text(&json, "ip", show_hex(ip_of(sample, location)).text);
	put_location_json(l, location, &json);
	put_details(l, sample, packets, &json);
	json_close(&json, '}');
}

/* Outputs the waiting samples that are older than `before`, and any beyond MAX_WAITING. */
static void release(struct lister *l, int64_t before)
{
	size_t size = 0;

	for (; l->first < l->waiting.len &&
	       (l->waiting.at[l->first].time < before || l->waiting.len - l->first > MAX_WAITING);
	     l->first++)
		size += l->waiting.at[l->first].size;
	if (!size)
		return;
	buf_put(l->listing->out, l->text.data + l->written, size);
	l->written += size;
	if (l->written >= l->text.len / 2) {
		memmove(l->text.data, l->text.data + l->written, l->text.len -= l->written);
		memmove(l->waiting.at, l->waiting.at + l->first,
			(l->waiting.len -= l->first) * sizeof(*l->waiting.at));
		l->first = l->written = 0;
	}
	if (l->listing->out->len >= SPILL_SIZE && !l->err)
		l->err = l->listing->spill(l->listing->out);
}

static void enqueue(struct lister *l, int64_t time)
{
	size_t position = l->waiting.len;
	size_t later = 0;

	while (position > l->first && l->waiting.at[position - 1].time > time)
		later += l->waiting.at[--position].size;
	uint8_t *at = buf_room(&l->text, l->entry.len) - later;

	memmove(at + l->entry.len, at, later);
	memcpy(at, l->entry.data, l->entry.len);
	l->text.len += l->entry.len;
	vec_add(&l->waiting, { 0 });
	memmove(l->waiting.at + position + 1, l->waiting.at + position,
		(l->waiting.len - 1 - position) * sizeof(*l->waiting.at));
	l->waiting.at[position] = (struct waiting){ time, l->entry.len };
}

static void on_sample(void *context, const struct timed_sample *sample)
{
	struct lister *l = context;
	scoped(buf_release) struct buf packets = { 0 };
	int64_t time = sample->stored->time;

	if (l->err)
		return;
	/* Another run or boot has a clock of its own. */
	if (sample->slice->first != l->slice && sample->slice->monotonic < l->slice_end)
		release(l, INT64_MAX);
	l->slice = sample->slice->first;
	l->slice_end =
		(int64_t)((uint64_t)sample->slice->monotonic + (uint64_t)sample->slice->covered);
	l->entry.len = 0;
	if (l->listing->describe_packets && (sample->detail->flags & DB_DETAIL_PACKETS)) {
		l->listing->describe_packets(sample->bytes, time, &packets);
		l->listing->with_packets++;
	}
	if (l->listing->is_json)
		put_json(l, sample, &packets, &l->entry);
	else
		put_text(l, sample, &l->entry);
	for (char *rest = l->listing->is_json ? NULL : buf_text(&packets), *line;
	     (line = strsep(&rest, "\n")) && *line;)
		buf_printf(&l->entry, "  . %s\n", line);
	enqueue(l, time);
	release(l, MAX(time, 0) - LATENESS);
}

struct error *samples_list(const struct profile *profile, struct timeline_scan *timeline,
			   struct sample_listing *listing)
{
	struct lister l = { .profile = profile, .listing = listing };

	timeline_visit(timeline, on_sample, &l);
	release(&l, INT64_MAX);
	buf_release(&l.entry);
	buf_release(&l.text);
	vec_release(&l.waiting);
	return l.err;
}
