#include "pp/otlp/reply.h"

#include <ctype.h>

#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "pp/export/protobuf.h"

#define LONGEST_MESSAGE 600
#define LONGEST_WAIT HOUR

enum {
	RESPONSE_PARTIAL_SUCCESS = 1,
	PARTIAL_REJECTED = 1,
	MESSAGE = 2, /* of both a partial success and a google.rpc.Status */
};

static char *one_line(struct cursor text)
{
	char *line = estrndup((const char *)text.data, MIN(text.len, LONGEST_MESSAGE));

	for (char *at = line; *at; at++)
		*at = iscntrl((unsigned char)*at) ? ' ' : *at;
	for (size_t len = strlen(line); len && line[len - 1] == ' ';)
		line[--len] = 0;
	return line;
}

/* Finds a message's last field of that number. Returns false if the message is malformed. */
static bool find_field(struct cursor message, unsigned number, struct proto_field *out)
{
	*out = (struct proto_field){ .bytes = cursor_over(NULL, 0) };
	while (cursor_left(&message)) {
		struct proto_field field = proto_next(&message);

		if (field.number == number)
			*out = field;
	}
	return !message.overrun;
}

static bool has_type(const struct http_reply *reply, const char *type)
{
	return strcasestr(reply->content_type.text, type);
}

/* Another web server may answer 200 to anything, but not with an empty page or with this message.
 */
static void read_success(const struct http_reply *reply, struct otlp_answer *out)
{
	struct cursor body = cursor_of(&reply->body);
	struct proto_field partial;
	struct proto_field rejected;
	struct proto_field message;

	/* The protocol asks for protobuf here, but some gateways answer in JSON regardless. */
	if (has_type(reply, "json")) {
		bool is_partial = memmem(body.data, body.len, "\"rejected", strlen("\"rejected")) ||
				  memmem(body.data, body.len, "\"error", strlen("\"error"));

		out->message = is_partial ? one_line(body) : estrdup("");
	} else if (!has_type(reply, "html") &&
		   find_field(body, RESPONSE_PARTIAL_SUCCESS, &partial) &&
		   find_field(partial.bytes, PARTIAL_REJECTED, &rejected) &&
		   find_field(partial.bytes, MESSAGE, &message)) {
		out->rejected = rejected.value > INT32_MAX ? 0 : rejected.value;
		out->message = one_line(message.bytes);
	} else {
		out->verdict = OTLP_FAILED;
		out->message = estrdup("the answer is not OTLP's");
	}
}

/* Retry-After is a number of seconds, or a date. */
static int64_t read_wait(const char *text, int64_t now)
{
	struct tm date = { 0 };
	int64_t seconds = 0;

	if (isdigit((unsigned char)*text))
		seconds = strtoll(text, NULL, 10);
	else if (strptime(text, "%a, %d %b %Y %H:%M:%S GMT", &date))
		seconds = timegm(&date) - now / SECOND;
	return MIN(MAX(seconds, 0), LONGEST_WAIT / SECOND) * SECOND;
}

/* The Collector, gRPC and Pyroscope each have their own words for a request that is too large. */
static enum otlp_verdict verdict_of_failure(long status, const char *message)
{
	if (status == 413 || strstr(message, "too large") || strstr(message, "larger than max") ||
	    strstr(message, "size limit") || strstr(message, "samples count limit"))
		return OTLP_TOO_LARGE;
	if (status == 429 || status == 502 || status == 503 || status == 504)
		return OTLP_BUSY;
	return status == 400 || status == 422 ? OTLP_BAD_DATA : OTLP_FAILED;
}

/* A web server answers 400 to a mistake in the connection, which says nothing about the data. */
static bool is_about_connection(const struct http_reply *reply, const char *message)
{
	return has_type(reply, "html") || strstr(message, "HTTPS") ||
	       strcasestr(message, "development-version");
}

struct otlp_answer otlp_answer_read(const struct http_reply *reply, int64_t now)
{
	struct otlp_answer answer = { .verdict = OTLP_ACCEPTED };
	struct cursor body = cursor_of(&reply->body);
	struct proto_field message;

	if (reply->status >= 200 && reply->status < 300) {
		read_success(reply, &answer);
		return answer;
	}
	if (has_type(reply, "protobuf") && find_field(body, MESSAGE, &message))
		body = message.bytes;
	answer.message = one_line(body);
	answer.verdict = verdict_of_failure(reply->status, answer.message);
	if (answer.verdict == OTLP_BAD_DATA && is_about_connection(reply, answer.message))
		answer.verdict = OTLP_FAILED;
	answer.wait = read_wait(reply->retry_after.text, now);
	return answer;
}

void otlp_answer_release(struct otlp_answer *answer)
{
	free(TAKE(answer->message));
}

static const char *remedy_for(enum otlp_verdict verdict, long status)
{
	if (verdict == OTLP_TOO_LARGE)
		return "raise the receiver's limit on the size of a request";
	if (verdict == OTLP_BUSY || status >= 500)
		return "the samples are kept, and the next push sends them";
	if (status == 401 || status == 403)
		return "set the login in OTEL_EXPORTER_OTLP_HEADERS, such as Authorization=Bearer%20TOKEN";
	if (status == 404)
		return "check the path; a Collector needs a 'profiles' pipeline, and --feature-gates=service.profilesSupport";
	return "check that this is a port for OTLP over HTTP, and whether it needs otlp:// or otlps://";
}

struct error *otlp_answer_error(const struct otlp_answer *answer, long status)
{
	return error_remedy(error_failed("HTTP status %ld%s%s", status,
					 *answer->message ? ": " : "", answer->message),
			    "%s", remedy_for(answer->verdict, status));
}
