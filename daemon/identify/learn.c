#include "daemon/identify/learn.h"

#include <elf.h>

#include "libbase/file.h"
#include "libdb/images.h"
#include "libimage/debugfile.h"
#include "libimage/running/kernel.h"

static bool recall(struct db_space *db, struct learnt *out)
{
	scoped(buf_release) struct buf bytes = { 0 };

	db_image_pin(out->pinned_in = db, out->id);
	if (failed(db_image_load_facts(db->dir, out->id, &bytes)))
		return false;
	struct cursor c = cursor_of(&bytes);

	out->stored = !failed(image_facts_decode(&out->facts, &c));
	return out->stored;
}

static struct error *store(struct db_space *db, struct learnt *out, const struct symtab *symbols)
{
	scoped(buf_release) struct buf bytes = { 0 };

	image_facts_encode(&out->facts, &bytes);
	TRY(db_image_store(db, out->id, &bytes, symbols));
	out->stored = true;
	return NULL;
}

static struct error *ask_worker(struct worker *worker, int fd, const char *path,
				struct image_facts *facts, struct symtab *symbols)
{
	TRY(image_open(worker, fd, facts));
	if (!(facts->flags & IMAGE_ALL_SYMBOLS)) {
		struct debug_search search = {
			path, facts->build_id, facts->debuglink, facts->debuglink_crc, NULL, NULL,
			NULL
		};

		facts->flags |= debug_file_attach(worker, &search, NULL) & IMAGE_ALL_SYMBOLS;
	}
	return image_symbols(worker, symbols);
}

/* Deleting a file alters its change time too, but then also its count of links. */
static bool is_unchanged(int fd, const struct stat *before)
{
	struct stat now;

	return fstat(fd, &now) == 0 && now.st_size == before->st_size &&
	       memcmp(&now.st_mtim, &before->st_mtim, sizeof(now.st_mtim)) == 0 &&
	       (now.st_nlink != before->st_nlink ||
		memcmp(&now.st_ctim, &before->st_ctim, sizeof(now.st_ctim)) == 0);
}

struct error *learn_file(struct db_space *db, struct worker *worker, int fd, const struct stat *st,
			 const char *path, struct learnt *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	char magic[SELFMAG];

	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0)
		return NULL;
	TRY(image_id_of_file(fd, out->id));
	struct error *err = NULL;

	if (!recall(db, out)) {
		err = ask_worker(worker, fd, path, &out->facts, &symbols);
		image_close(worker);
	}
	if (!is_unchanged(fd, st)) {
		error_free(err);
		learnt_release(out);
		*out = (struct learnt){ .worth_retrying = true };
		return error_failed("it changed while it was being read");
	}
	return err || out->stored ? err : store(db, out, &symbols);
}

struct error *learn_kernel(struct db_space *db, struct learnt *out)
{
	scoped(symtab_release) struct symtab symbols = { 0 };
	uint64_t base = kernel_base(KALLSYMS);
	struct error *err = NULL;

	kernel_identify(out->id, &out->facts);
	if (!base || !recall(db, out)) {
		TRY(kernel_read_symbols(KALLSYMS, &out->facts, &symbols));
		err = store(db, out, &symbols);
	}
	vec_each(segment, &out->facts.segments)
		segment->offset = base;
	return err;
}

void learnt_release(struct learnt *learnt)
{
	if (learnt->pinned_in)
		db_image_unpin(learnt->pinned_in, learnt->id);
	image_facts_release(&learnt->facts);
}
