/* Sends HTTP POST requests with libcurl, one at a time. */
#pragma once

#include "libbase/buf.h"
#include "pp/fleet/server/address.h"

/* A table that is sent along with a query, in RowBinary format. */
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
	bool is_local; /* bypass any proxy */
	const struct fleet_login *login;
	bool is_gzipped;
	const struct buf *body; /* set at most one of `body` and `attachments` */
	const struct attachments *attachments;
	long timeout; /* seconds without any transfer */
};

struct http_reply {
	long status;
	struct buf body;
};

/* Fails with ERROR_BUSY if it could not connect. A request is never sent twice. */
MUST_USE struct error *http_post(const struct http_request *request, struct http_reply *out);

/* Returns the buffer for the new attachment's rows. The pointer is valid until the next call. */
NOT_NULL struct buf *attachments_add(struct attachments *list, const char *name,
				     const char *columns);
void attachments_release(struct attachments *list);
