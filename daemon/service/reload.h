/* Reads the configuration again, and opens its events, on another thread, so that sampling goes on
 * meanwhile. Use from one thread. */
#pragma once

#include "daemon/collect/collector.h"
#include "daemon/config/file.h"

/* Set the first three members, and leave the rest zero. */
struct reloader {
	const struct settings *command_line;
	struct collector *collector;
	struct config *config; /* the one in force */

	/* Private. */
	struct work_queue *queue;
	int done;
	struct reload *current;
	bool is_wanted_again;
};

/* Returns a descriptor that becomes readable when reloader_finish() should be called. */
int reloader_open(struct reloader *reloader);
/* If a reload is under way, another follows it. */
MUST_USE struct error *reloader_start(struct reloader *reloader);
/* Puts the new configuration in force. After an error, the old one stays. */
MUST_USE struct error *reloader_finish(struct reloader *reloader, struct texts *notes);
/* Drops a reload that is under way. Returns false if its thread is stuck. */
bool reloader_close(struct reloader *reloader);
