/* The events that the kernel names the same on every machine. */
#pragma once

#include "events/pmu.h"

struct generic_event {
	char name[32];
	const char *alias; /* may be empty */
	enum event_kind kind;
	enum event_unit unit;
	uint32_t type;
	uint64_t config;
	char description[96];
};

/* Looks up the event at `position` in the list. Returns false past the end. */
bool generic_at(size_t position, struct generic_event *out);
/* Finds an event by its name or alias, in any letter case. An _ matches a -. */
bool generic_find(const char *name, struct generic_event *out);
/* Finds an event by one of its OProfile names. */
bool generic_find_classic(const char *name, struct generic_event *out);
/* Sets the kind, the unit, and an encoding for each type of core. */
void generic_encode(const struct generic_event *generic, const struct pmus *pmus,
		    struct event *out);
