/* Writes JSON, with the commas. `name` is NULL for an array's element and for the document. */
#pragma once

#include "libbase/buf.h"

struct json {
	struct buf *out;
	bool is_one_line;

	/* Private. */
	unsigned depth;
	bool needs_comma;
};

/* `bracket` is '{' or '['. Each object in an array starts a line. */
void json_open(struct json *json, const char *name, char bracket);
void json_close(struct json *json, char bracket);
void json_text(struct json *json, const char *name, const char *text);	/* NULL gives null */
void json_known(struct json *json, const char *name, const char *text); /* "" gives null */
/* Writes a value that is already JSON. */
void json_raw(struct json *json, const char *name, const char *value);
void json_count(struct json *json, const char *name, uint64_t count);
/* Writes null unless `is_known`. */
void json_count_if(struct json *json, const char *name, bool is_known, uint64_t count);
void json_real(struct json *json, const char *name, double value);
void json_flag(struct json *json, const char *name, bool flag);

/* Appends a number with at most six decimals. CSV output uses this too. */
void put_real(struct buf *out, double value);
