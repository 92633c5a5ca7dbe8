#include "utils/common/http.h"

#include <netdb.h>

#include "libbase/os/dynamic.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/fleet/server/address.h"

#define LARGEST_PEM (1 << 20)
#define TIMEOUT_SECONDS 120U

struct mhd mhd;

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

static struct error *read_pem_files(const char *secrets, struct http_listener *out)
{
	const struct http_address *address = out->address;

	if (!address->certificate != !address->key)
		return error_usage("--certificate and --key go together");
	if (address->key)
		return file_read(AT_FDCWD, address->certificate, LARGEST_PEM, &out->certificate)
			       ?: file_read(AT_FDCWD, address->key, LARGEST_PEM, &out->key);
	if (!strchr(address->listen, ':') || fleet_node_is_local(address->listen))
		return NULL;
	return error_remedy(
		error_usage("%s would travel to %s in the clear", secrets, address->listen),
		"give --certificate and --key for TLS, or listen on 127.0.0.1 behind a tunnel");
}

struct error *http_listen(const struct http_address *address, const char *secrets,
			  struct http_listener *out)
{
	out->address = address;
	if (!dynamic_load(&mhd, "libmicrohttpd.so.12", "MHD_", EACH_MHD_FUNCTION))
		return error_remedy(error_failed("this needs libmicrohttpd.so.12"),
				    "on Debian, install libmicrohttpd12");
	TRY(read_pem_files(secrets, out));
	return listen_on(address->listen, &out->fd);
}

struct error *http_start(struct http_listener *listener, unsigned flags,
			 MHD_AccessHandlerCallback on_request, void *context,
			 const struct MHD_OptionItem *options)
{
	const struct http_address *address = listener->address;

	listener->daemon = mhd.start_daemon(
		flags | (address->key ? MHD_USE_TLS : 0), 0, NULL, NULL, on_request, context,
		MHD_OPTION_LISTEN_SOCKET, fd_take(&listener->fd), MHD_OPTION_ARRAY, options,
		MHD_OPTION_CONNECTION_TIMEOUT, TIMEOUT_SECONDS,
		address->key ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END,
		buf_text(&listener->certificate), MHD_OPTION_HTTPS_MEM_KEY,
		buf_text(&listener->key), MHD_OPTION_END);
	if (!listener->daemon && address->key)
		return error_remedy(
			error_usage("cannot serve TLS with %s and %s", address->certificate,
				    address->key),
			"give a certificate and its own key, as PEM without a passphrase");
	return listener->daemon ? NULL : error_os(errno, "cannot start the HTTP server");
}

void http_listener_release(struct http_listener *listener)
{
	if (listener->daemon)
		mhd.stop_daemon(listener->daemon);
	fd_close(&listener->fd);
	buf_release(&listener->certificate);
	buf_release(&listener->key);
}
