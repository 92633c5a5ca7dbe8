#include "pp/causes/services.h"

#include "libbase/text/escape.h"
#include "pp/profile/cgroups.h"

#define SHORTEST_SUFFIX 5

/* Whether a unit has a new name at each run, as a login or a job of systemd-run has. */
static bool is_transient(const char *unit)
{
	return text_ends_with(unit, ".scope") ? strpbrk(unit, "0123456789")
					      : text_after(unit, "run-");
}

/* Returns the length of a pod's name without the parts that Kubernetes adds to its workload's. */
static int workload_length(const char *pod)
{
	size_t len = strlen(pod);

	for (int part = 0; part < 2; part++) {
		const char *dash = memrchr(pod, '-', len);
		size_t added = dash ? (size_t)(pod + len - dash - 1) : 0;

		if (added < SHORTEST_SUFFIX ||
		    strspn(dash + 1, "0123456789bcdfghjklmnpqrstvwxz") < added)
			break;
		len -= added + 1;
	}
	return (int)len;
}

struct service service_of_context(struct services *services, const struct profile *profile,
				  uint32_t number)
{
	const struct db_context *context = &profile->tables.contexts.at[number];
	struct strpool *names = &services->names;
	const char *app = profile_text(profile, context->app);
	const char *cgroup = profile_text(profile, context->cgroup);
	const char *unit = profile_text(profile, profile->units.at[number]);
	const char *container = profile_text(profile, context->container);
	const char *pod = profile_text(profile, context->pod);
	const char *namespace = profile_text(profile, context->namespace);
	scoped(free_pointer) char *workload =
		eformat("%s/%.*s/%s", namespace, workload_length(pod), pod, container);
	struct service seen = { .name = strpool_add(names, path_base(app)),
				.app = strpool_add(names, app),
				.unit = strpool_add(names, unit),
				.container = strpool_add(names, container),
				.pod = strpool_add(names, pod),
				.namespace = strpool_add(names, namespace) };

	if (*container)
		seen.group = strpool_add(names, workload);
	else if (*unit)
		seen.group = is_transient(unit) ? 0 : seen.unit;
	else if (!streq(cgroup, "/"))
		seen.group = seen.cgroup = strpool_add(names, cgroup);
	return seen;
}

uint32_t *services_of_contexts(struct services *services, const struct profile *profile)
{
	uint32_t *numbers = ecalloc(profile->tables.contexts.len, sizeof(*numbers));

	for (uint32_t i = 0; i < profile->tables.contexts.len; i++) {
		struct service seen = service_of_context(services, profile, i);

		numbers[i] = set_find_or_add(&services->list, &seen, offsetof(struct service, app));
		services->list.at[numbers[i]] = seen;
	}
	return numbers;
}

char *service_label(const struct services *services, const struct service *service)
{
	const char *name = service->name ? services_text(services, service->name) : "[unknown]";
	scoped(free_pointer) char *place =
		cgroup_readable(services_text(services, service->unit ?: service->cgroup));

	if (service->pod)
		return eformat("%s in pod %s/%s", name, services_text(services, service->namespace),
			       services_text(services, service->pod));
	if (service->container)
		return eformat("%s in container %s", name,
			       services_text(services, service->container));
	return service->unit ? eformat("%s in %s", name, place) : estrdup(name);
}

void service_json(const struct services *services, const struct service *service, struct json *json)
{
	const struct {
		const char *key;
		uint32_t text;
	} names[] = { { "app", service->app },	     { "unit", service->unit },
		      { "cgroup", service->cgroup }, { "container", service->container },
		      { "pod", service->pod },	     { "namespace", service->namespace } };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (names[i].text)
			json_text(json, names[i].key, services_text(services, names[i].text));
	}
}

static void put_option(const struct services *services, const char *option, uint32_t value,
		       struct buf *out)
{
	if (!value)
		return;
	buf_printf(out, " --%s ", option);
	escape_shell(out, services_text(services, value));
}

/* They select all its instances, so that a comparison can reach across a deploy. */
void service_put_options(const struct services *services, const struct service *service,
			 struct buf *out)
{
	put_option(services, "app", service->name, out);
	put_option(services, "namespace", service->namespace, out);
	put_option(services, "container", service->container, out);
	if (!service->container)
		put_option(services, service->unit ? "unit" : "cgroup", service->group, out);
}

void service_narrow(const struct services *services, uint32_t number, char **name,
		    struct selection *selection)
{
	*name = (char *)services_text(services, services->list.at[number].name);
	if (**name && !strchr(*name, '/'))
		selection->apps = (struct texts){ name, 1, 1 };
}

void services_release(struct services *services)
{
	strpool_release(&services->names);
	set_release(&services->list);
}
