/* Finds the interpreters among the sampled files, and describes them to the walker. Use from one
 * thread, except where a function says otherwise. */
#pragma once

#include <sys/stat.h>

#include "daemon/proc/processes.h"
#include "daemon/runtimes/runtime.h"
#include "events/record/language_stack.h"
#include "events/sampler/walker.h"

/* The binaries of one version that have the same problem, or none. */
struct runtime_status {
	const char *name, *version;
	const char *problem; /* or NULL */
	size_t processes;
};

struct runtime_statuses {
	struct runtime_status *at;
	size_t len, cap;
};

struct runtime_registry;

/* `walker` is borrowed. `wakeup` is an eventfd, which is written when there is more to publish. */
NOT_NULL struct runtime_registry *registry_new(struct walker *walker, int wakeup);
/* Accepts NULL. Returns false, and frees nothing, if a thread is stuck. */
bool registry_free(struct runtime_registry *registry);
/* Sets the wanted languages, with a bit for each, and why none of them can be walked, or NULL. */
void registry_configure(struct runtime_registry *registry, uint32_t languages, const char *problem);
/* Looks at a new file, on another thread. Any thread may call it. `fd` is borrowed. */
void registry_examine(struct runtime_registry *registry, int fd, const struct stat *st,
		      const struct mapping *mapping);
/* Takes in the interpreters that were found since the last call. */
void registry_publish(struct runtime_registry *registry, const struct processes *all);
/* Waits a short time for the files that are being examined. */
void registry_await(struct runtime_registry *registry);
/* Moves out a warning for each new interpreter that cannot be walked. */
void registry_take_notes(struct runtime_registry *registry, struct texts *notes);

/* Returns the runtime by whose table a stack was walked, until the next publishing. Returns NULL if
 * that table came from another user's file, and the process does not run that file; or if
 * this is a JVM whose layout is still to be learnt. */
const struct runtime *registry_find(struct runtime_registry *registry,
				    const struct process *process,
				    const struct language_stack *stack);
/* Call it for a sample without language frames. If the process has an interpreter, the walker may
 * not have come across it, and is told where it is. */
void registry_hint(struct runtime_registry *registry, struct process *process, int64_t now);
/* The texts last until the registry next changes. */
void registry_list(const struct runtime_registry *registry, const struct processes *all,
		   struct runtime_statuses *out);
