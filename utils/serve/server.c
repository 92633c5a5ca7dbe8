#include "utils/serve/server.h"

#include <netdb.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/signalfd.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/serve/request.h"
#include "pp/view/page.h"
#include "utils/serve/jobs.h"

#define TOKEN_BYTES 16
#define MAX_CONNECTIONS 128
#define CONNECTION_BYTES (256 << 10) /* a zoom's frames can make an address long */
#define LONGEST_WAIT_MS 1000U
#define OPENING_LASTS (5 * SECOND)
#define JSON "application/json"

struct server {
	struct server_settings *settings;
	struct jobs jobs;
	struct buf page;
	char token[2 * TOKEN_BYTES + 1];
	char *cookie_name, *cookie;
	bool has_answers; /* libmicrohttpd has yet to see a resumed connection */
	/* The stacks that a fresh page shows take longest. So their query starts when the page is
	 * sent, and has no connection until the page asks for it. */
	struct exchange *opening;
	int64_t wanted_at; /* when the page was sent, or another of its queries last ran */
};

struct exchange {
	struct server *server;
	struct MHD_Connection *connection;
	struct route_call call;
	struct error *mistake; /* in the options */
	struct job job;
};

/* An address as numbers, with brackets for IPv6. */
struct endpoint {
	struct shown host, port;
};

static struct endpoint endpoint_of(int fd)
{
	struct sockaddr_storage address = { 0 };
	socklen_t size = sizeof(address);
	struct endpoint found = { 0 };
	struct shown host = { "" };

	if (getsockname(fd, (struct sockaddr *)&address, &size) == 0)
		getnameinfo((struct sockaddr *)&address, size, host.text, sizeof(host.text),
			    found.port.text, sizeof(found.port.text),
			    NI_NUMERICHOST | NI_NUMERICSERV);
	found.host = show_format(address.ss_family == AF_INET6 ? "[%s]" : "%s", host.text);
	return found;
}

static int socket_of(struct MHD_Connection *connection)
{
	return mhd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static http_result respond(struct MHD_Connection *connection, unsigned status, const char *type,
			   struct MHD_Response *response)
{
	const char *const headers[][2] = {
		{ "Content-Type", type },
		{ "Cache-Control", "no-store" },
		{ "X-Content-Type-Options", "nosniff" },
		{ "Referrer-Policy", "no-referrer" },
		{ "Content-Security-Policy", "frame-ancestors 'none'" },
		{ "Cross-Origin-Resource-Policy", "same-origin" },
	};

	if (!response)
		return MHD_NO;
	for (size_t i = 0; i < ARRAY_LEN(headers); i++)
		mhd.add_response_header(response, headers[i][0], headers[i][1]);
	if (status == MHD_HTTP_UNAUTHORIZED)
		mhd.add_response_header(response, "WWW-Authenticate", "Bearer");
	if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
		mhd.add_response_header(response, "Allow", "GET, HEAD");
	http_result result = mhd.queue_response(connection, status, response);

	mhd.destroy_response(response);
	return result;
}

static http_result refuse(struct MHD_Connection *connection, unsigned status, struct error *err)
{
	scoped(buf_release) struct buf body = { 0 };

	job_put_error(err, &body);
	return respond(connection, status, JSON,
		       mhd.create_response_from_buffer(body.len, body.data, MHD_RESPMEM_MUST_COPY));
}

/* A web site could point its own name at this address. Its requests then still have that name. */
static bool has_our_host(const struct server *server, struct MHD_Connection *connection)
{
	const char *header = mhd.lookup_connection_value(connection, MHD_HEADER_KIND, "Host");
	struct endpoint own = endpoint_of(socket_of(connection));
	const struct texts address = { &(char *){ own.host.text }, 1, 1 };

	return header && (request_host_is_ours(header, &server->settings->hosts) ||
			  request_host_is_ours(header, &address));
}

static bool has_token(const struct server *server, struct MHD_Connection *connection, bool is_page)
{
	const char *given[] = {
		request_bearer(
			mhd.lookup_connection_value(connection, MHD_HEADER_KIND, "Authorization")),
		mhd.lookup_connection_value(connection, MHD_COOKIE_KIND, server->cookie_name),
		is_page ? mhd.lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "token")
			: NULL,
	};

	for (size_t i = 0; i < ARRAY_LEN(given); i++) {
		if (request_token_matches(given[i], server->token))
			return true;
	}
	return false;
}

static struct exchange *exchange_new(struct server *server, struct MHD_Connection *connection)
{
	struct exchange *exchange = ecalloc(1, sizeof(*exchange));

	*exchange = (struct exchange){ server, connection,
				       .job = { .context = exchange, .answer = -1 } };
	return exchange;
}

static void exchange_free(struct exchange *exchange)
{
	if (!exchange)
		return;
	fd_close(&exchange->job.answer);
	route_call_release(&exchange->call);
	free(exchange);
}

static void drop_opening(struct server *server)
{
	if (server->opening && !server->opening->job.outcome)
		jobs_cancel(&server->jobs, &server->opening->job);
	exchange_free(TAKE(server->opening));
}

static void start_opening(struct server *server)
{
	drop_opening(server);
	server->opening = exchange_new(server, NULL);
	server->opening->call.route = route_find("/api/opening");
	server->wanted_at = clock_monotonic();
	jobs_add(&server->jobs, &server->opening->job);
}

static void drop_opening_if_abandoned(struct server *server)
{
	size_t own = server->opening && !server->opening->job.outcome;

	if (server->jobs.list.len > own)
		server->wanted_at = clock_monotonic();
	else if (clock_monotonic() - server->wanted_at > OPENING_LASTS)
		drop_opening(server);
}

static http_result send_page(struct server *server, struct MHD_Connection *connection)
{
	struct MHD_Response *response = mhd.create_response_from_buffer(
		server->page.len, server->page.data, MHD_RESPMEM_PERSISTENT);

	start_opening(server);
	if (response)
		mhd.add_response_header(response, "Set-Cookie", server->cookie);
	return respond(connection, MHD_HTTP_OK, "text/html; charset=utf-8", response);
}

static http_result send_answer(struct exchange *exchange)
{
	static const unsigned statuses[] = { [JOB_ANSWERED] = MHD_HTTP_OK,
					     [JOB_WRONG] = MHD_HTTP_BAD_REQUEST,
					     [JOB_REFUSED] = MHD_HTTP_UNPROCESSABLE_CONTENT,
					     [JOB_FAILED] = MHD_HTTP_INTERNAL_SERVER_ERROR,
					     [JOB_TOO_LARGE] = MHD_HTTP_CONTENT_TOO_LARGE };
	struct job *job = &exchange->job;
	struct stat st;

	if (job->outcome == JOB_CANCELLED || fstat(job->answer, &st) != 0)
		return MHD_NO;
	return respond(exchange->connection, statuses[job->outcome],
		       job->outcome == JOB_ANSWERED ? exchange->call.route->type : JSON,
		       mhd.create_response_from_fd((size_t)st.st_size, fd_take(&job->answer)));
}

static http_result on_argument(void *context, enum MHD_ValueKind kind, const char *name,
			       size_t name_size, const char *value, size_t value_size)
{
	struct exchange *exchange = context;

	(void)kind;
	exchange->mistake = route_call_add(&exchange->call, cursor_over(name, name_size),
					   cursor_over(value, value_size));
	return exchange->mistake ? MHD_NO : MHD_YES;
}

#if MHD_VERSION >= 0x00096400
static void read_arguments(struct exchange *exchange)
{
	mhd.get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, on_argument,
				    exchange);
}
#else /* RHEL 8's library gives no sizes, so there a text ends at a NUL. */
static http_result on_texts(void *context, enum MHD_ValueKind kind, const char *name,
			    const char *value)
{
	return on_argument(context, kind, name, strlen(name), value, value ? strlen(value) : 0);
}

static void read_arguments(struct exchange *exchange)
{
	mhd.get_connection_values(exchange->connection, MHD_GET_ARGUMENT_KIND, on_texts, exchange);
}
#endif

/* Has the request's job answer it, or else the opening's job, which then takes its place. */
static http_result await_answer(void **state)
{
	struct exchange *exchange = *state;
	struct server *server = exchange->server;
	const struct route *route = exchange->call.route;

	if (route->write == pane_stacks) /* the page wants other stacks */
		drop_opening(server);
	if (server->opening && route->write == pane_opening) {
		server->opening->connection = exchange->connection;
		exchange_free(exchange);
		*state = exchange = TAKE(server->opening);
	} else {
		jobs_add(&server->jobs, &exchange->job);
	}
	if (exchange->job.outcome)
		return send_answer(exchange);
	mhd.suspend_connection(exchange->connection);
	return MHD_YES;
}

static http_result begin(void **state, const char *path)
{
	struct exchange *exchange = *state;
	struct MHD_Connection *connection = exchange->connection;
	struct server *server = exchange->server;
	bool is_page = streq(path, "/");

	if (!has_our_host(server, connection))
		return refuse(
			connection, MHD_HTTP_FORBIDDEN,
			error_remedy(
				error_failed("the request is for another host"),
				"use the address that the server printed, or start it with --name"));
	if (!has_token(server, connection, is_page))
		return refuse(
			connection, MHD_HTTP_UNAUTHORIZED,
			error_remedy(
				error_failed("the request lacks this server's token"),
				"open the address that 'everprof serve' printed, or send 'Authorization: Bearer TOKEN'"));
	if (is_page)
		return send_page(server, connection);
	exchange->call.route = route_find(path);
	if (!exchange->call.route)
		return refuse(connection, MHD_HTTP_NOT_FOUND,
			      error_remedy(error_failed("there is nothing at this address"),
					   "the page is at /, and reports are at /api/report"));
	read_arguments(exchange);
	if (exchange->mistake)
		return refuse(connection, MHD_HTTP_BAD_REQUEST, TAKE(exchange->mistake));
	return await_answer(state);
}

/* libmicrohttpd calls this for the headers, for each piece of a body, at the request's end, and
 * again once its job has ended. */
static http_result on_request(void *context, struct MHD_Connection *connection, const char *path,
			      const char *method, const char *version, const char *piece,
			      size_t *size, void **state)
{
	struct exchange *exchange = *state;

	(void)version, (void)piece;
	if (!streq(method, "GET") && !streq(method, "HEAD"))
		return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED,
			      error_remedy(error_failed("this server only reads"), "use GET"));
	if (!exchange) {
		*state = exchange_new(context, connection);
		return MHD_YES;
	}
	if (*size)
		return MHD_NO;
	return exchange->job.outcome ? send_answer(exchange) : begin(state, path);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
			 enum MHD_RequestTerminationCode code)
{
	(void)context, (void)connection, (void)code;
	exchange_free(TAKE(*state));
}

static struct error *answer(void *context, struct buf *out)
{
	const struct exchange *exchange = context;

	return route_call_answer(&exchange->call, &exchange->server->settings->served, out);
}

static void on_job_end(struct job *job)
{
	const struct exchange *exchange = job->context;

	if (!exchange->connection)
		return;
	mhd.resume_connection(exchange->connection);
	exchange->server->has_answers = true;
}

/* Waits for anything to happen, and cancels the jobs whose client has left. Returns false for a
 * signal to stop. */
static bool await_news(struct server *server, struct MHD_Daemon *daemon, int signals)
{
	struct pollfd watched[MAX_CONNECTIONS + 2];
	size_t count = MIN(server->jobs.list.len, MAX_CONNECTIONS);
	MHD_UNSIGNED_LONG_LONG wait = LONGEST_WAIT_MS;
	struct signalfd_siginfo signal;

	for (size_t i = 0; i < count; i++) {
		const struct exchange *exchange = server->jobs.list.at[i]->context;
		int socket = exchange->connection ? socket_of(exchange->connection) : -1;

		watched[i] = (struct pollfd){ socket, POLLRDHUP, 0 };
	}
	watched[count] = (struct pollfd){ signals, POLLIN, 0 };
	watched[count + 1] =
		(struct pollfd){ mhd.get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd,
				 POLLIN, 0 };
	mhd.get_timeout(daemon, &wait);
	poll(watched, count + 2,
	     server->has_answers ? 0 : (int)MIN(wait, count ? JOBS_WATCH_MS : LONGEST_WAIT_MS));
	for (size_t i = count; i--;) {
		if (watched[i].revents)
			jobs_cancel(&server->jobs, server->jobs.list.at[i]);
	}
	while (read(signals, &signal, sizeof(signal)) == sizeof(signal)) {
		if (signal.ssi_signo != SIGCHLD)
			return false;
	}
	return true;
}

static int catch_signals(void)
{
	sigset_t caught;

	sigemptyset(&caught);
	sigaddset(&caught, SIGTERM);
	sigaddset(&caught, SIGINT);
	sigaddset(&caught, SIGCHLD);
	sigprocmask(SIG_BLOCK, &caught, NULL);
	signal(SIGCHLD, SIG_DFL); /* if it were ignored, jobs would leave no exit code */
	signal(SIGPIPE, SIG_IGN);
	return signalfd(-1, &caught, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Makes the token and its cookie. Returns the page's address in `out`, which the caller frees. */
static struct error *make_address(struct server *server, const struct http_listener *listener,
				  char **out)
{
	const char *listen = listener->address->listen;
	bool is_secure = listener->address->key;
	struct endpoint own = endpoint_of(listener->fd);
	struct texts *hosts = &server->settings->hosts;
	uint8_t secret[TOKEN_BYTES];
	char machine[HOST_NAME_MAX + 1] = "";

	if (getrandom(secret, sizeof(secret), 0) != sizeof(secret))
		return error_os(errno, "cannot make a token");
	text_hex(secret, sizeof(secret), server->token);
	/* A browser shares a host's cookies among its ports. */
	server->cookie_name = eformat("everprof-%s", own.port.text);
	server->cookie = eformat("%s=%s; Path=/; HttpOnly; SameSite=Strict%s", server->cookie_name,
				 server->token, is_secure ? "; Secure" : "");
	if (*listen != ':' && !streq(own.host.text, "0.0.0.0") && !streq(own.host.text, "[::]"))
		texts_add(hosts, "%.*s", (int)(strrchr(listen, ':') - listen), listen);
	if (is_secure && gethostname(machine, sizeof(machine) - 1) == 0)
		texts_add(hosts, "%s", machine);
	*out = eformat("http%s://%s:%s/?token=%s", is_secure ? "s" : "",
		       hosts->len ? *hosts->at : own.host.text, own.port.text, server->token);
	return NULL;
}

static void server_release(struct server *server)
{
	drop_opening(server);
	jobs_release(&server->jobs);
	buf_release(&server->page);
	free(server->cookie_name);
	free(server->cookie);
}

struct error *server_run(struct server_settings *settings, struct http_listener *listener)
{
	static const struct MHD_OptionItem options[] = {
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)on_completed, NULL },
		{ MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL },
		{ MHD_OPTION_END, 0, NULL },
	};
	scoped(server_release) struct server server = {
		.settings = settings,
		.jobs = { answer, on_job_end, settings->max_memory, .first_own_fd = listener->fd },
	};
	scoped(free_pointer) char *address = NULL;
	scoped(fd_close) int signals = catch_signals();

	if (signals < 0)
		return error_os(errno, "cannot catch signals");
	page_write(&(struct buf){ 0 }, &server.page);
	TRY(jobs_open(&server.jobs));
	TRY(make_address(&server, listener, &address));
	TRY(http_start(listener, MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, on_request, &server,
		       options));
	puts(address);
	fflush(stdout);
	while (await_news(&server, listener->daemon, signals)) {
		server.has_answers = false;
		mhd.run(listener->daemon);
		drop_opening_if_abandoned(&server);
		jobs_advance(&server.jobs);
	}
	jobs_release(&server.jobs);
	mhd.run(listener->daemon); /* it cannot stop while a connection is still suspended */
	mhd.stop_daemon(TAKE(listener->daemon));
	return NULL;
}
