#include "events/spec/tracepoint.h"

#include <fnmatch.h>
#include <linux/mount.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define DIRECTORY (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

/* Opens the events directory through a detached mount of tracefs. Needs Linux 5.2. */
static int open_detached(void)
{
	scoped(fd_close) int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0 || syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
		return -1;
	scoped(fd_close) int mount =
		(int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	return mount < 0 ? -1 : openat(mount, "events", DIRECTORY);
}

struct error *tracepoints_open(int *out)
{
	*out = open("/sys/kernel/tracing/events", DIRECTORY);
	int errnum = errno;

	if (*out < 0)
		*out = open("/sys/kernel/debug/tracing/events", DIRECTORY);
	if (*out < 0 && errnum == ENOENT)
		*out = open_detached();
	if (*out >= 0)
		return NULL;
	return error_remedy(error_os(errnum, "cannot read the tracepoints in /sys/kernel/tracing"),
			    geteuid() ? "run as root"
				      : "run 'mount -t tracefs tracefs /sys/kernel/tracing'");
}

void tracepoints_list(int dir, const char *glob, struct texts *out)
{
	scoped(texts_release) struct texts systems = { 0 };
	scoped(free_pointer) char *of_system = estrndup(glob, strcspn(glob, ":"));

	dir_list_sorted(dir, ".", &systems);
	vec_each(system, &systems) {
		scoped(texts_release) struct texts names = { 0 };

		/* The events under ftrace are the tracer's own records, not tracepoints. */
		if (streq(*system, "ftrace") || fnmatch(of_system, *system, FNM_CASEFOLD) != 0)
			continue;
		dir_list_sorted(dir, *system, &names);
		vec_each(name, &names) {
			scoped(free_pointer) char *whole = eformat("%s:%s", *system, *name);

			if (!streq(*name, "enable") && !streq(*name, "filter") &&
			    fnmatch(glob, whole, FNM_CASEFOLD) == 0)
				vec_add(out, TAKE(whole));
		}
	}
}

static struct error *read_file(int dir, const char *name, const char *file, struct buf *out)
{
	scoped(free_pointer) char *path = eformat("%s/%s", name, file);

	path[strcspn(path, ":")] = '/';
	return file_read(dir, path, 1 << 20, out);
}

struct error *tracepoint_encode(int dir, const char *name, struct event *out)
{
	scoped(buf_release) struct buf id = { 0 };
	struct error *err = read_file(dir, name, "id", &id);

	if (err)
		return error_remedy(err, "run as root");
	snprintf(out->name, sizeof(out->name), "%s", name);
	out->kind = EVENT_TRACEPOINT;
	out->encodings[0] = (struct encoding){ PERF_TYPE_TRACEPOINT,
					       { strtoull(buf_text(&id), NULL, 10) },
					       "" };
	out->encoding_count = 1;
	return NULL;
}

char *tracepoint_describe(int dir, const char *name)
{
	scoped(buf_release) struct buf format = { 0 };
	struct buf text = { 0 };
	const char *separator = ", which knows ";

	buf_puts(&text, "a tracepoint");
	error_free(read_file(dir, name, "format", &format));
	/* Each field is declared as in C: "field:char comm[16];" */
	for (char *at = buf_text(&format), *end;
	     (at = strstr(at, "\tfield:")) && (end = strchr(at, ';')); at = end + 1) {
		*end = 0;
		char *field = strrchr(at, ' ') ? strrchr(at, ' ') + 1 : end;

		if (!*field || text_after(field, "common_") || text_after(field, "__"))
			continue;
		buf_printf(&text, "%s%.*s", separator, (int)strcspn(field, "["), field);
		separator = ", ";
	}
	return buf_text(&text);
}
