/* Writes pprof's profile.proto, gzipped. */
#include "libbase/gzip.h"
#include "libbase/text/escape.h"
#include "pp/export/export.h"
#include "pp/export/protobuf.h"
#include "pp/format/header.h"
#include "pp/profile/inlining.h"

/* The field numbers of the Profile message. The fields of other messages are numbered by their
 * order in PROTO_MESSAGE(). */
enum {
	SAMPLE_TYPE = 1,
	SAMPLE,
	MAPPING,
	LOCATION,
	FUNCTION,
	STRING,
	TIME = 9,
	DURATION,
	PERIOD_TYPE,
	PERIOD,
	COMMENT,
};

struct function {
	uint32_t name, raw_name, file;
	uint32_t first_line; /* go build -pgo finds calls by their distance from it */
};

struct writer {
	const struct profile *profile;
	struct selection hidden; /* the symbols of --hide, borrowed from the stack_choice */
	struct buf out;
	SET(struct function) functions;
	/* A separate pool, because the profile's strings would reveal names that were not
	 * selected. */
	struct strpool strings;
};

static uint32_t text(struct writer *w, const char *string)
{
	return strpool_add(&w->strings, string);
}

static uint32_t copy(struct writer *w, uint64_t number)
{
	return text(w, profile_text(w->profile, (uint32_t)number));
}

static void put_labels(struct writer *w, const struct key_list *labels, const struct bucket *bucket,
		       struct buf *sample)
{
	for (const struct key *const *key = labels->at + 1; key < labels->at + labels->len; key++) {
		uint64_t value = (*key)->get(w->profile, bucket);
		uint32_t name = text(w, (*key)->name);

		/* Give the label a unit, or pprof takes a zero for a missing number. */
		if (value && (*key)->type == KEY_NUMBER)
			PROTO_MESSAGE(sample, 3, name, 0, value - 1, name);
		else if (value)
			PROTO_MESSAGE(sample, 3, name, copy(w, value));
	}
}

static void put_samples(struct writer *w, const struct stacks *stacks)
{
	scoped(buf_release) struct buf sample = { 0 };
	scoped(buf_release) struct buf packed = { 0 };
	struct key_list labels = { 0 };

	error_free(keys_parse("app,comm,cgroup,unit,container,pod,namespace,title,host,pid,tid,cpu",
			      &labels));
	vec_each(stack, &stacks->list) {
		for (uint32_t i = stack->depth; i--;)
			buf_varint(&packed,
				   stacks->nodes.at[stack_frames(stacks, stack)[i]].location + 1);
		proto_inner(&sample, 1, &packed);
		buf_varint(&packed, stack->count.samples);
		buf_varint(&packed, stack->count.weight);
		proto_inner(&sample, 2, &packed);
		put_labels(w, &labels, stack->bucket, &sample);
		proto_inner(&w->out, SAMPLE, &sample);
	}
}

static void put_line(struct writer *w, uint32_t name, uint32_t raw_name, const struct line *line,
		     struct buf *location)
{
	/* pprof shortens a demangled name if the raw name is the same, so omit the raw name
	 * then. */
	struct function function = { name, raw_name == name ? 0 : raw_name,
				     line ? copy(w, line->file) : 0,
				     line ? line->function_line : 0 };

	PROTO_MESSAGE(location, 4, set_intern(&w->functions, &function) + 1,
		      line ? line->number : 0);
}

static void put_location(struct writer *w, uint32_t number)
{
	const struct location *location = &w->profile->locations.at[number];
	const struct line *line = profile_line(w->profile, location->line);
	scoped(free_pointer) char *label = frame_label(w->profile, number);
	scoped(buf_release) struct buf message = { 0 };

	proto_number(&message, 1, number + 1);
	proto_number(&message, 2, location->image + 1);
	proto_number(&message, 3, location->address == DB_NO_ADDRESS ? 0 : location->address);
	for (; line && line->call_site; line = profile_line(w->profile, line->call_site)) {
		if (!w->hidden.symbols.len ||
		    !selects_symbol(&w->hidden, profile_text(w->profile, line->function), ""))
			put_line(w, copy(w, line->function), 0, line, &message);
	}
	put_line(w, text(w, label), copy(w, location->raw_name), line, &message);
	proto_inner(&w->out, LOCATION, &message);
}

struct mapping {
	struct count count;
	uint64_t end;
	uint32_t image;
};

static int hottest_first(const void *left, const void *right)
{
	return count_compare(((const struct mapping *)left)->count,
			     ((const struct mapping *)right)->count);
}

/* Addresses are link-time addresses, so each mapping starts at 0. pprof takes the first mapping for
 * the main program. */
static void put_code(struct writer *w, const struct stacks *stacks)
{
	const struct profile *profile = w->profile;
	size_t images = profile->tables.images.len;
	scoped(free_pointer) struct mapping *mappings = ecalloc(images, sizeof(*mappings));
	scoped(free_pointer) bool *is_written = ecalloc(profile->locations.len, sizeof(bool));

	vec_each(node, &stacks->nodes) {
		const struct location *location = &profile->locations.at[node->location];
		struct mapping *mapping = &mappings[location->image];

		if (!is_written[node->location])
			put_location(w, node->location);
		is_written[node->location] = true;
		mapping->image = location->image;
		mapping->end = MAX(mapping->end, MAX(location->address + 1, 1));
	}
	vec_each(bucket, &profile->buckets) {
		if (location_image(profile, bucket->location)->path ==
		    db_context_executable(bucket_context(profile, bucket)))
			count_add(&mappings[profile->locations.at[bucket->location].image].count,
				  bucket->count);
	}
	qsort(mappings, images, sizeof(*mappings), hottest_first);
	for (const struct mapping *mapping = mappings; mapping < mappings + images; mapping++) {
		const struct db_image *image = &profile->tables.images.at[mapping->image];

		/* The four flags stop pprof from symbolizing again with whatever file now has that
		 * path. */
		if (mapping->end)
			PROTO_MESSAGE(&w->out, MAPPING, mapping->image + 1, 0, mapping->end, 0,
				      copy(w, image->path), copy(w, image->build_id), true, true,
				      true, true);
	}
	for (size_t i = 0; i < w->functions.len; i++)
		PROTO_MESSAGE(&w->out, FUNCTION, i + 1, w->functions.at[i].name,
			      w->functions.at[i].raw_name, w->functions.at[i].file,
			      w->functions.at[i].first_line);
}

static void put_facts(struct writer *w)
{
	const struct profile *profile = w->profile;
	const struct event_total *event = profile->events.at;
	scoped(page_release) struct page header = { 0 };

	PROTO_MESSAGE(&w->out, SAMPLE_TYPE, text(w, "samples"), text(w, "count"));
	header_text(profile, &header);
	for (char *rest = buf_text(&header.text), *line; (line = strsep(&rest, "\n"));)
		proto_number(&w->out, COMMENT, text(w, line));
	if (!profile->events.len)
		return;
	uint32_t unit = text(w, event_is_time(profile, event) ? "nanoseconds" : "count");

	PROTO_MESSAGE(&w->out, SAMPLE_TYPE, copy(w, event->name), unit);
	PROTO_MESSAGE(&w->out, PERIOD_TYPE, copy(w, event->name), unit);
	proto_number(&w->out, PERIOD, event->all.weight / MAX(event->all.samples, 1));
	proto_number(&w->out, TIME, (uint64_t)profile->coverage.start);
	proto_number(&w->out, DURATION, (uint64_t)event->covered);
}

struct error *pprof_write(const struct profile *profile, const struct stack_choice *choice,
			  struct buf *out)
{
	scoped(stacks_release) struct stacks stacks = { 0 };
	scoped(buf_release) struct buf string = { 0 };
	struct writer w = { .profile = profile, .hidden.symbols = choice->hide };

	TRY(stacks_build_of_one_event(profile, "image,image_id,symbol,address", choice, &stacks));
	put_facts(&w);
	put_samples(&w, &stacks);
	put_code(&w, &stacks);
	for (uint32_t i = 0; i < strpool_size(&w.strings); i++) {
		escape_terminal(&string, strpool_get(&w.strings, i));
		proto_inner(&w.out, STRING, &string);
	}
	gzip_put(out, &w.out, false);
	buf_release(&w.out);
	set_release(&w.functions);
	strpool_release(&w.strings);
	return NULL;
}
