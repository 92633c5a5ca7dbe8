#include "daemon/track/timeline.h"

#include <linux/perf_event.h>

#include "libimage/digest.h"

static void keep_bytes(struct db_samples *samples, struct db_detail *detail, uint32_t flag,
		       struct cursor bytes)
{
	detail->flags |= flag;
	detail->bytes = (uint32_t)samples->bytes.len;
	detail->size = (uint32_t)bytes.len;
	buf_put(&samples->bytes, bytes.data, bytes.len);
}

/* Returns a nonzero tag for a cache line. Tags are only compared within one run, and must not
 * reveal a kernel address. */
static uint64_t line_tag(uint64_t device, uint64_t inode, uint64_t offset)
{
	const uint64_t line[] = { device, inode, offset / CACHE_LINE_SIZE };

	return digest_disguise(line, sizeof(line)) | 1;
}

static void locate_data(struct resolver *resolver, struct raw_slice *slice, struct process *process,
			const struct record *record, struct db_detail *detail)
{
	uint64_t address = record->sample.data;
	const struct region *shared = address_space_find(&process->shared, address);
	struct file_offset at = resolve_data(resolver, process, record);

	if (at.file) {
		detail->data_image = aggregator_file(slice, at.file) + 1;
		detail->data_address = at.offset;
	}
	if (shared && shared->file->mapping.is_shared)
		detail->shared = line_tag(shared->file->mapping.device, shared->file->mapping.inode,
					  region_offset(shared, address));
	if (address >> 63)
		detail->shared = line_tag(0, 0, address);
	if (address >> 63 && !resolver->config->recorded_kernel) {
		detail->flags |= DB_DETAIL_HIDDEN;
		detail->data %= CACHE_LINE_SIZE;
	}
}

uint32_t timeline_add(struct resolver *resolver, struct raw_slice *slice, struct process *process,
		      const struct record *record)
{
	const struct sample *sample = &record->sample;
	const struct tracker_config *config = resolver->config;
	struct db_samples *samples = &slice->batch.samples;
	bool may_show =
		config->recorded_kernel || (sample->mode == MODE_USER && !(sample->ip >> 63));
	struct db_sample stored = { .time = MAX(record->time, 0),
				    .ip = may_show ? sample->ip : 0,
				    .weight = sample->weight,
				    .tid = record->tid + 1,
				    .cpu = sample->cpu + 1 };
	struct db_detail detail = { .data = sample->data, .latency = sample->latency };

	if (sample->source & ~(uint64_t)PERF_MEM_S(OP, NA) & 0x1f)
		detail.source = sample->source;
	if (sample->data)
		locate_data(resolver, slice, process, record, &detail);
	if (sample->packets.len && may_show)
		keep_bytes(samples, &detail, DB_DETAIL_PACKETS, sample->packets);
	else if (config->keeps_registers && sample->mode == MODE_USER &&
		 sample->abi == PERF_SAMPLE_REGS_ABI_64)
		keep_bytes(samples, &detail, DB_DETAIL_REGISTERS, sample->registers);
	if (sample->data || detail.source || detail.latency || detail.size) {
		vec_add(&samples->details, detail);
		stored.detail = (uint32_t)samples->details.len;
	}
	vec_add(samples, stored);
	return (uint32_t)samples->len;
}
