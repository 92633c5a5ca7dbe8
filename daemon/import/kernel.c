#include "daemon/import/kernel.h"

#include <stdio.h>

#include "daemon/proc/kernel_map.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/running/kernel.h"
#include "libimage/running/modules.h"

/* How perf may round the end of the kernel's text. */
#define END_SLACK 4096

/* The header may list the kernel under the path of its vmlinux. */
static const char *listed_build_id(struct perf_facts *facts)
{
	for (uint32_t i = 1; i < facts->of_paths.len; i++) {
		const char *path = strpool_get(&facts->paths, i);

		if (*facts->of_paths.at[i].build_id &&
		    (text_after(path, "[kernel") || text_after(path_base(path), "vmlinux")))
			return facts->of_paths.at[i].build_id;
	}
	return "";
}

static struct mapped_file *take_text(struct binaries *e, const struct record *record,
				     struct mapping *mapping)
{
	const char *bracket = strchr(record->text, ']');
	const char *anchor = bracket ? bracket + 1 : "";

	/* An entry trampoline is a second mapping of the same kernel code. */
	if (e->kernel.end && text_after(anchor, "__entry"))
		return mapped_file_of_kind(DB_IMAGE_KERNEL, KERNEL_PATH, "", mapping);
	if (mapping->end == mapping->start) /* its addresses were hidden */
		mapping->end = UINT64_MAX;
	free(e->anchor);
	e->anchor = *anchor && mapping->offset ? estrdup(anchor) : NULL;
	e->anchor_address = e->anchor ? mapping->offset : mapping->start;
	snprintf(e->kernel_build_id, sizeof(e->kernel_build_id), "%s",
		 record->build_id ? record->build_id : listed_build_id(e->facts));
	mapping->offset = mapping->start;
	e->kernel = *mapping;
	return mapped_file_of_kind(DB_IMAGE_KERNEL, KERNEL_PATH, "", mapping);
}

/* The module's label is its build id, a space, and its name in the recording. */
static struct mapped_file *take_module(struct binaries *e, const struct record *record,
				       struct mapping *mapping)
{
	const char *base = path_base(record->text) + (*record->text == '[');
	scoped(free_pointer) char *name = eformat("[%.*s]", (int)strcspn(base, ".]"), base);
	scoped(free_pointer) char *label =
		eformat("%s %s",
			record->build_id ? record->build_id
					 : perf_facts_path(e->facts, record->text)->build_id,
			record->text);

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	mapping->offset = 0;
	return mapped_file_of_kind(DB_IMAGE_MODULE, name, label, mapping);
}

void kernel_take(struct binaries *e, struct address_space *space, const struct record *record)
{
	struct mapping mapping = record->mapping;
	struct mapped_file *file;

	if (record->kind == RECORD_BPF && mapping.end == mapping.start) {
		const struct region *region = address_space_find(space, mapping.start);

		if (region && region->file->kind == DB_IMAGE_BPF)
			address_space_unmap(space, mapping.start);
		return;
	}
	if (record->kind == RECORD_BPF)
		file = mapped_file_of_kind(DB_IMAGE_BPF, BPF_PATH, record->text, &mapping);
	else if (text_after(record->text, "[kernel") ||
		 text_after(path_base(record->text), "vmlinux"))
		file = take_text(e, record, &mapping);
	else
		file = take_module(e, record, &mapping);
	address_space_map(space, (struct region){ mapping.start, mapping.end, 0, file });
}

void kernel_assume(struct binaries *e, struct address_space *space)
{
	uint64_t base = e->options->kallsyms ? kernel_base(e->options->kallsyms) : 0;

	e->kernel.end = UINT64_MAX;
	if (!base && e->options->kallsyms)
		texts_add(
			e->notes,
			"%s is not used: it shows no address for _text or _stext; copy /proc/kallsyms whole, as root",
			e->options->kallsyms);
	if (base)
		kernel_take(e, space,
			    &(struct record){ .kind = RECORD_MAP,
					      .text = "[kernel]",
					      .mapping = { .start = base, .end = UINT64_MAX } });
}

/* Whether this kallsyms comes from a boot that had the kernel at the same address as the
 * recording. */
static bool has_same_addresses(const struct binaries *e, const char *kallsyms)
{
	return e->anchor && kernel_find_symbol(kallsyms, e->anchor) == e->anchor_address;
}

bool kernel_is_running(const struct binaries *e)
{
	scoped(image_facts_release) struct image_facts running = { 0 };
	char id[IMAGE_ID_TEXT];

	kernel_identify(id, &running);
	if (*e->kernel_build_id)
		return build_id_is(e->kernel_build_id, running.build_id);
	if (!e->origin.may_be_here || !has_same_addresses(e, KALLSYMS))
		return false;
	/* If perf was killed, the recording tells only where its kernel began and ended. */
	return (e->origin.is_here || !e->facts->host) &&
	       e->kernel.end - kernel_find_symbol(KALLSYMS, "_etext") + END_SLACK <=
		       UINT64_C(2) * END_SLACK;
}

/* Returns the path of the kallsyms that the user offers, or else of perf's cached copy, to be
 * freed; or NULL. */
static char *offered_kallsyms(const struct binaries *e)
{
	const char *given = e->options->kallsyms;
	scoped(free_pointer) char *real = given ? realpath(given, NULL) : NULL;

	if (real && streq(real, KALLSYMS)) {
		if (!kernel_is_running(e))
			texts_add_once(
				e->notes, KALLSYMS
				" is not used: nothing shows that the recording is of the running kernel");
		return NULL;
	}
	scoped(free_pointer) char *path =
		given ? estrdup(given) : binaries_cached(e, e->kernel_build_id, "kallsyms");

	return path && (given || access(path, R_OK) == 0) ? TAKE(path) : NULL;
}

/* Sets the segment's offset to the address that the start of the kallsyms text had during the
 * recording. */
static struct error *relocate_list(const struct binaries *e, const char *kallsyms,
				   struct image_info *out)
{
	uint64_t listed = e->anchor ? kernel_find_symbol(kallsyms, e->anchor) : 0;
	uint64_t base = kernel_base(kallsyms) + (listed ? e->anchor_address - listed : 0);

	vec_each(segment, &out->facts.segments)
		segment->offset = base;
	return e->anchor && !listed ? error_failed("%s does not list %s", kallsyms, e->anchor)
				    : NULL;
}

static struct error *store_list(struct binaries *e, const struct symtab *symbols,
				const char *build_id, struct image_info *out)
{
	scoped(buf_release) struct buf bytes = { 0 };

	symtab_encode(symbols, &bytes);
	buf_puts(&bytes, build_id);
	image_id_of_bytes(bytes.data, bytes.len, out->id);
	snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s", build_id);
	out->facts.flags = IMAGE_ALL_SYMBOLS;
	return image_store_symbols(e->db, symbols, out);
}

static struct error *load_from_kallsyms(struct binaries *e, const char *kallsyms,
					struct image_info *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };

	TRY(kernel_read_symbols(kallsyms, &out->facts, &symbols));
	kernel_read_variables(kallsyms, &symbols);
	TRY(store_list(e, &symbols, e->kernel_build_id, out));
	return relocate_list(e, kallsyms, out);
}

/* Takes over the descriptor. */
static struct error *load_from_vmlinux(struct binaries *e, int vmlinux, struct image_info *out)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int fd = vmlinux;
	struct definition anchor = { 0 };
	size_t count = 0;

	if (!e->anchor_address)
		return error_remedy(
			error_failed("the recording does not say where the kernel was loaded"),
			"use --kallsyms");
	TRY(image_open(&e->worker, fd, &facts));
	TRY(image_look_up(&e->worker, e->anchor ? e->anchor : "_text", &count, &anchor));
	image_close(&e->worker);
	if (count != 1)
		return error_failed("its vmlinux has no symbol %s, by which to relocate it",
				    e->anchor ? e->anchor : "_text");
	out->is_linked = true;
	TRY(binaries_read(e, fd_take(&fd), KERNEL_PATH, out));
	vec_each(segment, &out->facts.segments)
		segment->offset = segment->address + e->anchor_address - anchor.address;
	return NULL;
}

static int find_vmlinux(struct binaries *e)
{
	static const char *const patterns[] = { "/usr/lib/debug/boot/vmlinux-%s",
						"/usr/lib/debug/lib/modules/%s/vmlinux",
						"/boot/vmlinux-%s" };
	int fd = binaries_try(e, e->options->vmlinux, e->kernel_build_id, true);

	for (size_t i = 0; fd < 0 && e->facts->release && i < ARRAY_LEN(patterns) &&
			   (e->options->sysroot || !kernel_is_running(e));
	     i++) {
		const char *mark = strchr(patterns[i], '%');
		scoped(free_pointer) char *path = eformat("%.*s%s%s", (int)(mark - patterns[i]),
							  patterns[i], e->facts->release, mark + 2);

		fd = binaries_find(e, path, e->kernel_build_id);
	}
	return fd;
}

static struct error *load_text(struct binaries *e, const struct mapped_file *file,
			       struct image_info *out)
{
	scoped(free_pointer) char *kallsyms = offered_kallsyms(e);
	int fd = e->options->kallsyms && !e->options->vmlinux ? -1 : find_vmlinux(e);
	struct error *err = NULL;

	if (fd >= 0) {
		err = load_from_vmlinux(e, fd, out);
	} else if ((!kallsyms || (!e->options->kallsyms && kernel_base(KALLSYMS))) && e->anchor &&
		   kernel_is_running(e)) {
		err = image_load_kernel_code(e->db, file, out) ?: relocate_list(e, KALLSYMS, out);
	} else if (kallsyms) {
		err = load_from_kallsyms(e, kallsyms, out);
	}
	if (!err && out->stored)
		return NULL;
	/* Without symbols, store offsets. A vmlinux can name them later, if they count from
	 * _text. */
	image_info_release(out);
	*out = (struct image_info){ 0 };
	if (e->anchor && streq(e->anchor, "_text"))
		snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s",
			 e->kernel_build_id);
	vec_add(&out->facts.segments,
		{ .offset = e->anchor_address, .size = UINT64_MAX - e->anchor_address });
	return err;
}

static struct error *load_from_object(struct binaries *e, int object, struct image_info *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(fd_close) int fd = object;

	TRY(image_open(&e->worker, fd, &out->facts));
	TRY(image_place(&e->worker, &symbols));
	TRY(image_symbols(&e->worker, &symbols));
	TRY(image_id_of_file(fd, out->id));
	TRY(image_store_symbols(e->db, &symbols, out));
	binaries_keep(e, out, DB_COPY_BINARY, fd);
	return NULL;
}

static void read_running_module(const struct binaries *e, const struct mapped_file *file,
				const char *build_id, struct symtab *out)
{
	scoped(modules_release) struct modules modules = { 0 };

	if (kernel_is_running(e))
		modules_list(&modules);
	vec_each(module, &modules) {
		scoped(image_facts_release) struct image_facts facts = { 0 };
		scoped(free_pointer) char *name = eformat("[%s]", module->name);

		if (!streq(name, file->path))
			continue;
		module_build_id(module->name, &facts);
		if (*build_id ? build_id_is(build_id, facts.build_id)
			      : module->start == file->mapping.start)
			kernel_read_module_symbols(KALLSYMS, name, module->start,
						   module->start + module->size, 0, out);
	}
}

static struct error *load_module(struct binaries *e, const struct mapped_file *file,
				 struct image_info *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(free_pointer) char *build_id = estrndup(file->label, strcspn(file->label, " "));
	scoped(free_pointer) char *kallsyms = offered_kallsyms(e);
	const char *path = file->label + strlen(build_id) + 1;

	/* perf's cached kallsyms may come from another boot. */
	if (kallsyms && e->options->kallsyms && (!e->anchor || has_same_addresses(e, kallsyms)))
		kernel_read_module_symbols(kallsyms, file->path, file->mapping.start,
					   file->mapping.end, 0, &symbols);
	else
		read_running_module(e, file, build_id, &symbols);
	if (symbols.symbols.len)
		return store_list(e, &symbols, build_id, out);
	int fd = *path == '/' ? binaries_find(e, path, build_id) : -1;

	snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s", build_id);
	return fd < 0 ? NULL : load_from_object(e, fd, out);
}

struct error *kernel_load(struct binaries *e, const struct mapped_file *file,
			  struct image_info *out)
{
	if (file->kind == DB_IMAGE_BPF)
		return image_load_kernel_code(e->db, file, out);
	return file->kind == DB_IMAGE_KERNEL ? load_text(e, file, out) : load_module(e, file, out);
}
