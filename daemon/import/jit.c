#include "daemon/import/jit.h"

#include "daemon/sources/jit/naming.h"

struct found {
	struct file_lookup lookup;
	struct image_info info;
};

void recorded_jit_open(struct binaries *binaries, bool has_other_clock, struct recorded_jit *out)
{
	const char *sysroot = binaries->options->sysroot;

	*out = (struct recorded_jit){ binaries,
				      { sysroot ?: "/", sysroot, has_other_clock,
					binaries->origin.wall_offset },
				      NULL };
	if (sysroot || binaries->origin.may_be_here)
		out->source = jit_frame_source_new(binaries->copy_lru, &out->where);
}

void recorded_jit_close(struct recorded_jit *jit)
{
	if (jit->source)
		jit->source->destroy(jit->source);
}

static void release(struct image_request *request)
{
	struct found *found = (struct found *)request;

	image_info_release(&found->info);
	free(found);
}

static void load_rules(struct recorded_jit *jit, const struct mapped_file *dump,
		       struct image_info *out)
{
	struct jit_files files;
	struct mapped_file *code = mapped_file_new(JIT_PATH, &(struct mapping){ 0 });
	struct stat st;

	code->dump = mapped_file_renew(dump);
	if (jit_files_open_recorded(&jit->where, code, &files) && files.format == JIT_DUMP &&
	    !failed(jit_files_check(&files, 0, &st)))
		error_free(image_load_dump(&jit->binaries->worker, files.fd, out));
	jit_files_close(&files);
	mapped_file_unref(code);
}

const struct file_lookup *recorded_jit_identify(struct recorded_jit *jit,
						const struct mapped_file *file)
{
	bool is_dump = mapped_file_is_dump(file);

	if (!is_dump && (file->kind != DB_IMAGE_JIT || file->original))
		return NULL;
	struct found *found = ecalloc(1, sizeof(*found));

	found->lookup = (struct file_lookup){ .request = (struct image_request *)found,
					      .release = release };
	if (jit->source && is_dump)
		load_rules(jit, file, &found->info);
	else if (jit->source)
		found->info.capture = jit->source->capture(jit->source, file);
	return &found->lookup;
}

const struct image_info *recorded_jit_info(const struct mapped_file *file)
{
	const struct found *found = (const struct found *)file->lookup;

	return found->info.capture || found->info.table.serial ? &found->info : NULL;
}
