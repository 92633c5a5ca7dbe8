/* Loads libmicrohttpd and starts it on an address, with TLS beyond loopback. */
#pragma once

#include <microhttpd.h>

#include "libbase/buf.h"
#include "libbase/error.h"

#if MHD_VERSION >= 0x00097002
typedef enum MHD_Result http_result;
#else
typedef int http_result;
#endif

#if MHD_VERSION >= 0x00096400
#define MHD_ARGUMENTS_FUNCTION(DO) DO(get_connection_values_n)
#else
#define MHD_ARGUMENTS_FUNCTION(DO) DO(get_connection_values)
#endif

#define EACH_MHD_FUNCTION(DO)                \
	DO(start_daemon)                     \
	DO(stop_daemon)                      \
	DO(get_daemon_info)                  \
	DO(get_timeout)                      \
	DO(run)                              \
	DO(get_connection_info)              \
	MHD_ARGUMENTS_FUNCTION(DO)           \
	DO(lookup_connection_value)          \
	DO(basic_auth_get_username_password) \
	DO(free)                             \
	DO(suspend_connection)               \
	DO(resume_connection)                \
	DO(create_response_from_buffer)      \
	DO(create_response_from_fd)          \
	DO(add_response_header)              \
	DO(queue_response)                   \
	DO(destroy_response)
#define DECLARE_MHD_FUNCTION(name) __typeof__(MHD_##name) *name;

/* The library's functions, once http_listen() has succeeded. */
extern struct mhd {
	EACH_MHD_FUNCTION(DECLARE_MHD_FUNCTION)
} mhd;

struct http_address {
	const char *listen;	       /* HOST:PORT */
	const char *certificate, *key; /* PEM files; without them, `listen` must be on loopback */
};

/* Set `fd` to -1, and leave the rest zero. */
struct http_listener {
	int fd; /* the daemon takes it over */
	const struct http_address *address;
	struct buf certificate, key;
	struct MHD_Daemon *daemon;
};

/* Does all that may need privileges. `secrets` says what only TLS would protect. */
MUST_USE struct error *http_listen(const struct http_address *address, const char *secrets,
				   struct http_listener *out);
MUST_USE struct error *http_start(struct http_listener *listener, unsigned flags,
				  MHD_AccessHandlerCallback on_request, void *context,
				  const struct MHD_OptionItem *options);
/* Also stops the daemon. */
void http_listener_release(struct http_listener *listener);
