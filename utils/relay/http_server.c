#include "utils/relay/http_server.h"

#include <microhttpd.h>
#include <netdb.h>
#include <signal.h>

#include "libbase/os/dynamic.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "pp/fleet/address.h"

#define LARGEST_BODY ((size_t)128 << 20)
#define LARGEST_BACKLOG ((size_t)512 << 20) /* for all bodies being received at once */
#define LARGEST_PEM (1 << 20)
#define TIMEOUT_SECONDS 120U

#define EACH_FUNCTION(DO)                    \
	DO(start_daemon)                     \
	DO(stop_daemon)                      \
	DO(basic_auth_get_username_password) \
	DO(free)                             \
	DO(create_response_from_buffer) DO(queue_response) DO(destroy_response)
#define DECLARE(name) __typeof__(MHD_##name) *name;

static struct {
	EACH_FUNCTION(DECLARE)
} mhd;

struct server {
	const struct http_service *service;
	size_t backlog;
};

struct request {
	char *user;
	struct buf body;
	size_t size; /* bytes of body received, including any that were discarded */
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status,
			       const struct buf *body)
{
	struct MHD_Response *response =
		mhd.create_response_from_buffer(body->len, body->data, MHD_RESPMEM_MUST_COPY);
	enum MHD_Result result = mhd.queue_response(connection, status, response);

	mhd.destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, struct error *err)
{
	scoped(buf_release) struct buf body = { 0 };

	buf_printf(&body, "%s\n%s", err->text, err->remedy ?: "");
	error_free(err);
	return respond(connection, status, &body);
}

static enum MHD_Result admit(const struct http_service *service, struct MHD_Connection *connection,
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

static enum MHD_Result finish(const struct http_service *service, struct MHD_Connection *connection,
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
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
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

static struct error *listen_on(const char *address, int *out)
{
	const char *colon = strrchr(address, ':');
	size_t brackets = *address == '[';
	const struct addrinfo hints = { .ai_flags = AI_PASSIVE | AI_NUMERICSERV,
					.ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	uint64_t port;

	if (!colon || (brackets && colon[-1] != ']') ||
	    failed(parse_integer(colon + 1, 0, UINT16_MAX, &port)))
		return error_remedy(error_usage("'%s' is no address to listen on", address),
				    "write HOST:PORT, or :PORT for every address");
	scoped(free_pointer) char *host =
		estrndup(address + brackets, (size_t)(colon - address) - 2 * brackets);
	int problem = getaddrinfo(*host ? host : NULL, colon + 1, &hints, &found);

	if (problem)
		return error_usage("cannot listen on %s: %s", address, gai_strerror(problem));
	*out = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	setsockopt(*out, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int));
	problem = bind(*out, found->ai_addr, found->ai_addrlen) || listen(*out, SOMAXCONN) ? errno
											   : 0;
	freeaddrinfo(found);
	return problem ? error_os(problem, "cannot listen on %s", address) : NULL;
}

static struct error *read_pem_files(const struct http_service *service, struct buf *certificate,
				    struct buf *key)
{
	if (!service->certificate != !service->key)
		return error_usage("--certificate and --key go together");
	if (service->key)
		return file_read(AT_FDCWD, service->certificate, LARGEST_PEM, certificate)
			       ?: file_read(AT_FDCWD, service->key, LARGEST_PEM, key);
	if (!strchr(service->listen, ':') || fleet_node_is_local(service->listen))
		return NULL;
	return error_remedy(
		error_usage("passwords would travel to %s in the clear", service->listen),
		"give --certificate and --key, or listen on 127.0.0.1 behind a tunnel");
}

struct error *http_serve(const struct http_service *service)
{
	scoped(buf_release) struct buf certificate = { 0 };
	scoped(buf_release) struct buf key = { 0 };
	scoped(fd_close) int listener = -1;
	struct server server = { .service = service };
	sigset_t ending;

	if (!dynamic_load(&mhd, "libmicrohttpd.so.12", "MHD_", EACH_FUNCTION))
		return error_remedy(error_failed("this needs libmicrohttpd.so.12"),
				    "on Debian, install libmicrohttpd12");
	TRY(read_pem_files(service, &certificate, &key));
	TRY(listen_on(service->listen, &listener));
	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	sigprocmask(SIG_BLOCK, &ending, NULL);
	struct MHD_Daemon *daemon = mhd.start_daemon(
		MHD_USE_POLL_INTERNAL_THREAD | (service->key ? MHD_USE_TLS : 0), 0, NULL, NULL,
		on_request, &server, MHD_OPTION_LISTEN_SOCKET, fd_take(&listener),
		MHD_OPTION_NOTIFY_COMPLETED, on_end, &server, MHD_OPTION_CONNECTION_TIMEOUT,
		TIMEOUT_SECONDS, service->key ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END,
		buf_text(&certificate), MHD_OPTION_HTTPS_MEM_KEY, buf_text(&key), MHD_OPTION_END);

	if (!daemon && service->key)
		return error_remedy(
			error_usage("cannot serve TLS with %s and %s", service->certificate,
				    service->key),
			"give a certificate and its own key, as PEM without a passphrase");
	if (!daemon)
		return error_os(errno, "cannot start the HTTP server");
	say("listening on %s", service->listen);
	sigwait(&ending, &(int){ 0 });
	mhd.stop_daemon(daemon);
	return NULL;
}
