/* Puts an incident into sentences, and into the commands that show more of it. */
#pragma once

#include "pp/incidents/incident.h"

/* Sets the incident's `text` and `commands`. */
void incident_word(const struct selection *selection, const struct services *services,
		   struct incident *incident);
