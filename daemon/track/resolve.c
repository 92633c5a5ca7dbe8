#include "daemon/track/resolve.h"

#include "libbase/clock.h"

void locator_init(struct locator *locator, const struct tracker_config *config)
{
	*locator = (struct locator){ .config = config,
				     .kernel = mapped_file_new(KERNEL_PATH, &(struct mapping){ 0 }),
				     .unknown = mapped_file_new(UNKNOWN_PATH,
								&(struct mapping){ 0 }) };
}

void locator_tidy(struct locator *locator)
{
	while (locator->retired.len)
		mapped_file_unref(locator->retired.at[--locator->retired.len]);
}

void locator_release(struct locator *locator)
{
	locator_tidy(locator);
	vec_release(&locator->retired);
	mapped_file_unref(locator->kernel);
	mapped_file_unref(locator->unknown);
}

int64_t backoff(uint32_t attempts)
{
	return 100 * MILLISECOND << MIN(attempts, 10);
}

static void renew(struct mapped_file **file, uint32_t attempts)
{
	struct mapped_file *old = *file;

	*file = mapped_file_renew(old);
	(*file)->attempts = attempts;
	mapped_file_unref(old);
}

static struct mapped_file *sampled(struct locator *locator, struct mapped_file **file,
				   const struct process *process, const struct record *record)
{
	/* The first sample may have come from a child that was gone before anyone could look. */
	if (atomic_load_explicit(&(*file)->worth_retrying, memory_order_relaxed) &&
	    record->time > (*file)->sampled_at + backoff((*file)->attempts)) {
		vec_add(&locator->retired, mapped_file_ref(*file));
		renew(file, (*file)->attempts + 1);
	}
	atomic_store_explicit(&(*file)->last_sampled_at, record->time, memory_order_relaxed);
	if (!(*file)->sampled_at) {
		(*file)->sampled_at = MAX(record->time, 1);
		(*file)->witnesses[WITNESS_THREAD] = record->tid;
		(*file)->witnesses[WITNESS_PROCESS] = record->pid;
		memcpy((*file)->witnesses + WITNESS_PARENT, process->elders,
		       sizeof(process->elders));
		locator->requests++;
		locator->config->identify(locator->config->context, *file);
	}
	return *file;
}

struct location locate(struct locator *locator, struct process *process,
		       const struct record *record, enum cpu_mode mode, uint64_t address)
{
	struct region *region = NULL;

	if (mode == MODE_KERNEL && locator->config->recorded_kernel) {
		region = space_find(locator->config->recorded_kernel, address);
	} else if (mode == MODE_KERNEL) {
		if (locator->config->kernel)
			region = kernel_map_find(locator->config->kernel, address, record->time);
		if (!region)
			return (struct location){
				sampled(locator, &locator->kernel, process, record), address
			};
	} else if (mode == MODE_USER) {
		region = space_find(&process->space, address);
	}
	if (!region || record->time < region->valid_from)
		return (struct location){ 0 };
	if (mapped_file_is_jit(region->file))
		return (struct location){ sampled(locator, process_jit(process), process, record),
					  address };
	return (struct location){ sampled(locator, &region->file, process, record),
				  region_offset(region, address) };
}

struct location locate_data(struct locator *locator, struct process *process,
			    const struct record *record)
{
	uint64_t address = record->sample.data;
	struct space *recorded = locator->config->recorded_kernel;

	if (address >> 63 && !recorded)
		return (struct location){ sampled(locator, &locator->kernel, process, record),
					  address };
	struct region *below = space_previous(address >> 63 ? recorded : &process->space, address);

	if (!below || (below->file->kind != DB_IMAGE_ELF && below->file->kind != DB_IMAGE_KERNEL) ||
	    record->time < below->valid_from)
		return (struct location){ 0 };
	return (struct location){ sampled(locator, &below->file, process, record),
				  region_offset(below, address) };
}

static void renew_space(struct space *space)
{
	vec_each(region, &space->regions) {
		if (region->file->sampled_at)
			renew(&region->file, 0);
	}
}

void locator_renew(struct locator *locator, struct processes *all)
{
	renew(&locator->kernel, 0);
	if (locator->config->kernel)
		kernel_map_forget(locator->config->kernel);
	intmap_each(slot, &all->by_pid) {
		struct process *process = slot->value;

		renew_space(&process->space);
		mapped_file_unref(TAKE(process->jit));
	}
}
