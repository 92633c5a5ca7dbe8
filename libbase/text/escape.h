/* Names are bytes that other users chose. These make them harmless in each kind of output. A byte
 * that is not part of valid UTF-8 appears as \xNN in all of them. */
#pragma once

#include "libbase/buf.h"

/* For a terminal: control characters, and those that reorder text, become \n, \t or \xNN. */
void escape_terminal(struct buf *out, const char *text);
/* The same for a line of source code, whose tabs become spaces. */
void escape_source(struct buf *out, const char *text, size_t len);
/* A quoted JSON string, or null for NULL. */
void escape_json(struct buf *out, const char *text);
/* One CSV cell on one line. What a spreadsheet would run as a formula gains a leading apostrophe.
 */
void escape_csv(struct buf *out, const char *text);
/* The same as for a terminal, as XML text. */
void escape_xml(struct buf *out, const char *text);
/* One word for a POSIX shell. */
void escape_shell(struct buf *out, const char *text);
/* The terminal columns that escaped text takes. */
size_t escaped_width(const char *text);
