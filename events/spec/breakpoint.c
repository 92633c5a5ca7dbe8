#include "events/spec/breakpoint.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>
#include <stdio.h>

#include "libbase/text/text.h"

#define FORM "write mem:ADDRESS[/LENGTH]:w, or mem:SYMBOL:w; the access is w, rw or x"
#define USUAL_LENGTH 4
#define LONGEST 8

#ifdef __aarch64__
#define CODE_LENGTH 4
#define CAN_WATCH_READS true
#else
#define CODE_LENGTH sizeof(long)
#define CAN_WATCH_READS false
#endif

/* Cuts the access off the end, if there is one. A C++ name has colons too, but in pairs. */
static struct error *take_access(char *text, uint32_t *access)
{
	char *colon = strrchr(text, ':');

	*access = HW_BREAKPOINT_RW;
	if (!colon || (colon > text && colon[-1] == ':'))
		return NULL;
	*colon++ = 0;
	text_lower(colon);
	if (!*colon || colon[strspn(colon, "rwx")])
		return error_remedy(error_usage("'%s' is not an access", colon), FORM);
	*access = (strchr(colon, 'r') ? HW_BREAKPOINT_R : 0U) |
		  (strchr(colon, 'w') ? HW_BREAKPOINT_W : 0U) |
		  (strchr(colon, 'x') ? HW_BREAKPOINT_X : 0U);
	if ((*access & HW_BREAKPOINT_X) && *access != HW_BREAKPOINT_X)
		return error_remedy(error_usage("one breakpoint cannot watch both code and data"),
				    "give two events");
	if (*access == HW_BREAKPOINT_R && !CAN_WATCH_READS)
		return error_remedy(error_failed("this processor cannot watch reads alone"),
				    "use :rw, beside :w to tell them apart");
	return NULL;
}

/* Checks the length. If none was given, chooses the longest up to `size` that the address's
 * alignment allows. */
static struct error *settle_length(struct event *event, uint64_t size)
{
	uint64_t address = event->encodings->config[1];
	uint64_t *length = &event->encodings->config[2];

	if (event->access == HW_BREAKPOINT_X) {
		*length = CODE_LENGTH;
		return NULL;
	}
	if (*length && address % *length)
		return error_remedy(error_usage("0x%" PRIx64
						" is not a multiple of its length, %" PRIu64,
						address, *length),
				    "leave the length out, or give a shorter one");
	if (!*length) {
		for (*length = LONGEST; *length > size || address % *length;)
			*length /= 2;
	}
	return NULL;
}

static struct error *parse_location(char *text, struct event *out)
{
	char *plus = strrchr(text, '+');
	uint64_t *address = &out->encodings->config[1];

	if (isdigit((unsigned char)*text)) {
		text_lower(text);
		return parse_number(text, address);
	}
	if (plus && isdigit((unsigned char)plus[1])) {
		TRY(parse_number(plus + 1, address));
		text_lower(plus);
	} else {
		plus = text + strlen(text);
	}
	snprintf(out->symbol, sizeof(out->symbol), "%.*s", (int)(plus - text), text);
	return *out->symbol ? NULL : error_usage("the address is missing");
}

struct error *breakpoint_parse(const char *text, struct event *out)
{
	static const char *const accesses[] = { "", "r", "w", "rw", "x" };
	scoped(free_pointer) char *location = estrdup(text);
	uint64_t *length = &out->encodings->config[2];

	out->kind = EVENT_BREAKPOINT;
	out->encodings->type = PERF_TYPE_BREAKPOINT;
	out->encoding_count = 1;
	TRY(take_access(location, &out->access));
	char *slash = strrchr(location, '/');

	if (slash) {
		*slash++ = 0;
		if (failed(parse_integer(slash, 1, LONGEST, length)) || (*length & (*length - 1)))
			return error_remedy(error_usage("'%s' is not a breakpoint's length", slash),
					    "give 1, 2, 4 or 8 bytes");
	}
	struct error *err = parse_location(location, out);

	if (err)
		return error_remedy(err, FORM);
	snprintf(out->name, sizeof(out->name), "mem:%s%s%s:%s", location, slash ? "/" : "",
		 slash ? slash : "", accesses[out->access]);
	return *out->symbol ? NULL : settle_length(out, USUAL_LENGTH);
}

struct error *breakpoint_locate(struct event *event, uint64_t address, uint64_t size,
				struct texts *notes)
{
	uint64_t *config = event->encodings->config;
	bool is_meant_whole = !config[1] && !config[2] && event->access != HW_BREAKPOINT_X;
	uint64_t left = config[1] < size ? size - config[1] : USUAL_LENGTH;

	config[1] += address;
	TRY(settle_length(event, left));
	if (is_meant_whole && config[2] < size)
		texts_add(notes,
			  "%s has %s bytes, and only its first %" PRIu64
			  " are watched; name others as mem:%s+OFFSET/LENGTH:w",
			  event->symbol, show_count(size).text, config[2], event->symbol);
	*event->symbol = 0;
	event->is_located = event_watches_process(event);
	return NULL;
}
