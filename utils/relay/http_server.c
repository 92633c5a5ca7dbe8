#include "utils/relay/http_server.h"

#include <signal.h>

#include "libbase/text/text.h"
#include "libcli/say.h"

#define LARGEST_BODY ((size_t)128 << 20)
#define LARGEST_BACKLOG ((size_t)512 << 20) /* for all bodies being received at once */

struct server {
	const struct http_service *service;
	size_t backlog;
};

struct request {
	char *user;
	struct buf body;
	size_t size; /* bytes of body received, including any that were discarded */
};

static http_result respond(struct MHD_Connection *connection, unsigned status,
			   const struct buf *body)
{
	struct MHD_Response *response =
		mhd.create_response_from_buffer(body->len, body->data, MHD_RESPMEM_MUST_COPY);
	http_result result = mhd.queue_response(connection, status, response);

	mhd.destroy_response(response);
	return result;
}

static http_result refuse(struct MHD_Connection *connection, unsigned status, struct error *err)
{
	scoped(buf_release) struct buf body = { 0 };

	buf_printf(&body, "%s\n%s", err->text, err->remedy ?: "");
	error_free(err);
	return respond(connection, status, &body);
}

static http_result admit(const struct http_service *service, struct MHD_Connection *connection,
			 void **state)
{
	char *password = NULL;
	char *user = mhd.basic_auth_get_username_password(connection, &password);

	if (user && password && service->admits(service->context, user, password)) {
		struct request *request = *state = ecalloc(1, sizeof(*request));

		request->user = estrdup(user);
	}
	mhd.free(user);
	mhd.free(password);
	return *state ? MHD_YES
		      : refuse(connection, MHD_HTTP_FORBIDDEN,
			       error_remedy(
				       error_failed("this name and password are not in its list"),
				       "log in as a host in the relay's --hosts, through CLICKHOUSE_USER and CLICKHOUSE_PASSWORD or --credentials"));
}

static http_result finish(const struct http_service *service, struct MHD_Connection *connection,
			  const struct request *request)
{
	scoped(buf_release) struct buf reply = { 0 };

	if (request->size > request->body.len)
		return refuse(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			      error_remedy(error_failed("too much is being sent to it at once"),
					   "try again later, or run more relays"));
	struct error *err =
		service->answer(service->context, request->user, cursor_of(&request->body), &reply);

	if (!err)
		return respond(connection, MHD_HTTP_OK, &reply);
	return refuse(connection,
		      err->kind == ERROR_CORRUPT ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_BAD_GATEWAY,
		      err);
}

/* libmicrohttpd calls this for the headers, for each piece of the body, and once more at the
 * end. */
static http_result on_request(void *context, struct MHD_Connection *connection, const char *url,
			      const char *method, const char *version, const char *piece,
			      size_t *size, void **state)
{
	struct server *server = context;
	struct request *request = *state;

	(void)url, (void)method, (void)version;
	if (!request)
		return admit(server->service, connection, state);
	if (!*size)
		return finish(server->service, connection, request);
	if (request->size == request->body.len && server->backlog + *size <= LARGEST_BACKLOG) {
		buf_put(&request->body, piece, *size);
		server->backlog += *size;
	}
	request->size += *size;
	*size = 0;
	if (request->size <= LARGEST_BODY)
		return MHD_YES;
	say("%s was cut off: it sent more than the limit of %s in one request", request->user,
	    show_bytes(LARGEST_BODY).text);
	return MHD_NO;
}

static void on_end(void *context, struct MHD_Connection *connection, void **state,
		   enum MHD_RequestTerminationCode code)
{
	struct request *request = TAKE(*state);

	(void)connection, (void)code;
	if (!request)
		return;
	((struct server *)context)->backlog -= request->body.len;
	buf_release(&request->body);
	free(request->user);
	free(request);
}

struct error *http_serve(const struct http_service *service)
{
	struct server server = { .service = service };
	scoped(http_listener_release) struct http_listener listener = { .fd = -1 };
	const struct MHD_OptionItem options[] = {
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_end, &server },
		{ MHD_OPTION_END, 0, NULL },
	};
	sigset_t ending;

	TRY(http_listen(&service->address, "passwords", &listener));
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	TRY(http_start(&listener, MHD_USE_POLL_INTERNAL_THREAD, on_request, &server, options));
	say("listening on %s", service->address.listen);
	sigwait(&ending, &(int){ 0 });
	return NULL;
}
