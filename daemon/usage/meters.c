#include "daemon/usage/meters.h"

#include "daemon/proc/cgroups.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define MICROSECOND 1000

void hierarchies_find(struct hierarchies *out)
{
	scoped(cgroups_release) struct cgroups cgroups = { 0 };

	cgroups_init(&cgroups);
	const char *mount = cgroups.whole ?: cgroups.mount;

	if (!mount)
		return;
	/* Wherever there are several hierarchies, they are mounted side by side. */
	bool are_several = cgroups.is_v1 || text_ends_with(mount, "/unified");
	int parent = (int)(path_base(mount) - mount);

	out->unified = are_several ? eformat("%.*sunified", parent, mount) : estrdup(mount);
	out->cpu = are_several ? eformat("%.*scpu", parent, mount) : NULL;
}

void hierarchies_release(struct hierarchies *hierarchies)
{
	free(TAKE(hierarchies->unified));
	free(TAKE(hierarchies->cpu));
}

static bool number_after(const char *text, const char *label, uint64_t unit, uint64_t *out)
{
	const char *found = strstr(text, label);

	*out = found ? unit * strtoull(found + strlen(label), NULL, 10) : 0;
	return found;
}

/* A quota may be set on any ancestor. Returns the file of the nearest one that has a quota, or else
 * that of the cgroup itself, which may get one. */
static char *find_quota(const char *mount, const char *cgroup)
{
	for (const char *end = cgroup + strlen(cgroup); end > cgroup;
	     end = memrchr(cgroup, '/', (size_t)(end - cgroup))) {
		scoped(free_pointer) char *file =
			eformat("%s%.*s/cpu.stat", mount, (int)(end - cgroup), cgroup);
		char text[1024];
		uint64_t periods;

		if (file_read_start(AT_FDCWD, file, text, sizeof(text)) &&
		    number_after(text, "nr_periods ", 1, &periods) && periods)
			return TAKE(file);
	}
	return eformat("%s%s/cpu.stat", mount, cgroup);
}

void meters_locate(const struct hierarchies *hierarchies, uint32_t pid, char *files[DB_USAGE_COUNT])
{
	static const char *const resources[] = { "cpu", "io", "memory" };
	scoped(buf_release) struct buf text = { 0 };

	if (!hierarchies->unified)
		return;
	const char *cgroup = cgroup_of_process(NULL, pid, &text);

	for (size_t i = 0; cgroup && *cgroup == '/' && cgroup[1] && i < ARRAY_LEN(resources); i++)
		files[DB_USAGE_CPU_PRESSURE + i] =
			eformat("%s%s/%s.pressure", hierarchies->unified, cgroup, resources[i]);
	const char *mount = hierarchies->unified;

	if (hierarchies->cpu && access(hierarchies->cpu, F_OK) == 0) {
		mount = hierarchies->cpu;
		cgroup = cgroup_of_process("cpu", pid, &text);
	}
	if (cgroup && *cgroup == '/' && cgroup[1])
		files[DB_USAGE_THROTTLED] = find_quota(mount, cgroup);
}

bool meter_read(const char *file, uint64_t *out)
{
	char text[1024];

	/* The first total of a pressure file is the time in which some task waited. */
	return file_read_start(AT_FDCWD, file, text, sizeof(text)) &&
	       (number_after(text, "total=", MICROSECOND, out) ||
		number_after(text, "throttled_usec ", MICROSECOND, out) ||
		number_after(text, "throttled_time ", 1, out));
}
