/* Escapes names, which other users can choose, so that they are harmless in each kind of output.
 * Bytes that are not valid UTF-8 appear as \xNN. */
#pragma once

#include "libbase/buf.h"

/* For a terminal: control characters, and those that reorder text, become \n, \t or \xNN. */
void escape_terminal(struct buf *out, const char *text);
/* Like escape_terminal(), for a line of source code: tabs become spaces. */
void escape_source(struct buf *out, const char *text, size_t len);
/* A quoted JSON string, or null for NULL. */
void escape_json(struct buf *out, const char *text);
/* One CSV cell on one line. Text that a spreadsheet would run as a formula gets a leading
 * apostrophe. */
void escape_csv(struct buf *out, const char *text);
/* Like escape_terminal(), and also escapes XML's special characters. */
void escape_xml(struct buf *out, const char *text);
/* One word for a POSIX shell. */
void escape_shell(struct buf *out, const char *text);
/* The terminal columns that escaped text takes. */
size_t escaped_width(const char *text);
