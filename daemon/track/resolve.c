#include "daemon/track/resolve.h"

#include "libbase/clock.h"

void resolver_init(struct resolver *resolver, const struct tracker_config *config)
{
	*resolver =
		(struct resolver){ .config = config,
				   .kernel = mapped_file_new(KERNEL_PATH, &(struct mapping){ 0 }),
				   .unknown =
					   mapped_file_new(UNKNOWN_PATH, &(struct mapping){ 0 }) };
}

void resolver_tidy(struct resolver *resolver)
{
	while (resolver->retired.len)
		mapped_file_unref(resolver->retired.at[--resolver->retired.len]);
}

void resolver_release(struct resolver *resolver)
{
	resolver_tidy(resolver);
	vec_release(&resolver->retired);
	mapped_file_unref(resolver->kernel);
	mapped_file_unref(resolver->unknown);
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

static struct mapped_file *sampled(struct resolver *resolver, struct mapped_file **file,
				   const struct process *process, const struct record *record)
{
	/* The first sample may have come from a child that was gone before anyone could look. */
	if ((*file)->lookup && (*file)->lookup->worth_retrying &&
	    record->time > (*file)->sampled_at + backoff((*file)->attempts)) {
		vec_add(&resolver->retired, mapped_file_ref(*file));
		renew(file, (*file)->attempts + 1);
	}
	atomic_store_explicit(&(*file)->last_sampled_at, record->time, memory_order_relaxed);
	if (!(*file)->sampled_at) {
		process_note_first_sample(process, record, *file);
		resolver->requests++;
		(*file)->lookup = resolver->config->identify(resolver->config->context, *file);
	}
	return *file;
}

struct mapped_file *resolve_region(struct resolver *resolver, struct process *process,
				   const struct record *record, struct region *region)
{
	return sampled(resolver,
		       mapped_file_is_jit(region->file) ? process_jit(process) : &region->file,
		       process, record);
}

struct mapped_file *resolve_dump(struct resolver *resolver, struct process *process,
				 const struct record *record)
{
	return process->dump->sampled_at ? process->dump
					 : sampled(resolver, &process->dump, process, record);
}

struct file_offset resolve_address(struct resolver *resolver, struct process *process,
				   const struct record *record, enum cpu_mode mode,
				   uint64_t address)
{
	struct region *region = NULL;

	if (mode == MODE_KERNEL && resolver->config->recorded_kernel) {
		region = address_space_find(resolver->config->recorded_kernel, address);
	} else if (mode == MODE_KERNEL) {
		if (resolver->config->kernel)
			region = kernel_map_find(resolver->config->kernel, address, record->time);
		if (!region)
			return (struct file_offset){
				sampled(resolver, &resolver->kernel, process, record), address
			};
	} else if (mode == MODE_USER) {
		region = address_space_find(&process->space, address);
	}
	if (!region || record->time < region->valid_from)
		return (struct file_offset){ 0 };
	struct mapped_file *file = resolve_region(resolver, process, record, region);

	return (struct file_offset){ file, file == process->jit ? address
								: region_offset(region, address) };
}

struct file_offset resolve_data(struct resolver *resolver, struct process *process,
				const struct record *record)
{
	uint64_t address = record->sample.data;
	struct address_space *recorded = resolver->config->recorded_kernel;

	if (address >> 63 && !recorded)
		return (struct file_offset){ sampled(resolver, &resolver->kernel, process, record),
					     address };
	struct region *below =
		address_space_previous(address >> 63 ? recorded : &process->space, address);

	if (!below || (below->file->kind != DB_IMAGE_ELF && below->file->kind != DB_IMAGE_KERNEL) ||
	    record->time < below->valid_from)
		return (struct file_offset){ 0 };
	return (struct file_offset){ sampled(resolver, &below->file, process, record),
				     region_offset(below, address) };
}

static void renew_regions(struct address_space *space)
{
	address_space_each(region, space) {
		if (region->file->sampled_at)
			renew(&region->file, 0);
	}
}

void resolver_renew(struct resolver *resolver, struct processes *all)
{
	renew(&resolver->kernel, 0);
	if (resolver->config->kernel)
		kernel_map_forget(resolver->config->kernel);
	intmap_each(slot, &all->by_pid) {
		struct process *process = slot->value;

		renew_regions(&process->space);
		mapped_file_unref(TAKE(process->jit));
	}
}
