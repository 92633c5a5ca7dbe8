/* Services: an application within a unit, a container or a cgroup. A service keeps its number from
 * one profile to the next, and through restarts and deploys. The pods of one workload are
 * instances of one service. */
#pragma once

#include "pp/format/json.h"
#include "pp/profile/profile.h"

/* Members are numbers in the list's `names`, and 0 where unknown. */
struct service {
	uint32_t group, name; /* what makes it the same service; `name` is the app's base name */
	uint32_t app, unit;   /* these and the rest are of one of its instances */
	uint32_t cgroup;      /* only if the service is told apart by that alone */
	uint32_t container, pod, namespace;
};

/* A zeroed struct is empty. */
struct services {
	struct strpool names;
	SET(struct service) list;
};

#define SERVICE_KEYS (BY_APP | BY_CGROUP)

/* Returns the service of each context of a profile with SERVICE_KEYS. The caller frees the array.
 */
uint32_t *services_of_contexts(struct services *services, const struct profile *profile);
/* Returns the service of one context, with the names of that very instance. */
struct service service_of_context(struct services *services, const struct profile *profile,
				  uint32_t number);
/* Returns a name such as "postgres in postgresql.service". The caller frees it. */
char *service_label(const struct services *services, const struct service *service);
/* Writes the names of a service as members of the open JSON object. */
void service_json(const struct services *services, const struct service *service,
		  struct json *json);
/* Appends the options that select a service, each after a space. */
void service_put_options(const struct services *services, const struct service *service,
			 struct buf *out);
/* Narrows a copy of a selection to the service's application, which leaves fewer rows to read.
 * `name` holds the list, and must outlive the copy. */
void service_narrow(const struct services *services, uint32_t number, char **name,
		    struct selection *selection);
void services_release(struct services *services);

static inline const char *services_text(const struct services *services, uint32_t number)
{
	return strpool_get(&services->names, number);
}
