/* The control socket, in the database's directory. A client sends one packet and gets one back.
 * Both are lists of NUL-terminated strings. A request is a command and its arguments. A reply is
 * "ok" and pairs of a name and a value, or "error", a cause and a remedy. */
#pragma once

#include "libbase/cursor.h"

/* The daemon's end. The caller must hold the database's lock. */
MUST_USE struct error *control_listen(int db, int *out);
void control_unlink(int db);
/* Whether the peer is root or the daemon's user, and not merely in the database's group. */
bool control_is_owner(int socket);
/* Returns false if the peer left without a request. */
bool control_receive(int socket, struct buf *out);
/* Sends `err`, which it frees, or else the pairs, which may be NULL. Never blocks. */
void control_reply(int socket, struct error *err, const struct buf *pairs);

/* The client's end. `out` is -1 if no daemon listens. */
MUST_USE struct error *control_connect(int db, int *out, int *pid);
MUST_USE struct error *control_call(int socket, const char *command, const char *argument,
				    struct buf *pairs);
/* Returns the value of a name in a reply, or an empty string if it has none. */
const char *control_value(const struct buf *pairs, const char *name);
