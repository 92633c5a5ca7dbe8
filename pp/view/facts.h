/* What the web page says about its counts: their source, event, time zone and history. */
#pragma once

#include "pp/format/json.h"
#include "pp/profile/profile.h"

/* Each appends members to the open object. */

/* Returns the weight of an average sample of the profile's first event. */
double facts_put(const struct profile *profile, struct json *json);
void facts_put_texts(const char *name, const struct texts *texts, struct json *json);
/* The profile needs HAPPENINGS_KEYS. */
void facts_put_happenings(const struct profile *profile, struct json *json);

/* Adds a note if the profile was pruned, and returns whether it was. */
bool facts_note_pruning(const struct profile *profile, struct texts *notes);
