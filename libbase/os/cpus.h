/* Lists of CPU numbers. */
#pragma once

#include "libbase/error.h"

struct cpu_list {
	int *at;
	size_t len, cap;
};

/* Appends the CPUs of a list such as "0,2-5". */
MUST_USE struct error *cpus_parse(const char *text, struct cpu_list *out);
MUST_USE struct error *cpus_online(struct cpu_list *out);
bool cpus_contain(const struct cpu_list *cpus, int cpu);
void cpus_release(struct cpu_list *cpus);
