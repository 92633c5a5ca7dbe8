/* Reads an OTLP receiver's answer, and says what the protocol asks of the sender. */
#pragma once

#include "pp/fleet/server/http.h"

enum otlp_verdict {
	OTLP_ACCEPTED,	/* perhaps only in part; it is not to be sent again */
	OTLP_TOO_LARGE, /* it is to be sent in smaller pieces */
	OTLP_BUSY,	/* it is to be sent again after a wait */
	OTLP_BAD_DATA,	/* it would never be accepted */
	OTLP_FAILED,	/* the address, the login or the receiver is at fault */
};

struct otlp_answer {
	enum otlp_verdict verdict;
	uint64_t rejected; /* profiles of an accepted request */
	int64_t wait;	   /* as Retry-After asks; 0 if it does not */
	char *message;	   /* the receiver's words, on one line */
};

/* `now` is the wall time. */
struct otlp_answer otlp_answer_read(const struct http_reply *reply, int64_t now);
void otlp_answer_release(struct otlp_answer *answer);
/* Describes an answer that did not accept a request. */
NOT_NULL struct error *otlp_answer_error(const struct otlp_answer *answer, long status);
