#include "daemon/proc/kernel_map.h"

#include "libbase/clock.h"
#include "libimage/running/bpf.h"
#include "libimage/running/modules.h"

struct kernel_map {
	struct address_space programs, modules;
	struct address_space departed; /* the modules that were gone at the last check */
	int64_t looked_at;
	bool knows_programs, has_modules, is_settled;
	struct module_watch watch;
	struct module_signs signs;
};

struct kernel_map *kernel_map_new(void)
{
	struct kernel_map *map = ecalloc(1, sizeof(*map));

	map->has_modules = module_watch_open(&map->watch);
	return map;
}

void kernel_map_forget(struct kernel_map *map)
{
	address_space_release(&map->programs);
	address_space_release(&map->modules);
	address_space_release(&map->departed);
	map->looked_at = 0;
	map->knows_programs = map->is_settled = false;
}

void kernel_map_free(struct kernel_map *map)
{
	kernel_map_forget(map);
	if (map->has_modules)
		module_watch_close(&map->watch);
	free(map);
}

static void add_program(struct kernel_map *map, const char *name, uint64_t start, uint64_t end,
			int64_t since)
{
	struct mapping mapping = { .start = start, .end = end };

	address_space_map(
		&map->programs,
		(struct region){ start, end, since,
				 mapped_file_of_kind(DB_IMAGE_BPF, BPF_PATH, name, &mapping) });
}

void kernel_map_feed(struct kernel_map *map, const struct record *record)
{
	const struct mapping *mapping = &record->mapping;

	if (record->kind == RECORD_LOST) {
		address_space_release(&map->programs);
		map->knows_programs = false;
	} else if (record->kind == RECORD_BPF && mapping->end == mapping->start) {
		address_space_unmap(&map->programs, mapping->start);
	} else if (record->kind == RECORD_BPF) {
		add_program(map, record->text, mapping->start, mapping->end, 0);
	}
}

static bool overlaps(const struct address_space *space, uint64_t start, uint64_t end)
{
	const struct region *next = address_space_next(space, start);

	return next && next->start < end;
}

static void on_function(void *context, const struct bpf_function *function)
{
	struct kernel_map *map = context;
	uint64_t end = function->start + function->size;

	if (!overlaps(&map->programs, function->start, end))
		add_program(map, function->name, function->start, end, function->loaded_at);
}

/* `zero` is the address that becomes `offset`. */
static struct region new_region(const struct module *module, struct region bounds, uint64_t zero,
				uint64_t offset)
{
	scoped(free_pointer) char *path = eformat("[%s]", module->name);
	struct mapping mapping = { bounds.start, bounds.end, offset + (bounds.start - zero),
				   .inode = module->instance };
	struct image_facts facts = { 0 };

	module_build_id(module->name, &facts);
	bounds.file = mapped_file_of_kind(DB_IMAGE_MODULE, path, facts.build_id, &mapping);
	return bounds;
}

/* Carries a module's region over from the last check, or creates it. A new region is valid from
 * INT64_MAX until date_changes() dates it. */
static void add_module(struct kernel_map *map, const struct module *module, bool is_init)
{
	uint64_t start = is_init ? module_section(module->name, ".init.text") : module->start;
	struct region region = { start,
				 start + (is_init ? module_init_size(module->name) : module->size),
				 INT64_MAX, NULL };
	const struct region *old = address_space_find(&map->departed, start);

	if (!start || !module->instance)
		return;
	if (old && old->file->mapping.inode == module->instance &&
	    old->file->mapping.start == start) {
		region.valid_from = old->valid_from;
		region.file = mapped_file_ref(old->file);
		address_space_unmap(&map->departed, start);
	} else if (is_init) {
		region = new_region(module, region, start, MODULE_INIT_ADDRESS);
	} else {
		uint64_t text = module_section(module->name, ".text");

		region = new_region(module, region, text ? text : start, 0);
	}
	/* Where sizes overlap, the code is that of the module which starts last. */
	const struct region *next = address_space_next(&map->modules, start);

	if (next && next->start <= start)
		next = address_space_next(&map->modules, next->end);
	if (next)
		region.end = MIN(region.end, next->start);
	address_space_map(&map->modules, region);
}

static void list_modules(struct kernel_map *map)
{
	scoped(modules_release) struct modules modules = { 0 };

	modules_list(&modules);
	map->departed = map->modules;
	map->modules = (struct address_space){ 0 };
	map->is_settled = true;
	vec_each(module, &modules)
		add_module(map, module, false);
	vec_each(module, &modules) {
		if (module->is_starting) {
			add_module(map, module, true);
			map->is_settled = false;
		}
	}
}

/* Dates the modules that were loaded between two checks. Samples from that interval count for a
 * module only where no other module can have been. */
static void date_changes(struct kernel_map *map, uint64_t uevents, int64_t before)
{
	uint64_t changes = map->departed.count;

	address_space_each(region, &map->modules)
		changes += region->valid_from == INT64_MAX;
	/* A module that was loaded and unloaded unseen leaves two uevents. */
	bool saw_all = !before || uevents < changes + 2;

	address_space_each(region, &map->modules) {
		if (region->valid_from == INT64_MAX)
			region->valid_from =
				saw_all && !overlaps(&map->departed, region->start, region->end)
					? before
					: map->looked_at;
	}
	if (!saw_all)
		address_space_release(&map->departed);
}

static void look(struct kernel_map *map)
{
	int64_t before = map->looked_at;

	if (!map->has_modules) {
		map->looked_at = INT64_MAX;
		return;
	}
	map->looked_at = clock_monotonic();
	struct module_signs signs = module_watch_read(&map->watch);

	address_space_release(&map->departed);
	if (map->is_settled && memcmp(&signs, &map->signs, sizeof(signs)) == 0)
		return;
	list_modules(map);
	date_changes(map, signs.uevents - map->signs.uevents, before);
	map->signs = signs;
}

struct region *kernel_map_find(struct kernel_map *map, uint64_t address, int64_t time)
{
	if (!map->knows_programs) {
		bpf_each_function(on_function, map);
		map->knows_programs = true;
	}
	if (time > map->looked_at)
		look(map);
	struct region *region = address_space_find(&map->programs, address);

	if (!region)
		region = address_space_find(&map->modules, address);
	if (!region)
		region = address_space_find(&map->departed, address);
	return region && time >= region->valid_from ? region : NULL;
}
