#include "daemon/proc/mapping.h"

#include <malloc.h>

#include "libbase/text/text.h"

#define DELETED " (deleted)"

size_t undeleted_length(const char *path)
{
	size_t len = strlen(path);
	size_t rest = len - MIN(len, strlen(DELETED));

	return streq(path + rest, DELETED) ? rest : len;
}

static enum db_image_kind classify(const char **path, bool is_shared)
{
	static const char *const anonymous[] = {
		"//anon", "[anon",	    "[heap]",	 "[stack",
		"/SYSV",  "/anon_hugepage", "/dev/zero", JIT_PATH
	};
	/* A runtime shares a memfd between a view to write to and one to execute. */
	bool is_anonymous = !**path || (is_shared && text_after(*path, "/memfd:"));

	for (size_t i = 0; i < ARRAY_LEN(anonymous) && !is_anonymous; i++)
		is_anonymous = (*path)[1] == anonymous[i][1] && text_after(*path, anonymous[i]);
	if (is_anonymous) {
		*path = JIT_PATH;
		return DB_IMAGE_JIT;
	}
	if (streq(*path, KERNEL_PATH))
		return DB_IMAGE_KERNEL;
	if (streq(*path, "[vdso]"))
		return DB_IMAGE_VDSO;
	if (**path == '/' && !text_after(*path, "//"))
		return DB_IMAGE_ELF;
	*path = UNKNOWN_PATH;
	return DB_IMAGE_UNKNOWN;
}

static atomic_size_t file_memory;

size_t mapped_files_memory(void)
{
	return file_memory;
}

static struct mapped_file *allocate(enum db_image_kind kind, const char *path,
				    const struct mapping *mapping)
{
	size_t len = undeleted_length(path);
	size_t raw_size = path[len] ? strlen(path) + 1 : 0;
	struct mapped_file *file = ecalloc(1, sizeof(*file) + len + 1 + raw_size);

	file_memory += malloc_usable_size(file);
	file->refs = 1;
	file->kind = kind;
	file->mapping = *mapping;
	memcpy(file->path, path, len);
	file->raw_path = raw_size ? memcpy(file->path + len + 1, path, raw_size) : file->path;
	return file;
}

struct mapped_file *mapped_file_new(const char *path, const struct mapping *mapping)
{
	enum db_image_kind kind = classify(&path, mapping->is_shared);
	struct mapped_file *file = allocate(kind, path, mapping);

	/* Without a file, the offset that the kernel reports means nothing. */
	if (kind != DB_IMAGE_ELF)
		file->mapping.offset = kind == DB_IMAGE_VDSO ? 0 : mapping->start;
	return file;
}

struct mapped_file *mapped_file_of_kind(enum db_image_kind kind, const char *path,
					const char *label, const struct mapping *mapping)
{
	struct mapped_file *file = allocate(kind, path, mapping);

	file->label = label ? estrdup(label) : NULL;
	return file;
}

struct mapped_file *mapped_file_in_place_of(const struct mapped_file *file,
					    const struct mapped_file *original, uint64_t start,
					    uint64_t end)
{
	const struct mapping *from = &original->mapping;
	struct mapped_file *part = mapped_file_renew(file);

	part->original =
		allocate(original->kind, original->raw_path,
			 &(struct mapping){ start, end, from->offset + (start - from->start),
					    from->device, .inode = from->inode });
	return part;
}

struct mapped_file *mapped_file_renew(const struct mapped_file *file)
{
	struct mapped_file *fresh = allocate(file->kind, file->raw_path, &file->mapping);

	fresh->dump = file->dump ? mapped_file_ref(file->dump) : NULL;
	fresh->born_at = file->born_at;
	fresh->label = file->label ? estrdup(file->label) : NULL;
	if (file->original)
		fresh->original =
			allocate(DB_IMAGE_ELF, file->original->raw_path, &file->original->mapping);
	return fresh;
}

bool mapped_file_is_dump(const struct mapped_file *file)
{
	return file->kind == DB_IMAGE_ELF && text_ends_with(file->path, ".dump") &&
	       text_after(path_base(file->path), "jit-");
}

struct mapped_file *mapped_file_ref(struct mapped_file *file)
{
	atomic_fetch_add_explicit(&file->refs, 1, memory_order_relaxed);
	return file;
}

void mapped_file_unref(struct mapped_file *file)
{
	if (!file || atomic_fetch_sub(&file->refs, 1) != 1)
		return;
	if (file->lookup && file->lookup->request)
		file->lookup->release(file->lookup->request);
	mapped_file_unref(file->original);
	mapped_file_unref(file->dump);
	free(file->label);
	file_memory -= malloc_usable_size(file);
	free(file);
}
