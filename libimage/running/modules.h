/* The modules that the running kernel has loaded. */
#pragma once

#include "libimage/facts.h"

struct module {
	char name[64];
	uint64_t start, size; /* the size may reach beyond its code, even into the next module */
	uint64_t instance;    /* differs each time that it is loaded; 0 if it is not ready */
	bool is_starting;
};

struct modules {
	struct module *at;
	size_t len, cap;
};

/* Lists the modules by address. The list is empty if this process may not see the addresses. */
void modules_list(struct modules *out);
void modules_release(struct modules *modules);
uint64_t module_instance(const char *name);
/* Returns the address of a module's section, or 0 if there is no such section. */
uint64_t module_section(const char *name, const char *section);
/* Whether a file has the name of a module, which may be in brackets. */
bool is_module_file(const char *file, const char *bracketed);
uint64_t module_init_size(const char *name);
void module_build_id(const char *name, struct image_facts *out);

/* perf events do not report modules, but these counters change when one is loaded or unloaded. */
struct module_signs {
	uint64_t uevents, directories;
};

struct module_watch {
	int uevents, directory;
};

/* Returns false, with nothing to close, for a kernel without modules. */
bool module_watch_open(struct module_watch *watch);
struct module_signs module_watch_read(const struct module_watch *watch); /* cheap */
void module_watch_close(struct module_watch *watch);
