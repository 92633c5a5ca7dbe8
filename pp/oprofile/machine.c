/* Processors as OProfile names and numbers them. */
#include <stdio.h>
#include <sys/utsname.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/oprofile/session.h"

#define RENUMBERED 0x13 /* the version of sample files from OProfile 1.0 on */
#define NONE UINT32_MAX

static const struct {
	uint32_t before, after;
	struct op_machine machine;
} known[] = {
	{ 4, 4, { "timer", "timer", "CPU with timer interrupt", 0 } },
	{ 10, 6, { "x86-64", "hammer", "AMD64 processors", 0 } },
	{ 40, 32, { "i386", "core_2", "Core 2", 0 } },
	{ 52, 41, { "i386", "arch_perfmon", "Intel Architectural Perfmon", 0 } },
	{ 56, 44, { "i386", "core_i7", "Intel Core/i7", 0 } },
	{ 59, 47, { "i386", "nehalem", "Intel Nehalem microarchitecture", 0 } },
	{ 66, 54, { "i386", "westmere", "Intel Westmere microarchitecture", 0 } },
	{ 69, 57, { "i386", "sandybridge", "Intel Sandy Bridge microarchitecture", 0 } },
	{ 75, 63, { "i386", "ivybridge", "Intel Ivy Bridge microarchitecture", 0 } },
	{ 79, 67, { "i386", "haswell", "Intel Haswell microarchitecture", 0 } },
	{ 81, 69, { "x86-64", "generic", "AMD64 generic", 0 } },
	{ NONE, 77, { "i386", "broadwell", "Intel Broadwell microarchitecture", 0 } },
	{ NONE, 80, { "i386", "skylake", "Intel Skylake microarchitecture", 0 } },
};

void op_machine_of_file(uint32_t version, uint32_t number, struct op_machine *out)
{
	*out = (struct op_machine){ "unknown", "unknown", "", 0 };
	snprintf(out->name, sizeof(out->name), "OProfile's type %u", number);
	for (size_t i = 0; i < ARRAY_LEN(known); i++) {
		if (number != NONE &&
		    number == (version >= RENUMBERED ? known[i].after : known[i].before))
			*out = known[i].machine;
	}
}

uint32_t op_machine_renumber(uint32_t old_number)
{
	for (size_t i = 0; i < ARRAY_LEN(known); i++) {
		if (old_number == known[i].before)
			return known[i].after;
	}
	return NONE;
}

static const char *field(const char *text, const char *label)
{
	const char *line = strstr(text, label);
	const char *colon = line ? strchr(line, ':') : NULL;

	return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

void op_machine_here(struct op_machine *out)
{
	scoped(buf_release) struct buf text = { 0 };
	scoped(free_pointer) char *khz =
		file_first_line(AT_FDCWD, "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq");
	struct utsname system = { 0 };

	error_free(file_read(AT_FDCWD, "/proc/cpuinfo", 16 << 20, &text));
	uname(&system);
	const char *model = *field(buf_text(&text), "model name")
				    ? field(buf_text(&text), "model name")
				    : system.machine;

	*out = (struct op_machine){ .processor = "generic" };
	snprintf(out->family, sizeof(out->family), "%.15s",
		 streq(system.machine, "x86_64") ? "x86-64" : system.machine);
	snprintf(out->name, sizeof(out->name), "%.*s", (int)MIN(strcspn(model, "\n"), 90), model);
	out->mhz = khz ? strtod(khz, NULL) / 1000 : strtod(field(buf_text(&text), "cpu MHz"), NULL);
}
