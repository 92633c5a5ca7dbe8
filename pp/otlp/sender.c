#include "pp/otlp/sender.h"

#include <errno.h>
#include <signal.h>

#include "libbase/gzip.h"
#include "pp/otlp/message.h"
#include "pp/otlp/reply.h"
#include "pp/query/run.h"

/* A Collector passes requests on over gRPC, whose receivers take 4 MB by default. */
#define LIMIT (3 << 20)
#define FIRST_ROWS 50000
#define LONGEST_REPLY (4 << 20)
#define FIRST_PAUSE SECOND
/* The waits for one request add up to at most this. A longer one is left to the next push. */
#define PATIENCE MINUTE
#define MOST_TRIES 5 /* unless the receiver says how long to wait */

static const struct texts no_globs;

/* The rows of a batch from `first` up to `end`, as one message. */
struct posting {
	const struct otlp_rows *rows;
	size_t first, end;
	struct buf message, packed;
	struct http_reply reply;
	struct otlp_answer answer;
};

static void posting_release(struct posting *r)
{
	buf_release(&r->message);
	buf_release(&r->packed);
	buf_release(&r->reply.body);
	otlp_answer_release(&r->answer);
}

static uint32_t slice_at(const struct otlp_rows *rows, size_t row)
{
	return row < rows->all.len ? rows->all.at[row].bucket->time_step
				   : (uint32_t)rows->profile->tables.slices.len;
}

/* Returns the next row at which a position can lie. */
static size_t next_cut(const struct otlp_rows *rows, size_t row)
{
	while (row < rows->all.len && slice_at(rows, row) == slice_at(rows, row - 1) &&
	       rows->all.at[row].key == rows->all.at[row - 1].key)
		row++;
	return row;
}

static bool can_split(const struct posting *r)
{
	return next_cut(r->rows, r->first + 1) < r->end;
}

/* Returns the end of a request of about `count` rows. It ends with a slice if it can. */
static size_t choose_end(const struct posting *r, size_t count)
{
	const struct otlp_rows *rows = r->rows;
	size_t end = MIN(r->first + MAX(count, 1), rows->all.len);
	size_t back = end;

	while (back > r->first && slice_at(rows, back - 1) == slice_at(rows, end))
		back--;
	if (back > r->first)
		return back;
	while (end > r->first + 1 && next_cut(rows, end) != end)
		end--;
	return next_cut(rows, end);
}

static void fill(struct otlp_sender *s, struct posting *r)
{
	do {
		r->end = choose_end(r, s->rows_at_once);
		r->message.len = 0;
		otlp_message_write(r->rows, r->first, r->end, &r->message);
		s->rows_at_once = (size_t)(0.9 * (double)(r->end - r->first) * (double)s->size /
					   (double)r->message.len);
	} while (r->message.len > s->size && can_split(r));
	if (s->settings.is_gzipped)
		gzip_put(&r->packed, &r->message, false);
}

/* Moves the position over everything before this row. */
static struct error *advance(struct otlp_sender *s, const struct otlp_rows *rows, size_t row)
{
	const struct db_slice *slices = rows->profile->tables.slices.at;
	struct otlp_position *position = &s->position;
	uint32_t open = slice_at(rows, row);

	for (uint32_t i = 0; i < open; i++) {
		position->last = MAX(position->last, slices[i].last);
		position->end = MAX(position->end, slices[i].end);
	}
	memset(&position->part, 0, sizeof(position->part));
	if (row && slice_at(rows, row - 1) == open) {
		position->part.first = slices[open].first;
		position->part.last = slices[open].last;
		position->part.start = slices[open].start;
		position->part.key = rows->all.at[row].key;
	}
	return s->is_in_doubt ? NULL : otlp_position_store(&s->file, position);
}

static struct error *post(struct otlp_sender *s, struct posting *r)
{
	const struct otlp_settings *settings = &s->settings;
	struct http_request request = {
		.url = settings->url,
		.is_local = settings->is_local,
		.login = &(struct fleet_login){ 0 },
		.is_gzipped = settings->is_gzipped,
		.body = settings->is_gzipped ? &r->packed : &r->message,
		.content_type = "application/x-protobuf",
		.headers = &settings->headers,
		.tls = { settings->authority, settings->certificate, settings->key,
			 .trust_remedy =
				 "use the name that is in its certificate; OTEL_EXPORTER_OTLP_CERTIFICATE may name your own authority's",
			 .remedy =
				 "otlps:// needs a receiver with TLS, which may ask for OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _CLIENT_KEY" },
		.deadline = settings->timeout,
		.longest_reply = LONGEST_REPLY,
	};

	otlp_answer_release(&r->answer);
	r->reply.body.len = 0;
	struct error *err = http_post(&request, &r->reply);

	/* TLS 1.3 refuses a client only after the handshake, so that can look like any break. */
	if (err && !err->remedy && text_after(settings->url, "https:"))
		return error_remedy(err, "%s; if it has this request, the next push repeats it",
				    request.tls.remedy);
	if (err && !err->remedy)
		return error_remedy(
			err,
			"check that this is a port for OTLP over HTTP, such as 4318, and not one for gRPC; if so, it may have this request, which the next push repeats");
	if (!err)
		r->answer = otlp_answer_read(&r->reply, clock_wall());
	return err;
}

static uint64_t samples_in(const struct posting *r)
{
	uint64_t samples = 0;

	for (size_t i = r->first; i < r->end; i++)
		samples += r->rows->all.at[i].bucket->count.samples;
	return samples;
}

/* Acts on any answer but OTLP_BUSY. If the request is to be sent in pieces, it leaves it empty. */
static struct error *settle(struct otlp_sender *s, struct posting *r)
{
	const struct otlp_answer *answer = &r->answer;

	if (answer->verdict == OTLP_TOO_LARGE && can_split(r)) {
		s->size = MIN(s->size, r->message.len / 2);
		r->end = r->first;
		return NULL;
	}
	if (answer->verdict == OTLP_FAILED ||
	    (answer->verdict == OTLP_TOO_LARGE && r->message.len <= OTLP_SMALLEST_LIMIT)) {
		s->size = answer->verdict == OTLP_FAILED ? s->size : s->limit;
		return otlp_answer_error(answer, r->reply.status);
	}
	s->is_in_doubt = answer->verdict != OTLP_ACCEPTED;
	*(s->is_in_doubt ? &s->refused : &s->accepted) += samples_in(r);
	s->rejected += answer->rejected;
	if (!s->is_in_doubt && s->doubted)
		texts_add(s->notes, "%s sample%s that the receiver refused will not be sent again",
			  show_count(s->doubted).text, plural(s->doubted));
	s->doubted = s->is_in_doubt ? s->doubted + samples_in(r) : 0;
	if (s->is_in_doubt)
		texts_add_once(s->notes, "the receiver refused samples, with HTTP status %ld: %s",
			       r->reply.status, answer->message);
	else if (answer->rejected)
		texts_add_once(
			s->notes,
			"the receiver rejected %s profile%s of a request, which it does not want again: %s",
			show_count(answer->rejected).text, plural(answer->rejected),
			answer->message);
	else if (*answer->message)
		texts_add_once(s->notes, "the receiver says: %s", answer->message);
	return advance(s, r->rows, r->end);
}

/* A signal to end waits until the answer is stored, so that an orderly stop repeats nothing. */
static struct error *try_request(struct otlp_sender *s, struct posting *r)
{
	sigset_t ending;
	sigset_t before;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigaddset(&ending, SIGHUP);
	sigprocmask(SIG_BLOCK, &ending, &before);
	struct error *err = post(s, r);

	if (!err && r->answer.verdict != OTLP_BUSY)
		err = settle(s, r);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return err;
}

static struct error *asked_to_wait(const struct otlp_sender *s)
{
	return error_remedy(error_failed("it is busy, and wants no request for %s",
					 show_duration(s->resume_at - clock_monotonic()).text),
			    "the samples are kept, and a later push sends them");
}

static struct error *send_request(struct otlp_sender *s, struct posting *r)
{
	int64_t deadline = clock_monotonic() + PATIENCE;

	for (unsigned tries = 0;;) {
		struct timespec until = ns_timespec(s->resume_at);

		if (s->resume_at > deadline)
			return asked_to_wait(s);
		while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
			;
		TRY(try_request(s, r));
		if (r->answer.verdict != OTLP_BUSY)
			return NULL;
		/* The chance part keeps many hosts from coming back at the same moment. */
		int64_t now = clock_monotonic();
		uint64_t half = (uint64_t)FIRST_PAUSE / 2 << tries;

		if (!r->answer.wait && ++tries == MOST_TRIES)
			return otlp_answer_error(&r->answer, r->reply.status);
		s->resume_at =
			now +
			(r->answer.wait ?: (int64_t)(half + hash_bytes(&now, sizeof(now)) % half));
	}
}

/* Returns the first row that was not sent before. */
static size_t find_first(struct otlp_sender *s, const struct otlp_rows *rows)
{
	const struct otlp_position *position = &s->position;
	const struct db_slice *slice = &rows->profile->tables.slices.at[0];
	bool is_part = slice->first == position->part.first && slice->last == position->part.last &&
		       slice->start == position->part.start;
	size_t first = 0;

	if (slice->first <= position->last && slice->start < position->end)
		texts_add_once(
			s->notes,
			"slices that were sent have since been rolled up with some that were not, so the receiver gets their samples twice; raise the daemon's --keep-detail above the longest outage");
	while (is_part && slice_at(rows, first) == 0 &&
	       rows->all.at[first].key < position->part.key)
		first++;
	return first;
}

static struct error *send_slices(struct outlet *outlet, const struct profile *profile)
{
	struct otlp_sender *s = (struct otlp_sender *)outlet;
	scoped(otlp_rows_release) struct otlp_rows rows = { profile, &no_globs,
							    .attributes = &s->attributes };

	if (!profile->tables.slices.len)
		return NULL;
	otlp_rows_list(&rows);
	size_t next = find_first(s, &rows);

	if (next == rows.all.len)
		return advance(s, &rows, next);
	while (next < rows.all.len) {
		scoped(posting_release) struct posting request = { &rows, .first = next };

		fill(s, &request);
		TRY(error_wrap(send_request(s, &request), "the receiver at %s", s->settings.name));
		next = request.end;
	}
	return NULL;
}

static struct error *list_events(const struct otlp_sender *s, struct texts events,
				 struct query *query, struct profile *out)
{
	scoped(texts_release) struct texts notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &notes };

	*query = s->queue->query;
	query->needs = (struct needs){ .totals_only = true };
	query->is_lenient = true;
	query->selection.range = DB_EVERYTHING;
	query->selection.events = events;
	return query_run(query, &symbolizer, out);
}

/* With a wrong name, the position would pass over every slice although nothing was sent. */
static struct error *check_events(struct otlp_sender *s)
{
	if (s->has_checked_events)
		return NULL;
	vec_each(name, &s->queue->query.selection.events) {
		scoped(profile_release) struct profile named = { 0 };
		scoped(profile_release) struct profile all = { 0 };
		scoped(buf_release) struct buf held = { 0 };
		struct query query;

		TRY(list_events(s, (struct texts){ name, 1, 1 }, &query, &named));
		if (named.events.len)
			continue;
		if (!named.coverage.slices)
			return error_failed("%s has no slices yet", query.selection.database);
		TRY(list_events(s, no_globs, &query, &all));
		vec_each(event, &all.events)
			buf_printf(&held, "%s%s", held.len ? ", " : "",
				   profile_text(&all, event->name));
		return error_remedy(
			error_usage("%s has no event %s", query.selection.database, *name),
			"it has samples of %s", buf_text(&held));
	}
	s->has_checked_events = true;
	return NULL;
}

static struct error *locate(struct outlet *outlet, const uint8_t database[DB_ID_SIZE],
			    struct fleet_position *out)
{
	struct otlp_sender *s = (struct otlp_sender *)outlet;

	TRY(check_events(s));
	if (!s->file.path || s->is_in_doubt || memcmp(s->database, database, DB_ID_SIZE) != 0) {
		s->is_in_doubt = false;
		s->doubted = 0;
		otlp_position_close(&s->file);
		TRY(otlp_position_open(&s->file, s->directory, database, s->settings.name,
				       &s->position));
		memcpy(s->database, database, DB_ID_SIZE);
	}
	out->last = s->position.last;
	out->end = s->position.end;
	return NULL;
}

struct error *otlp_sender_init(struct otlp_sender *sender, const char *url, const char *host,
			       struct queue *queue)
{
	sender->outlet = (struct outlet){ { .keys = OTLP_KEYS | BY_LABELS | BY_SLICE,
					    .inlining = INLINING_LISTED,
					    .focus = &no_globs,
					    .merges_namesakes = true },
					  locate,
					  send_slices };
	sender->size = sender->limit = sender->limit ?: LIMIT;
	sender->rows_at_once = FIRST_ROWS;
	sender->notes = &queue->notes;
	sender->queue = queue;
	queue->outlet = &sender->outlet;
	TRY(otlp_settings_read(url, &sender->settings));
	TRY(otlp_attributes_read(&sender->attributes));
	otlp_pairs_set(&sender->attributes, "host.name", host ?: "");
	return NULL;
}

void otlp_sender_release(struct otlp_sender *sender)
{
	otlp_settings_release(&sender->settings);
	otlp_pairs_release(&sender->attributes);
	otlp_position_close(&sender->file);
}
