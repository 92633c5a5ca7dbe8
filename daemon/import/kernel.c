#include "daemon/import/kernel.h"

#include <stdio.h>

#include "daemon/track/kernel_map.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libdb/copies.h"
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

static struct mapped_file *take_text(struct evidence *s, const struct record *record,
				     struct mapping *mapping)
{
	const char *bracket = strchr(record->text, ']');
	const char *anchor = bracket ? bracket + 1 : "";

	/* A further mapping is another way to the same code. */
	if (s->kernel.end && text_after(anchor, "__entry"))
		return mapped_file_in_kernel(DB_IMAGE_KERNEL, KERNEL_PATH, "", mapping);
	if (mapping->end == mapping->start) /* its addresses were hidden */
		mapping->end = UINT64_MAX;
	free(s->anchor);
	s->anchor = *anchor && mapping->offset ? estrdup(anchor) : NULL;
	s->anchor_address = s->anchor ? mapping->offset : mapping->start;
	snprintf(s->kernel_build_id, sizeof(s->kernel_build_id), "%s",
		 record->build_id ? record->build_id : listed_build_id(s->facts));
	mapping->offset = mapping->start;
	s->kernel = *mapping;
	return mapped_file_in_kernel(DB_IMAGE_KERNEL, KERNEL_PATH, "", mapping);
}

/* Its label is its build id, a blank, and the recording's name for it. */
static struct mapped_file *take_module(struct evidence *s, const struct record *record,
				       struct mapping *mapping)
{
	const char *base = path_base(record->text) + (*record->text == '[');
	scoped(free_pointer) char *name = eformat("[%.*s]", (int)strcspn(base, ".]"), base);
	scoped(free_pointer) char *label =
		eformat("%s %s",
			record->build_id ? record->build_id
					 : perf_facts_path(s->facts, record->text)->build_id,
			record->text);

	for (char *dash; (dash = strchr(name, '-'));)
		*dash = '_';
	mapping->offset = 0;
	return mapped_file_in_kernel(DB_IMAGE_MODULE, name, label, mapping);
}

void kernel_take(struct evidence *s, struct space *space, const struct record *record)
{
	struct mapping mapping = record->mapping;
	struct mapped_file *file;

	if (record->kind == RECORD_BPF && mapping.end == mapping.start) {
		const struct region *region = space_find(space, mapping.start);

		if (region && region->file->kind == DB_IMAGE_BPF)
			space_unmap(space, mapping.start);
		return;
	}
	if (record->kind == RECORD_BPF)
		file = mapped_file_in_kernel(DB_IMAGE_BPF, BPF_PATH, record->text, &mapping);
	else if (text_after(record->text, "[kernel") ||
		 text_after(path_base(record->text), "vmlinux"))
		file = take_text(s, record, &mapping);
	else
		file = take_module(s, record, &mapping);
	space_map(space, (struct region){ mapping.start, mapping.end, 0, file });
}

/* Whether the list is of a boot that had the kernel where the recording has it. */
static bool has_same_addresses(const struct evidence *s, const char *kallsyms)
{
	return s->anchor && kernel_find_symbol(kallsyms, s->anchor) == s->anchor_address;
}

bool kernel_is_running(const struct evidence *s)
{
	scoped(image_facts_release) struct image_facts running = { 0 };
	char id[IMAGE_ID_TEXT];

	kernel_identify(id, &running);
	if (*s->kernel_build_id)
		return build_id_is(s->kernel_build_id, running.build_id);
	if (!s->origin.may_be_here || !has_same_addresses(s, KALLSYMS))
		return false;
	/* A recording that was killed says no more of its kernel than where that began and ended.
	 */
	return (s->origin.is_here || !s->facts->host) &&
	       s->kernel.end - kernel_find_symbol(KALLSYMS, "_etext") + END_SLACK <= 2 * END_SLACK;
}

/* One that the user offers, or perf's copy of it; to be freed. */
static char *offered_kallsyms(const struct evidence *s)
{
	const char *given = s->options->kallsyms;
	scoped(free_pointer) char *real = given ? realpath(given, NULL) : NULL;

	if (real && streq(real, KALLSYMS)) {
		if (!kernel_is_running(s))
			texts_add_once(
				s->notes, KALLSYMS
				" is not used: nothing shows that the recording is of the running kernel");
		return NULL;
	}
	scoped(free_pointer) char *path =
		given ? estrdup(given) : evidence_cached(s, s->kernel_build_id, "kallsyms");

	return path && (given || access(path, R_OK) == 0) ? TAKE(path) : NULL;
}

/* Where the text that a list begins with lay during the recording. */
static struct error *relocate_list(const struct evidence *s, const char *kallsyms,
				   struct learnt *out)
{
	uint64_t listed = s->anchor ? kernel_find_symbol(kallsyms, s->anchor) : 0;
	uint64_t base = kernel_base(kallsyms) + (listed ? s->anchor_address - listed : 0);

	vec_each(segment, &out->facts.segments)
		segment->offset = base;
	return s->anchor && !listed ? error_failed("%s does not list %s", kallsyms, s->anchor)
				    : NULL;
}

static struct error *store_list(struct evidence *s, const struct symtab *symbols,
				const char *build_id, struct learnt *out)
{
	scoped(buf_release) struct buf bytes = { 0 };

	symtab_encode(symbols, &bytes);
	buf_puts(&bytes, build_id);
	image_id_of_bytes(bytes.data, bytes.len, out->id);
	snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s", build_id);
	out->facts.flags = IMAGE_ALL_SYMBOLS;
	return learn_symbols(s->db, symbols, out);
}

static struct error *learn_from_list(struct evidence *s, const char *kallsyms, struct learnt *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };

	TRY(kernel_read_symbols(kallsyms, &out->facts, &symbols));
	kernel_read_variables(kallsyms, &symbols);
	TRY(store_list(s, &symbols, s->kernel_build_id, out));
	return relocate_list(s, kallsyms, out);
}

/* Takes over the descriptor. */
static struct error *learn_from_vmlinux(struct evidence *s, int vmlinux, struct learnt *out)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int fd = vmlinux;
	struct definition anchor = { 0 };
	size_t count = 0;

	if (!s->anchor_address)
		return error_remedy(
			error_failed("the recording does not say where the kernel was loaded"),
			"use --kallsyms");
	TRY(image_open(&s->worker, fd, &facts));
	TRY(image_look_up(&s->worker, s->anchor ? s->anchor : "_text", &count, &anchor));
	image_close(&s->worker);
	if (count != 1)
		return error_failed("its vmlinux has no symbol %s, by which to relocate it",
				    s->anchor ? s->anchor : "_text");
	out->is_linked = true;
	TRY(evidence_read(s, fd_take(&fd), KERNEL_PATH, out));
	vec_each(segment, &out->facts.segments)
		segment->offset = segment->address + s->anchor_address - anchor.address;
	return NULL;
}

static int find_vmlinux(struct evidence *s)
{
	static const char *const places[] = { "/usr/lib/debug/boot/vmlinux-%s",
					      "/usr/lib/debug/lib/modules/%s/vmlinux",
					      "/boot/vmlinux-%s" };
	int fd = evidence_try(s, s->options->vmlinux, s->kernel_build_id, true);

	for (size_t i = 0; fd < 0 && s->facts->release && i < ARRAY_LEN(places) &&
			   (s->options->sysroot || !kernel_is_running(s));
	     i++) {
		const char *mark = strchr(places[i], '%');
		scoped(free_pointer) char *path = eformat("%.*s%s%s", (int)(mark - places[i]),
							  places[i], s->facts->release, mark + 2);

		fd = evidence_find(s, path, s->kernel_build_id);
	}
	return fd;
}

static struct error *learn_text(struct evidence *s, const struct mapped_file *file,
				struct learnt *out)
{
	scoped(free_pointer) char *kallsyms = offered_kallsyms(s);
	int fd = s->options->kallsyms && !s->options->vmlinux ? -1 : find_vmlinux(s);
	struct error *err = NULL;

	if (fd >= 0) {
		err = learn_from_vmlinux(s, fd, out);
	} else if ((!kallsyms || (!s->options->kallsyms && kernel_base(KALLSYMS))) && s->anchor &&
		   kernel_is_running(s)) {
		err = learn_kernel_code(s->db, file, out) ?: relocate_list(s, KALLSYMS, out);
	} else if (kallsyms) {
		err = learn_from_list(s, kallsyms, out);
	}
	if (!err && out->stored)
		return NULL;
	/* Offsets, to which a vmlinux can give names later if they are from the start of its text.
	 */
	learnt_release(out);
	*out = (struct learnt){ 0 };
	if (s->anchor && streq(s->anchor, "_text"))
		snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s",
			 s->kernel_build_id);
	vec_add(&out->facts.segments,
		{ .offset = s->anchor_address, .size = UINT64_MAX - s->anchor_address });
	return err;
}

static struct error *learn_from_object(struct evidence *s, int object, struct learnt *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(fd_close) int fd = object;

	TRY(image_open(&s->worker, fd, &out->facts));
	TRY(image_place(&s->worker, &symbols));
	TRY(image_symbols(&s->worker, &symbols));
	TRY(image_id_of_file(fd, out->id));
	TRY(learn_symbols(s->db, &symbols, out));
	evidence_keep(s, out, DB_COPY_BINARY, fd);
	return NULL;
}

static void read_running_module(const struct evidence *s, const struct mapped_file *file,
				const char *build_id, struct symtab *out)
{
	scoped(modules_release) struct modules modules = { 0 };

	if (kernel_is_running(s))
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

static struct error *learn_module(struct evidence *s, const struct mapped_file *file,
				  struct learnt *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(free_pointer) char *build_id = estrndup(file->label, strcspn(file->label, " "));
	scoped(free_pointer) char *kallsyms = offered_kallsyms(s);
	const char *path = file->label + strlen(build_id) + 1;

	/* perf's copy of the list may be of another boot. */
	if (kallsyms && s->options->kallsyms && (!s->anchor || has_same_addresses(s, kallsyms)))
		kernel_read_module_symbols(kallsyms, file->path, file->mapping.start,
					   file->mapping.end, 0, &symbols);
	else
		read_running_module(s, file, build_id, &symbols);
	if (symbols.symbols.len)
		return store_list(s, &symbols, build_id, out);
	int fd = *path == '/' ? evidence_find(s, path, build_id) : -1;

	snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s", build_id);
	return fd < 0 ? NULL : learn_from_object(s, fd, out);
}

struct error *kernel_learn(struct evidence *s, const struct mapped_file *file, struct learnt *out)
{
	if (file->kind == DB_IMAGE_BPF)
		return learn_kernel_code(s->db, file, out);
	return file->kind == DB_IMAGE_KERNEL ? learn_text(s, file, out)
					     : learn_module(s, file, out);
}
