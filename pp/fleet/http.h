/* One POST at a time, over libcurl. */
#pragma once

#include "libbase/buf.h"
#include "pp/fleet/address.h"

/* A table that travels with a query, in RowBinary. */
struct attachment {
	const char *name, *columns;
	struct buf rows;
};

struct attachments {
	struct attachment *at;
	size_t len, cap;
};

struct http_request {
	const char *url;
	bool is_local; /* so no proxy may get it */
	const struct fleet_login *login;
	bool is_gzipped;
	const struct buf *body; /* or else: */
	const struct attachments *attachments;
	long timeout; /* seconds of silence */
};

struct http_reply {
	long status;
	struct buf body;
};

/* Fails with ERROR_BUSY if no connection came about. It is never sent twice. */
MUST_USE struct error *http_post(const struct http_request *request, struct http_reply *out);

/* Gives the buffer for its rows, which moves at the next call. */
NOT_NULL struct buf *attachments_add(struct attachments *list, const char *name,
				     const char *columns);
void attachments_release(struct attachments *list);
