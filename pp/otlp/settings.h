/* Reads an OTLP receiver's address, and OpenTelemetry's environment variables. */
#pragma once

#include "libbase/error.h"

/* Keys and their values, in turn. A key occurs once. A zeroed list is empty. */
struct otlp_pairs {
	struct texts texts;
};

#define otlp_each_pair(pair, pairs)           \
	for (char **pair = (pairs)->texts.at; \
	     pair && pair < (pairs)->texts.at + (pairs)->texts.len; pair += 2)

/* Replaces the value if the key is there already. An empty value changes nothing. */
void otlp_pairs_set(struct otlp_pairs *pairs, const char *key, const char *value);
/* Adds a list such as "a=1,b=two%20words". Errors never quote it, since it may hold a secret. */
MUST_USE struct error *otlp_pairs_parse(const char *list, struct otlp_pairs *out);
void otlp_pairs_release(struct otlp_pairs *pairs);
/* Adds OTEL_RESOURCE_ATTRIBUTES and OTEL_SERVICE_NAME. */
MUST_USE struct error *otlp_attributes_read(struct otlp_pairs *out);

struct otlp_settings {
	char *url;
	char *name; /* HOST:PORT/PATH, which tells receivers apart */
	bool is_local, is_gzipped;
	struct texts headers;		     /* as "Name: value" */
	char *authority, *certificate, *key; /* files, or NULL */
	int64_t timeout;
};

bool otlp_is_address(const char *url);
/* `out` must start zeroed. Release it whatever the result. */
MUST_USE struct error *otlp_settings_read(const char *url, struct otlp_settings *out);
void otlp_settings_release(struct otlp_settings *settings);
