#include "events/pmu.h"

#include <stdio.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

static char *read_line(const char *root, const char *pmu, const char *name)
{
	scoped(free_pointer) char *path = eformat("%s/%s/%s", root, pmu, name);

	return file_first_line(AT_FDCWD, path);
}

static int cores_first(const void *left, const void *right)
{
	const struct pmu *a = left;
	const struct pmu *b = right;

	return a->is_core != b->is_core ? b->is_core - a->is_core : strverscmp(a->name, b->name);
}

static bool is_the_kernels(const char *name)
{
	static const char *const names[] = { "software", "tracepoint", "breakpoint", "kprobe",
					     "uprobe" };

	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		if (streq(name, names[i]))
			return true;
	}
	return false;
}

void pmus_load(const char *root, struct pmus *out)
{
	scoped(texts_release) struct texts names = { 0 };

	*out = (struct pmus){ .root = root };
	dir_list_sorted(AT_FDCWD, root, &names);
	vec_each(name, &names) {
		scoped(free_pointer) char *type = read_line(root, *name, "type");
		scoped(free_pointer) char *cpus = read_line(root, *name, "cpus");
		scoped(free_pointer) char *mask = read_line(root, *name, "cpumask");
		uint64_t number;

		if (!type || failed(parse_integer(type, 0, UINT32_MAX, &number)) ||
		    is_the_kernels(*name) || strlen(*name) >= PMU_NAME_SIZE)
			continue;
		struct pmu *pmu = vec_add(out, { .type = (uint32_t)number,
						 .is_core = cpus || streq(*name, "cpu"),
						 .has_own_cpus = cpus || mask });

		snprintf(pmu->name, sizeof(pmu->name), "%s", *name);
		out->cores += pmu->is_core;
	}
	vec_sort(out, cores_first);
	if (out->cores == 1)
		out->at->has_own_cpus = false;
}

void pmus_release(struct pmus *pmus)
{
	vec_release(pmus);
}

const struct pmu *pmus_find(const struct pmus *pmus, const char *name)
{
	vec_each(pmu, pmus) {
		if (strcasecmp(pmu->name, name) == 0)
			return pmu;
	}
	return NULL;
}

void pmu_list(const struct pmus *pmus, const struct pmu *pmu, const char *directory,
	      struct texts *out)
{
	scoped(free_pointer) char *path = eformat("%s/%s/%s", pmus->root, pmu->name, directory);
	scoped(texts_release) struct texts names = { 0 };

	dir_list_sorted(AT_FDCWD, path, &names);
	vec_each(name, &names) {
		if (!strchr(*name, '.')) /* an event's .scale, .unit and the like */
			vec_add(out, TAKE(*name));
	}
}

char *pmu_read(const struct pmus *pmus, const struct pmu *pmu, const char *directory,
	       const char *name)
{
	scoped(free_pointer) char *path = eformat("%s/%s/%s", pmus->root, pmu->name, directory);
	scoped(free_pointer) char *found = dir_find_any_case(AT_FDCWD, path, name);

	return found ? file_first_line(AT_FDCWD, found) : NULL;
}

struct encoding pmu_encoding(const struct pmu *pmu)
{
	struct encoding encoding = { .type = pmu->type };

	if (pmu->has_own_cpus)
		memcpy(encoding.pmu, pmu->name, sizeof(encoding.pmu));
	return encoding;
}

struct error *pmu_set_field(struct encoding *encoding, const char *format, uint64_t value)
{
	static const char *const words[] = { "config:", "config1:", "config2:" };
	/* Bit lists have the syntax of CPU lists. */
	scoped(cpus_release) struct cpu_list bits = { 0 };
	size_t word = 0;

	while (word < ARRAY_LEN(words) && !text_after(format, words[word]))
		word++;
	if (word == ARRAY_LEN(words) || failed(cpus_parse(strchr(format, ':') + 1, &bits)) ||
	    bits.len > 64)
		return error_failed("its format, '%s', is one that Everprof cannot set", format);
	if (bits.len < 64 && value >> bits.len)
		return error_usage("0x%" PRIx64 " does not fit its %zu bit%s", value, bits.len,
				   plural(bits.len));
	vec_each(bit, &bits) {
		uint64_t mask = UINT64_C(1) << *bit % 64;

		encoding->config[word] = (encoding->config[word] & ~mask) | (value & 1 ? mask : 0);
		value >>= 1;
	}
	return NULL;
}

static bool serves(const char *root, const char *pmu, int cpu)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };
	scoped(free_pointer) char *list = read_line(root, pmu, "cpus");

	if (!list)
		list = read_line(root, pmu, "cpumask");
	return list && !failed(cpus_parse(list, &cpus)) && cpus_contain(&cpus, cpu);
}

const struct encoding *encoding_for_cpu(const char *root, const struct event *event, int cpu)
{
	for (size_t i = 0; i < event->encoding_count; i++) {
		const struct encoding *encoding = &event->encodings[i];

		if (!*encoding->pmu || serves(root, encoding->pmu, cpu))
			return encoding;
	}
	return NULL;
}
