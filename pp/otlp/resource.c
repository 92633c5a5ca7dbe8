#include "pp/otlp/resource.h"

#include "libbase/text/container_id.h"
#include "libbase/text/escape.h"
#include "pp/export/protobuf.h"
#include "pp/otlp/dictionary.h"
#include "pp/profile/cgroups.h"

#define UID_SIZE 36	   /* as in 0d5a3c1e-7b2f-4c8a-9e61-3f0b8d2a7c45 */
#define STATIC_UID_SIZE 32 /* a static pod's has no dashes */
#define PID "process.pid"

enum {
	RESOURCE_ATTRIBUTES = 1,
	PAIR_KEY = 1,
	PAIR_VALUE = 2,
};

/* The kubelet names a pod's cgroup podUID, or under systemd kubepods-CLASS-podUID.slice, with
 * underscores for the UID's dashes. */
static void add_pod_uid(const char *cgroup, struct otlp_pairs *out)
{
	for (const char *at = strstr(cgroup, "kubepods"); at && (at = strstr(at + 1, "pod"));) {
		size_t len = strspn(at + 3, "0123456789abcdef-_");

		if (len != UID_SIZE && len != STATIC_UID_SIZE)
			continue;
		scoped(free_pointer) char *uid = estrndup(at + 3, len);

		for (char *mark; (mark = strchr(uid, '_'));)
			*mark = '-';
		otlp_pairs_set(out, "k8s.pod.uid", uid);
	}
}

/* Backends list profiles by service, so a systemd service's name stands for it. */
static void add_service(const char *cgroup, const char *app, struct otlp_pairs *out)
{
	scoped(free_pointer) char *unit = cgroup_unit(cgroup);
	scoped(free_pointer) char *name =
		unit && text_ends_with(unit, ".service")
			? cgroup_readable(unit)
			: eformat("unknown_service%s%s", *app ? ":" : "", path_base(app));

	if (unit && text_ends_with(unit, ".service")) /* getty@tty1.service is one of getty */
		*(strchr(name, '@') ?: strrchr(name, '.')) = 0;
	otlp_pairs_set(out, "service.name", name);
}

/* Kubernetes calls a container by its name in the pod. That also names the service, since it is the
 * same in all of a deployment's pods. */
static void add_container(const struct profile *profile, const struct db_context *context,
			  struct otlp_pairs *out)
{
	const char *cgroup = profile_text(profile, context->cgroup);
	const char *name = profile_text(profile, context->container);
	scoped(free_pointer) char *id =
		estrndup(cgroup_container_id(cgroup) ?: "", CONTAINER_ID_SIZE);

	otlp_pairs_set(out, "service.name", name);
	otlp_pairs_set(out, "container.id", id);
	otlp_pairs_set(out, "container.name", name);
	otlp_pairs_set(out, "k8s.container.name", context->pod ? name : "");
	otlp_pairs_set(out, "k8s.pod.name", profile_text(profile, context->pod));
	otlp_pairs_set(out, "k8s.namespace.name", profile_text(profile, context->namespace));
	add_pod_uid(cgroup, out);
}

static void describe(const struct profile *profile, const struct db_context *context,
		     struct otlp_pairs *out)
{
	const char *cgroup = profile_text(profile, context->cgroup);
	const char *file = profile_text(profile, db_context_executable(context));
	scoped(free_pointer) char *line = eformat("0::%s", cgroup);

	otlp_pairs_set(out, "os.type", "linux");
	add_service(cgroup, profile_text(profile, context->app), out);
	otlp_pairs_set(out, "process.executable.name", path_base(file));
	otlp_pairs_set(out, "process.executable.path", *file == '/' ? file : "");
	otlp_pairs_set(out, "process.linux.cgroup", *cgroup == '/' ? line : "");
	otlp_pairs_set(out, "process.title", profile_text(profile, context->title));
	add_container(profile, context, out);
}

void otlp_resource_write(const struct profile *profile, const struct db_context *context,
			 uint32_t host, const struct otlp_pairs *given, struct buf *out)
{
	scoped(otlp_pairs_release) struct otlp_pairs pairs = { 0 };
	scoped(buf_release) struct buf entry = { 0 };
	bool has_pid = context->pid;

	otlp_pairs_set(&pairs, "host.name", profile_text(profile, host));
	describe(profile, context, &pairs);
	otlp_each_pair(pair, given) otlp_pairs_set(&pairs, pair[0], pair[1]);
	otlp_each_pair(pair, &pairs)
	{
		escape_terminal(&entry, pair[0]);
		scoped(buf_release) struct buf attribute = { 0 };

		proto_inner(&attribute, PAIR_KEY, &entry);
		otlp_put_text(&attribute, PAIR_VALUE, pair[1]);
		proto_inner(out, RESOURCE_ATTRIBUTES, &attribute);
		has_pid &= !streq(pair[0], PID);
	}
	if (!has_pid)
		return;
	proto_bytes(&entry, PAIR_KEY, PID, strlen(PID));
	otlp_put_number(&entry, PAIR_VALUE, context->pid - 1);
	proto_inner(out, RESOURCE_ATTRIBUTES, &entry);
}
