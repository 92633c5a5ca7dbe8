#include "daemon/images/load.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "daemon/files/image_entry.h"
#include "daemon/threads/budget.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"
#include "libimage/debugfile.h"
#include "libimage/image.h"
#include "libimage/jit/jit.h"
#include "libimage/running/kernel.h"
#include "libimage/running/modules.h"

/* Nearly every binary can be read in this much memory. A larger one gets all that is free. */
#define USUAL_MEMORY (UINT64_C(28) << 20)
#define MEMORY_TIMEOUT (20 * SECOND)
/* A stored unwind table of up to this size is read without waiting for memory. */
#define SMALL_TABLE (UINT64_C(1) << 20)

static bool recall(struct db_quota *db, struct image_info *out)
{
	scoped(buf_release) struct buf bytes = { 0 };

	db_image_pin(out->pinned_in = db, out->id);
	if (failed(db_image_load_facts(db->dir, out->id, &bytes)))
		return false;
	struct cursor c = cursor_of(&bytes);

	/* Anyone can write a script whose hash is the id of kernel code. */
	struct image_facts facts = { 0 };

	out->stored = !failed(image_facts_decode(&facts, &c)) && !(facts.flags & IMAGE_IS_SCRIPT);
	image_facts_release(out->stored ? &out->facts : &facts);
	if (out->stored)
		out->facts = facts;
	return out->stored;
}

static struct error *store(struct db_quota *db, struct image_info *out,
			   const struct symtab *symbols)
{
	TRY(image_entry_store(db, out->id, &out->facts, symbols));
	out->stored = true;
	return NULL;
}

struct error *image_store_symbols(struct db_quota *db, const struct symtab *symbols,
				  struct image_info *out)
{
	return recall(db, out) ? NULL : store(db, out, symbols);
}

static void read_table(struct db_quota *db, const char *path, struct image_info *out)
{
	scoped(buf_release) struct buf bytes = { 0 };
	const struct debug_search search = { .path = path,
					     .build_id = out->facts.build_id,
					     .debuglink = out->facts.debuglink };

	if (failed(db_image_load_table(db->dir, out->id, &bytes)) ||
	    failed(unwind_table_open(&bytes, &out->table)))
		return;
	if (out->table.may_improve && debug_file_may_exist(&search))
		unwind_table_release(&out->table);
}

static struct error *make_table(struct worker *worker, struct image_info *out)
{
	scoped(buf_release) struct buf bytes = { 0 };

	TRY(image_unwind_table(worker, &bytes));
	return unwind_table_open(&bytes, &out->table);
}

/* The state while one file is being read. */
struct reading {
	struct db_quota *db;
	struct id_cache *id_cache;
	struct worker *worker;
	struct image_file *found;
	const char *path;
	struct image_info *out;
	struct symtab symbols; /* if the database lacks them */
	bool made_table;
};

static void give_memory_back(struct worker *worker)
{
	if (worker->memory > USUAL_MEMORY)
		memory_trim();
	if (worker->memory)
		budget_return(worker->memory);
	worker->memory = 0;
}

static struct error *borrow_memory(struct worker *worker, uint64_t least, uint64_t most)
{
	give_memory_back(worker);
	worker->memory = budget_borrow(least, most, MEMORY_TIMEOUT);
	return worker->memory ? NULL : error_os(ENOMEM, "other binaries are being read");
}

static void reading_release(struct reading *r)
{
	symtab_release(&r->symbols);
	give_memory_back(r->worker);
}

static bool lacks_table(const struct image_info *info)
{
	return info->wants_table && !info->table.serial;
}

/* A large table may have been stored under a higher cap, and several threads may each read one. */
static void recall_table(struct reading *r)
{
	uint64_t size = db_image_table_size(r->db->dir, r->out->id);
	uint64_t borrowed = 0;

	if (size > budget_lasting_limit(BUDGET_TABLES))
		return;
	if (size > SMALL_TABLE) { /* a thread that has a loan would wait for itself */
		borrowed = budget_borrow(size, size, r->worker->memory ? 0 : MEMORY_TIMEOUT);
		if (!borrowed)
			return;
	}
	read_table(r->db, r->path, r->out);
	budget_set(BUDGET_TABLES, unwind_tables_size());
	budget_return(borrowed);
}

/* Starts afresh with what the database has under this id. */
static void take_id(struct reading *r, const char id[DB_ID_TEXT])
{
	struct image_info *out = r->out;

	image_info_release(out);
	*out = (struct image_info){ .wants_table = out->wants_table, .is_linked = out->is_linked };
	memcpy(out->id, id, DB_ID_TEXT);
	recall(r->db, out);
	if (out->wants_table)
		recall_table(r);
}

static bool may_have_own_debug(const struct reading *r, const struct image_facts *facts)
{
	return !(facts->flags & IMAGE_HAS_LINES) &&
	       image_file_may_have_own_debug(r->found, r->path, facts);
}

/* A table that cannot be made costs the image only its callers. */
static struct error *ask_worker(struct reading *r)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	struct image_info *out = r->out;
	char id[DB_ID_TEXT];

	TRY(image_open(r->worker, r->found->fd, &facts));
	if (lacks_table(out) || !(facts.flags & IMAGE_ALL_SYMBOLS) || may_have_own_debug(r, &facts))
		facts.flags |= image_file_seek_debug(r->found, r->worker, r->path, &facts) &
			       IMAGE_ALL_SYMBOLS;
	if (!r->worker->has_child) { /* a debug file killed the worker */
		image_facts_release(&facts);
		TRY(image_open(r->worker, r->found->fd, &facts));
	}
	memcpy(id, out->id, sizeof(id));
	TRY(image_file_complete_id(r->found, r->id_cache, id));
	if (!streq(id, out->id))
		take_id(r, id);
	if (!out->stored) {
		image_facts_release(&out->facts);
		out->facts = facts;
		facts = (struct image_facts){ 0 };
		TRY(image_symbols(r->worker, &r->symbols));
	}
	if (lacks_table(out))
		r->made_table = !failed(make_table(r->worker, out));
	return NULL;
}

/* Stacks can be unwound without the names, and reports look for those in the binary itself. */
static struct error *do_without_names(struct reading *r, struct error *err)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };

	if (lacks_table(r->out) && !failed(image_open(r->worker, r->found->fd, &facts)) &&
	    !failed(image_unwind_table_without_names(r->worker, &bytes)))
		error_free(unwind_table_open(&bytes, &r->out->table));
	r->out->is_too_large = r->out->table.serial;
	return err ? error_remedy(err, "if the file is very large, raise --max-memory") : NULL;
}

/* Retries once if the worker dies, with more memory. The file need not be at fault either: the OOM
 * killer or a user may have killed the worker. */
static struct error *ask_up_to_twice(struct reading *r)
{
	struct image_file *found = r->found;
	scoped(fd_close) int root = fcntl(found->root, F_DUPFD_CLOEXEC, 0);
	unsigned deaths = r->worker->deaths;

	TRY(borrow_memory(r->worker, USUAL_MEMORY, USUAL_MEMORY));
	struct error *err = ask_worker(r);

	if (r->worker->deaths == deaths)
		return err;
	error_free(err);
	symtab_release(&r->symbols);
	fd_close(&found->root);
	fd_close(&found->debug);
	found->root = fd_take(&root);
	found->debug_was_sought = false;
	deaths = r->worker->deaths;
	TRY(borrow_memory(r->worker, 3 * USUAL_MEMORY, UINT64_MAX));
	err = ask_worker(r);
	return r->worker->deaths == deaths ? err : do_without_names(r, err);
}

struct error *image_load_file(struct db_quota *db, struct id_cache *id_cache, struct worker *worker,
			      struct image_file *found, const char *path, struct image_info *out)
{
	scoped(reading_release) struct reading r = { .db = db,
						     .id_cache = id_cache,
						     .worker = worker,
						     .found = found,
						     .path = path,
						     .out = out };
	char magic[SELFMAG];
	char id[DB_ID_TEXT] = "";

	if (pread(found->fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return NULL;
	TRY(id_cache_id_of_file(id_cache, found->fd, &found->st, id));
	take_id(&r, id);
	struct error *err = NULL;

	if (!out->stored || lacks_table(out) || may_have_own_debug(&r, &out->facts)) {
		err = ask_up_to_twice(&r);
		image_close(worker);
	}
	if (!file_is_unchanged(found->fd, &found->st) ||
	    (found->debug >= 0 && !file_is_unchanged(found->debug, &found->debug_st))) {
		error_free(err);
		image_info_release(out);
		*out = (struct image_info){ .worth_retrying = true };
		return error_failed("it changed while it was being read");
	}
	if (!err && !out->stored)
		err = store(db, out, &r.symbols);
	if (out->stored && r.made_table) /* errors are ignored: the table can be made again */
		error_free(db_image_store_table(db, out->id, &out->table.bytes));
	return err;
}

struct error *image_load_member(struct db_copy_lru *copy_lru, struct id_cache *id_cache,
				struct worker *worker, struct image_file *found, const char *path,
				struct image_info *out)
{
	scoped(image_file_close) struct image_file inner = IMAGE_FILE_NONE;
	uint64_t size = found->member.size;

	if (size > budget_share(BUDGET_WORKERS) / 4) /* the worker needs memory too */
		return error_remedy(error_failed("the library in it is too large"),
				    "raise --max-memory");
	uint64_t borrowed = budget_borrow(size, size, MEMORY_TIMEOUT);
	struct error *err = NULL;

	inner.root = fd_take(&found->root);
	if (borrowed < size)
		err = error_os(ENOMEM, "other binaries are being read");
	else if ((inner.fd = member_extract(found->fd, found->member)) < 0 ||
		 fstat(inner.fd, &inner.st) != 0 || !file_is_unchanged(found->fd, &found->st))
		err = error_failed("it changed while it was being read");
	else
		err = image_load_file(db_copy_lru_quota(copy_lru), id_cache, worker, &inner, path,
				      out);
	if (out->stored &&
	    !db_copy_exists(db_copy_lru_quota(copy_lru)->dir, out->id, DB_COPY_BINARY))
		db_copy_keep(copy_lru, out->id, DB_COPY_BINARY, inner.fd, &inner.st,
			     file_is_public(found->fd));
	budget_return(borrowed);
	return err;
}

struct error *image_load_dump(struct worker *worker, int fd, struct image_info *out)
{
	TRY(borrow_memory(worker, USUAL_MEMORY, USUAL_MEMORY));
	struct error *err = jit_unwind_table(worker, fd, &out->table);

	image_close(worker);
	give_memory_back(worker);
	return err;
}

static struct error *load_kernel(struct db_quota *db, struct image_info *out)
{
	struct symtab symbols = { 0 };
	uint64_t base = kernel_base(KALLSYMS);
	struct error *err = NULL;

	kernel_identify(out->id, &out->facts);
	if (!base || !recall(db, out)) {
		uint64_t borrowed = budget_borrow(USUAL_MEMORY, USUAL_MEMORY, MEMORY_TIMEOUT);

		err = kernel_read_symbols(KALLSYMS, &out->facts, &symbols)
			      ?: store(db, out, &symbols);
		symtab_release(&symbols);
		budget_return(borrowed);
	}
	vec_each(segment, &out->facts.segments)
		segment->offset = base;
	return err;
}

static struct error *load_module(struct db_quota *db, const struct mapped_file *file,
				 struct image_info *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(free_pointer) char *name = estrndup(file->path + 1, strlen(file->path) - 2);
	const struct mapping *mapping = &file->mapping;

	/* The kernel decides where the sections go. Without a build id, nothing ties one loading of
	 * a module to the next. */
	kernel_identify(out->id, &out->facts);
	scoped(free_pointer) char *identity =
		eformat("%s %s %s %" PRIx64 " %" PRIx64, out->id, name, file->label,
			mapping->offset, *file->label ? 0 : hash_word(hash_seed, mapping->inode));

	image_id_of_bytes(identity, strlen(identity), out->id);
	if (recall(db, out))
		return NULL;
	snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s", file->label);
	kernel_read_module_symbols(KALLSYMS, file->path, mapping->start, mapping->end,
				   mapping->offset, &symbols);
	if (module_instance(name) != mapping->inode || !symbols.symbols.len)
		return error_remedy(
			error_failed("it was unloaded before its symbols could be read"),
			"give reports the directory of its file with --debug-dir");
	out->facts.flags = IMAGE_ALL_SYMBOLS;
	return store(db, out, &symbols);
}

/* A BPF program's name contains a hash of its instructions. */
static struct error *load_bpf_program(struct db_quota *db, const struct mapped_file *file,
				      struct image_info *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	uint64_t size = file->mapping.end - file->mapping.start;
	scoped(free_pointer) char *identity = eformat("%s %" PRIu64, file->label, size);

	image_id_of_bytes(identity, strlen(identity), out->id);
	if (recall(db, out))
		return NULL;
	symtab_add(&symbols, 0, size, file->label);
	out->facts.flags = IMAGE_ALL_SYMBOLS;
	return store(db, out, &symbols);
}

struct error *image_load_kernel_code(struct db_quota *db, const struct mapped_file *file,
				     struct image_info *out)
{
	if (file->kind == DB_IMAGE_KERNEL)
		return load_kernel(db, out);
	return file->kind == DB_IMAGE_MODULE ? load_module(db, file, out)
					     : load_bpf_program(db, file, out);
}

void image_info_release(struct image_info *info)
{
	line_index_release(&info->lines);
	if (info->capture)
		info->capture->source->release(info->capture);
	if (info->pinned_in)
		db_image_unpin(info->pinned_in, info->id);
	image_facts_release(&info->facts);
	unwind_table_release(&info->table);
}
