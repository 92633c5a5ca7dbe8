#include "daemon/names/state_files.h"

#include <stdio.h>

#include "daemon/names/json.h"
#include "libbase/text/container_id.h"
#include "libbase/text/text.h"

/* What Docker, CRI-O and cAdvisor call the container that only holds a pod's namespaces. */
#define SANDBOX "POD"

static bool get_name(struct cursor object, const char *key, char out[NAME_SIZE])
{
	return json_get_text(json_member(object, key), out, NAME_SIZE);
}

static bool has_text(struct cursor object, const char *key, const char *wanted)
{
	char text[NAME_SIZE];

	return get_name(object, key, text) && streq(text, wanted);
}

/* The kubelet gives every container these labels. */
static bool parse_kubelet_labels(struct cursor labels, struct container_names *out)
{
	if (!get_name(labels, "io.kubernetes.container.name", out->container))
		strcpy(out->container, SANDBOX);
	return get_name(labels, "io.kubernetes.pod.name", out->pod) &&
	       get_name(labels, "io.kubernetes.pod.namespace", out->namespace);
}

bool parse_docker_config(struct cursor file, const char *id, struct container_names *out)
{
	char name[4 * NAME_SIZE];

	(void)id;
	if (!json_get_text(json_member(file, "Name"), name, sizeof(name)))
		return false;
	/* A container inherits its image's labels, so they count only with the kubelet's name. */
	if (text_after(name, "/k8s_") &&
	    parse_kubelet_labels(json_member(json_member(file, "Config"), "Labels"), out))
		return true;
	*out = (struct container_names){ 0 };
	int len = snprintf(out->container, NAME_SIZE, "%s", name + (*name == '/'));

	return len > 0 && len < NAME_SIZE;
}

bool parse_containerd_spec(struct cursor file, const char *id, struct container_names *out)
{
	struct cursor annotations = json_member(file, "annotations");

	if (get_name(annotations, "io.kubernetes.cri.sandbox-name", out->pod)) {
		get_name(annotations, "io.kubernetes.cri.sandbox-namespace", out->namespace);
		if (has_text(annotations, "io.kubernetes.cri.container-type", "sandbox"))
			strcpy(out->container, SANDBOX);
		else
			get_name(annotations, "io.kubernetes.cri.container-name", out->container);
		return true;
	}
	if (get_name(annotations, "nerdctl/name", out->container))
		return true;
	/* With ctr, the id is the name that the user chose. */
	return !cgroup_container_id(id) && !json_member(file, "ociVersion").overrun &&
	       snprintf(out->container, NAME_SIZE, "%s", id) < NAME_SIZE;
}

bool parse_crio_spec(struct cursor file, const char *id, struct container_names *out)
{
	struct cursor annotations = json_member(file, "annotations");

	(void)id;
	/* Podman keeps such a file in the same place. */
	return !has_text(annotations, "io.container.manager", "libpod") &&
	       parse_kubelet_labels(annotations, out);
}

bool parse_podman_list(struct cursor file, const char *id, struct container_names *out)
{
	for (struct cursor item = json_first_item(file); !item.overrun;
	     item = json_next_item(item)) {
		if (has_text(item, "id", id))
			return json_get_text(json_first_item(json_member(item, "names")),
					     out->container, NAME_SIZE);
	}
	return false;
}

bool parse_toml_text(struct cursor file, const char *key, char *out, size_t size)
{
	scoped(free_pointer) char *text = estrndup((const char *)file.data, file.len);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		const char *at = text_after(line + strspn(line, " \t"), key);

		if (!at || !(at = text_after(at + strspn(at, " \t"), "=")))
			continue;
		at += strspn(at, " \t");
		const char *end = *at == '"' || *at == '\'' ? strchr(at + 1, *at) : NULL;

		return end && end > at + 1 && (size_t)(end - at) <= size &&
		       snprintf(out, size, "%.*s", (int)(end - at - 1), at + 1);
	}
	return false;
}
