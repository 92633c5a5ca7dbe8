/* Fuzz targets for text that users type, the daemon's control messages and the server's requests.
 */
#include <sys/socket.h>

#include "daemon/config/file.h"
#include "daemon/service/control.h"
#include "events/spec/parse.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/serve/request.h"
#include "pp/serve/zoom.h"
#include "pp/time/format.h"
#include "pp/time/parse.h"
#include "tests/fuzz/fuzz.h"

#define NOW (INT64_C(1798168200) * SECOND)

/* The input is used first as a request, and then as a reply. */
void fuzz_control(struct cursor input)
{
	scoped(buf_release) struct buf packet = { 0 };
	scoped(buf_release) struct buf pairs = { 0 };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) != 0)
		abort();
	send(ends[0], input.data, input.len, 0);
	if (control_receive(ends[1], &packet)) {
		struct cursor request = cursor_of(&packet);

		fuzz_touch(cursor_string(&request));
		fuzz_touch(cursor_string(&request));
	}
	send(ends[1], input.data, input.len, 0);
	if (!failed(control_call(ends[0], "status", NULL, &pairs)))
		fuzz_touch(control_value(&pairs, "pid"));
	close(ends[0]);
	close(ends[1]);
}

void fuzz_config(struct cursor input)
{
	scoped(config_release) struct config config = { 0 };

	error_free(config_load(&(struct settings){ .config = fuzz_file(input, NULL) }, false,
			       &config));
}

void fuzz_times(struct cursor input)
{
	scoped(free_pointer) char *text = fuzz_text(input);
	scoped(buf_release) struct buf shown = { 0 };
	int64_t time;
	uint64_t size;

	if (!failed(time_parse(text, NOW, INT64_MIN, &time))) {
		put_time(&shown, step_start(time, DAY));
		error_free(time_parse(text, NOW, time, &time));
	}
	if (!failed(parse_duration(text, &time)))
		fuzz_touch(show_duration(time).text);
	error_free(parse_size(text, &size));
}

void fuzz_events(struct cursor input)
{
	scoped(free_pointer) char *text = fuzz_text(input);
	struct event_list events = { 0 };

	error_free(events_parse_here(text, &events));
	vec_release(&events);
	free(event_stored_name(text));
}

/* The input is used as each header, as NAME=VALUE, and as a zoom. */
void fuzz_request(struct cursor input)
{
	scoped(free_pointer) char *text = fuzz_text(input);
	scoped(texts_release) struct texts words = { 0 };
	scoped(selection_release) struct selection selection = SELECTION_DEFAULT;
	scoped(zoom_release) struct zoom zoom = zoom_for(&(struct profile){ 0 }, text, false);
	size_t name = strcspn(text, "=");
	size_t value = MIN(name + 1, input.len);

	request_host_is_ours(text, &words);
	request_token_matches(request_bearer(text), "0123");
	zoom_narrow(text, false, &selection);
	if (failed(request_add_word(
		    "app= total", cursor_over(text, name),
		    cursor_over(input.len ? input.data + value : NULL, input.len - value), &words)))
		return;
	vec_each(word, &words) {
		if (!text_after(*word, "--app=") && !streq(*word, "--total"))
			abort();
	}
}
