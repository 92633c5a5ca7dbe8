/* Incidents as text and as JSON. */
#pragma once

#include "pp/format/style.h"
#include "pp/incidents/incident.h"

/* Writes each sentence of the text on a line of its own. */
void incident_put_sentences(const struct incident *incident, struct page *page);
/* Lists the worst `limit` incidents; with 0, all. */
void incidents_text(const struct incidents *incidents, size_t limit, struct page *page);
/* Writes the member `incidents` of the open JSON object. */
void incidents_json(const struct incidents *incidents, struct json *json);
