/* Sends HTTP POST requests with libcurl, one at a time. */
#pragma once

#include "libbase/text/text.h"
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

/* All members may be NULL. */
struct http_tls {
	const char *authority, *certificate, *key; /* PEM files */
	/* For a certificate that is not trusted, and for any other failure of TLS. */
	const char *trust_remedy, *remedy;
};

struct http_request {
	const char *url;
	bool is_local; /* bypass any proxy */
	const struct fleet_login *login;
	bool is_gzipped;
	const struct buf *body; /* set at most one of `body` and `attachments` */
	const struct attachments *attachments;
	const char *content_type;    /* of `body`; NULL for plain bytes */
	const struct texts *headers; /* further ones, as "Name: value"; may be NULL */
	struct http_tls tls;
	long timeout;	      /* seconds without any transfer, or 0 */
	int64_t deadline;     /* nanoseconds for the whole request, or 0 */
	size_t longest_reply; /* 0 for the most that a fleet may answer */
};

struct http_reply {
	long status;
	struct shown content_type, retry_after; /* empty if the reply lacks that header */
	struct buf body;
};

/* Fails with ERROR_BUSY if it could not connect. A request is never sent twice. */
MUST_USE struct error *http_post(const struct http_request *request, struct http_reply *out);

/* Returns the buffer for the new attachment's rows. The pointer is valid until the next call. */
NOT_NULL struct buf *attachments_add(struct attachments *list, const char *name,
				     const char *columns);
void attachments_release(struct attachments *list);
