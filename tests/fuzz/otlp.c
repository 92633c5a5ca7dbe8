/* A fuzz target for OTLP: a receiver's address and answers, the variables, and a stored position.
 */
#include "libbase/clock.h"
#include "libdb/format/block.h"
#include "pp/otlp/position.h"
#include "pp/otlp/reply.h"
#include "pp/otlp/settings.h"
#include "tests/fuzz/fuzz.h"

/* The input is a le16 status, the content type and Retry-After as strings, and the body. */
static void read_answer(struct cursor input)
{
	struct http_reply reply = { .status = (long)cursor_fixed(&input, 2, false) };

	reply.content_type = show_format("%s", cursor_string(&input));
	reply.retry_after = show_format("%s", cursor_string(&input));
	buf_put(&reply.body, input.data + input.at, cursor_left(&input));
	scoped(otlp_answer_release) struct otlp_answer answer =
		otlp_answer_read(&reply, 1800000000 * SECOND);

	if (answer.wait < 0 || answer.wait > HOUR)
		abort();
	error_free(otlp_answer_error(&answer, reply.status));
	buf_release(&reply.body);
}

/* The input is the address and the variables' values, as strings. Nothing is sent. */
static void read_settings(struct cursor input)
{
	static const char *const names[] = {
		"OTEL_EXPORTER_OTLP_HEADERS",	  "OTEL_EXPORTER_OTLP_TIMEOUT",
		"OTEL_EXPORTER_OTLP_COMPRESSION", "OTEL_EXPORTER_OTLP_INSECURE",
		"OTEL_RESOURCE_ATTRIBUTES",	  "OTEL_SERVICE_NAME"
	};
	scoped(otlp_settings_release) struct otlp_settings settings = { 0 };
	scoped(otlp_pairs_release) struct otlp_pairs attributes = { 0 };
	const char *url = cursor_string(&input);

	for (size_t i = 0; i < ARRAY_LEN(names); i++)
		setenv(names[i], cursor_string(&input), true);
	error_free(otlp_settings_read(url, &settings));
	vec_each(header, &settings.headers) {
		if (strpbrk(*header, "\r\n"))
			abort();
	}
	error_free(otlp_attributes_read(&attributes));
	otlp_each_pair(pair, &attributes) fuzz_touch(pair[1]);
}

/* The input is the file's payload, without a block header. */
static void read_position(struct cursor input)
{
	scoped(buf_release) struct buf file = { 0 };
	size_t start = block_begin(&file);
	struct otlp_position position;

	buf_put(&file, input.data + input.at, cursor_left(&input));
	block_end(&file, start);
	error_free(otlp_position_decode(cursor_of(&file), &position));
}

/* The first byte chooses the parser. */
void fuzz_otlp(struct cursor input)
{
	static fuzz_target *const parsers[] = { read_answer, read_settings, read_position };
	fuzz_target *parser = parsers[cursor_byte(&input) % ARRAY_LEN(parsers)];

	parser(input);
}
