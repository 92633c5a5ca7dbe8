#include "daemon/names/containers.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "daemon/files/find_file.h"
#include "daemon/names/json.h"
#include "libbase/os/file.h"
#include "libbase/text/container_id.h"
#include "libbase/text/text.h"

#define LARGEST_FILE (4 << 20)
#define BUNDLES "io.containerd.runtime.v2.task"

static const char *const usual_dirs[] = {
	"/run/containerd",
	"/var/lib/docker",
	"/run/containers/storage",
	"/var/lib/containers/storage",
	"/run/k3s/containerd", /* RKE2's too */
	"/run/k0s/containerd",
	"/var/snap/microk8s/common/run/containerd",
	"/var/snap/docker/common/var-lib-docker",
};

struct search {
	int root;
	uid_t user; /* of a rootless container; otherwise 0 */
	char id[NAME_SIZE];
	char only_namespace[NAME_SIZE]; /* containerd's, for an id that is not unique without it */
	struct buf file;
	struct container_names *out;
};

static void search_release(struct search *s)
{
	fd_close(&s->root);
	buf_release(&s->file);
}

/* A user can put any link in their own directories, so only their own files are read there. */
static bool load(struct search *s, const char *path)
{
	scoped(fd_close) int found = find_in_root(s->root, path);
	struct stat st;

	if (found < 0 || fstat(found, &st) != 0 || !S_ISREG(st.st_mode) ||
	    (s->user && st.st_uid != s->user))
		return false;
	scoped(fd_close) int fd = file_reopen(found);

	s->file.len = 0;
	return fd >= 0 && !failed(fd_read_all(fd, LARGEST_FILE, &s->file));
}

PRINTF(3) static bool try_file(struct search *s, state_parser *parse, const char *format, ...)
{
	scoped(free_pointer) char *path = FORMATTED(format);

	*s->out = (struct container_names){ 0 };
	return load(s, path) && parse(cursor_of(&s->file), s->id, s->out);
}

static void list(const struct search *s, const char *path, struct texts *out)
{
	scoped(fd_close) int dir = find_in_root(s->root, path);

	if (dir >= 0)
		dir_list_sorted(dir, ".", out);
}

static bool try_containerd(struct search *s, const char *dir)
{
	scoped(free_pointer) char *bundles = eformat("%s/" BUNDLES, dir);
	scoped(texts_release) struct texts namespaces = { 0 };

	if (*s->only_namespace)
		texts_add(&namespaces, "%s", s->only_namespace);
	else if (!s->user)
		list(s, bundles, &namespaces);
	vec_each(namespace, &namespaces) {
		if (try_file(s, parse_containerd_spec, "%s/%s/%s/config.json", bundles, *namespace,
			     s->id))
			return true;
	}
	return false;
}

static bool try_docker(struct search *s, const char *dir)
{
	scoped(texts_release) struct texts names = { 0 };

	if (try_file(s, parse_docker_config, "%s/containers/%s/config.v2.json", dir, s->id))
		return true;
	if (!s->user)
		list(s, dir, &names);
	vec_each(name, &names) { /* with userns-remap, all is below UID.GID */
		if (isdigit((uint8_t) * *name) &&
		    try_file(s, parse_docker_config, "%s/%s/containers/%s/config.v2.json", dir,
			     *name, s->id))
			return true;
	}
	return false;
}

/* CRI-O and Podman share the layout of containers/storage. */
static bool try_storage(struct search *s, const char *dir)
{
	static const char *const drivers[] = { "overlay", "btrfs", "zfs", "vfs" };

	for (size_t i = 0; i < ARRAY_LEN(drivers); i++) {
		scoped(free_pointer) char *store = eformat("%s/%s-containers", dir, drivers[i]);

		if (try_file(s, parse_crio_spec, "%s/%s/userdata/config.json", store, s->id) ||
		    try_file(s, parse_podman_list, "%s/volatile-containers.json", store) ||
		    try_file(s, parse_podman_list, "%s/containers.json", store))
			return true;
	}
	return false;
}

static void add_configured_dirs(struct search *s, struct texts *dirs)
{
	static const struct {
		const char *file, *key;
	} settings[] = { { "/etc/containerd/config.toml", "state" },
			 { "/etc/containers/storage.conf", "runroot" },
			 { "/etc/containers/storage.conf", "graphroot" } };
	char dir[PATH_MAX];

	if (load(s, "/etc/docker/daemon.json") &&
	    json_get_text(json_member(cursor_of(&s->file), "data-root"), dir, sizeof(dir)))
		texts_add_once(dirs, "%s", dir);
	for (size_t i = 0; i < ARRAY_LEN(settings); i++) {
		if (load(s, settings[i].file) &&
		    parse_toml_text(cursor_of(&s->file), settings[i].key, dir, sizeof(dir)))
			texts_add_once(dirs, "%s", dir);
	}
}

/* getpwuid() might ask a directory server, so this reads only the local file. */
static void add_users_dirs(const struct search *s, struct texts *dirs)
{
	scoped(fd_close) int found = find_in_root(s->root, "/etc/passwd");
	scoped(fd_close) int fd = found < 0 ? -1 : file_reopen(found);
	scoped(buf_release) struct buf text = { 0 };

	if (fd >= 0)
		error_free(fd_read_all(fd, LARGEST_FILE, &text));
	/* NAME:PASSWORD:UID:GID:COMMENT:HOME:SHELL */
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		const char *fields[6];

		for (size_t i = 0; i < ARRAY_LEN(fields); i++)
			fields[i] = strsep(&line, ":");
		if (fields[5] && strtoul(fields[2], NULL, 10) == s->user) {
			texts_add(dirs, "%s/.local/share/containers/storage", fields[5]);
			texts_add(dirs, "%s/.local/share/docker", fields[5]);
			break;
		}
	}
	texts_add(dirs, "/run/user/%u/containers", s->user);
}

static bool try_root(struct search *s, const char *root, const char *more_dirs)
{
	scoped(texts_release) struct texts dirs = { 0 };

	fd_close(&s->root);
	s->root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (s->root < 0)
		return false;
	text_split(more_dirs ?: "", &dirs);
	if (s->user)
		add_users_dirs(s, &dirs);
	else
		add_configured_dirs(s, &dirs);
	for (size_t i = 0; !s->user && i < ARRAY_LEN(usual_dirs); i++)
		texts_add_once(&dirs, "%s", usual_dirs[i]);
	vec_each(dir, &dirs) {
		if (try_containerd(s, *dir) ||
		    (!*s->only_namespace && (try_docker(s, *dir) || try_storage(s, *dir))))
			return true;
	}
	return false;
}

/* Without an id of 64 digits, it can only be containerd's /NAMESPACE/ID, which is not systemd's. */
bool cgroup_may_be_container(const char *cgroup)
{
	return cgroup_container_id(cgroup) ||
	       (*cgroup == '/' && strchr(cgroup + 1, '/') && !strstr(cgroup, ".slice/"));
}

static bool find_id(struct search *s, const char *cgroup)
{
	const char *id = cgroup_container_id(cgroup);
	const char *manager = strstr(cgroup, "/user@");
	scoped(free_pointer) char *parent = estrdup(cgroup);

	if (id) {
		/* Users name the cgroups below their own systemd, and could give any id there. */
		s->user = manager && manager < id
				  ? (uid_t)strtoul(manager + strlen("/user@"), NULL, 10)
				  : 0;
		memcpy(s->id, id, CONTAINER_ID_SIZE);
		return true;
	}
	*strrchr(parent, '/') = 0;
	return snprintf(s->id, NAME_SIZE, "%s", path_base(cgroup)) < NAME_SIZE &&
	       snprintf(s->only_namespace, NAME_SIZE, "%s", path_base(parent)) < NAME_SIZE &&
	       *s->only_namespace;
}

bool container_look_up(const char *cgroup, const char *more_dirs, struct container_names *out)
{
	scoped(search_release) struct search s = { .root = -1, .out = out };
	struct stat ours;

	if (!cgroup_may_be_container(cgroup) || !find_id(&s, cgroup))
		return false;
	/* A daemon that is in a container itself reaches the host's files through its first
	 * process. */
	bool is_found = try_root(&s, "/", more_dirs) ||
			(stat("/", &ours) == 0 && !file_is_at("/proc/1/root", &ours) &&
			 try_root(&s, "/proc/1/root", more_dirs));

	if (s.user) /* they would be the user's own word, and could pass for a cluster's */
		*out->pod = *out->namespace = 0;
	return is_found;
}
