#include "libbase/os/cpus.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define HIGHEST_CPU 65535

static bool parse_range(char *item, struct cpu_list *out)
{
	char *dash = strchr(item, '-');
	uint64_t first;
	uint64_t last;

	if (dash)
		*dash = 0;
	if (failed(parse_integer(item, 0, HIGHEST_CPU, &first)) ||
	    failed(parse_integer(dash ? dash + 1 : item, first, HIGHEST_CPU, &last)))
		return false;
	if (out->len + (last - first) > 2 * (size_t)HIGHEST_CPU)
		return false;
	while (first <= last)
		vec_add(out, (int)first++);
	return true;
}

struct error *cpus_parse(const char *text, struct cpu_list *out)
{
	scoped(texts_release) struct texts items = { 0 };

	text_split(text, &items);
	bool good = items.len > 0;

	vec_each(item, &items)
		good = good && parse_range(*item, out);
	if (!good)
		return error_remedy(
			error_usage("'%.200s' is not a list of CPUs", text),
			"write numbers and ranges up to %d, such as 0,2-5, and each CPU once",
			HIGHEST_CPU);
	return NULL;
}

struct error *cpus_online(struct cpu_list *out)
{
	scoped(buf_release) struct buf list = { 0 };
	struct error *err = file_read(AT_FDCWD, "/sys/devices/system/cpu/online", 1 << 20, &list);

	if (err)
		return error_remedy(err, "mount sysfs on /sys");
	char *text = buf_text(&list);

	text[strcspn(text, "\n")] = 0;
	return cpus_parse(text, out);
}

bool cpus_contain(const struct cpu_list *cpus, int cpu)
{
	vec_each(member, cpus) {
		if (*member == cpu)
			return true;
	}
	return false;
}

void cpus_release(struct cpu_list *cpus)
{
	vec_release(cpus);
}
