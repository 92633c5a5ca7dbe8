#include "daemon/import/evidence.h"

#include <stdio.h>

#include "daemon/identify/locate.h"
#include "daemon/import/kernel.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"
#include "libdb/copies.h"
#include "libimage/debugfile.h"
#include "libimage/running/vdso.h"

/* How far the scheduler's clock may have drifted from the wall clock. */
#define DRIFT (200 * MILLISECOND)

void evidence_open(struct evidence *s)
{
	s->memo = memo_open(s->db);
	s->ledger = db_ledger_open(s->db);
}

bool build_id_is(const char *recorded, const char *found)
{
	size_t len = MIN(strlen(recorded), strlen(found));

	/* perf pads a short one, and cuts a long one. */
	return len && strncmp(recorded, found, len) == 0 &&
	       !recorded[len + strspn(recorded + len, "0")] &&
	       (!found[len] || len == PERF_BUILD_ID_TEXT - 1);
}

char *evidence_cached(const struct evidence *s, const char *build_id, const char *name)
{
	const char *chosen = s->options->cache ? s->options->cache : getenv("PERF_BUILDID_DIR");
	const char *home = getenv("HOME");
	struct stat st;

	if (!is_build_id(build_id) || (!chosen && !home))
		return NULL;
	scoped(free_pointer) char *entry = eformat("%s%s/.build-id/%.2s/%s", chosen ? chosen : home,
						   chosen ? "" : "/.debug", build_id, build_id + 2);

	if (stat(entry, &st) != 0)
		return NULL;
	return S_ISDIR(st.st_mode) ? eformat("%s/%s", entry, name) : TAKE(entry);
}

/* Takes over the descriptor, and gives it back if it is of that build. */
static int if_build(struct evidence *s, int candidate, const char *build_id, const char *blamed)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int fd = candidate;

	if (fd < 0 || !*build_id)
		return fd_take(&fd);
	bool is_same = !failed(image_open(&s->worker, fd, &facts)) &&
		       build_id_is(build_id, facts.build_id);

	image_close(&s->worker);
	if (!is_same && blamed)
		texts_add_once(s->notes,
			       "%s is not used: its build id is not %s, as in the recording",
			       blamed, build_id);
	return is_same ? fd_take(&fd) : -1;
}

int evidence_try(struct evidence *s, const char *path, const char *build_id, bool blames)
{
	return path ? if_build(s, debug_path_open(path), build_id, blames ? path : NULL) : -1;
}

static int open_sysroot(const struct evidence *s)
{
	return s->options->sysroot ? open(s->options->sysroot, O_PATH | O_DIRECTORY | O_CLOEXEC)
				   : -1;
}

static int try_sysroot(struct evidence *s, const char *path, const char *build_id)
{
	scoped(fd_close) int root = open_sysroot(s);
	scoped(fd_close) int found = root < 0 ? -1 : locate_in_root(root, path);

	if (found < 0)
		return -1;
	scoped(free_pointer) char *link = eformat("/proc/self/fd/%d", found);
	scoped(free_pointer) char *shown = eformat("%s%s", s->options->sysroot, path);

	return if_build(s, debug_path_open(link), build_id, shown);
}

int evidence_find(struct evidence *s, const char *path, const char *build_id)
{
	scoped(free_pointer) char *cached = evidence_cached(s, build_id, "elf");
	int fd = try_sysroot(s, path, build_id);

	if (fd < 0 && *build_id)
		fd = evidence_try(s, path, build_id, false);
	return fd < 0 ? evidence_try(s, cached, build_id, true) : fd;
}

void evidence_keep(struct evidence *s, const struct learnt *learnt, const char *name, int fd)
{
	struct stat st;

	db_ledger_warm(s->ledger, learnt->id, 1);
	if (fd >= 0 && fstat(fd, &st) == 0 && !db_copy_exists(s->db->dir, learnt->id, name))
		db_copy_keep(s->ledger, learnt->id, name, fd, &st);
}

struct error *evidence_read(struct evidence *s, int fd, const char *path, struct learnt *out)
{
	scoped(found_file_close) struct found_file found = { .fd = fd,
							     .root = open_sysroot(s),
							     .debug = -1 };

	fstat(fd, &found.st);
	out->wants_table = s->wants_tables && !out->is_linked;
	TRY(learn_file(s->db, s->memo, &s->worker, &found, path, out));
	if (!out->stored)
		return NULL;
	evidence_keep(s, out, DB_COPY_BINARY, fd);
	if (!s->options->sysroot || (out->facts.flags & IMAGE_HAS_LINES))
		return NULL;
	/* Reports will not look in the sysroot. */
	scoped(image_facts_release) struct image_facts again = { 0 };

	if (!found.debug_was_sought && !failed(image_open(&s->worker, fd, &again)))
		found_file_seek_debug(&found, &s->worker, path, &again);
	image_close(&s->worker);
	evidence_keep(s, out, DB_COPY_DEBUG, found.debug);
	return NULL;
}

/* On the machine that made it: the very inode, unchanged since before it was sampled. */
static int find_by_inode(const struct evidence *s, const struct mapped_file *file)
{
	scoped(fd_close) int fd =
		s->origin.may_be_here && file->mapping.inode ? debug_path_open(file->path) : -1;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0 || !has_inode_of(fd, &st, &file->mapping) ||
	    timespec_ns(st.st_ctim) > file->sampled_at + s->origin.wall_offset + DRIFT)
		return -1;
	return fd_take(&fd);
}

static int find_vdso(struct evidence *s, const struct mapped_file *file, const char *build_id)
{
	scoped(free_pointer) char *cached = evidence_cached(s, build_id, "vdso");
	int fd = evidence_try(s, cached, build_id, false);

	if (fd < 0 &&
	    (*build_id || (kernel_is_running(s) && vdso_is_like_ours(file->mapping.start))))
		fd = if_build(s, vdso_open_ours(), build_id, NULL);
	return fd;
}

static struct error *learn_user_code(struct evidence *s, const struct mapped_file *file,
				     struct learnt *out)
{
	struct perf_path known = *perf_facts_path(s->facts, file->raw_path);
	bool is_doubtful = !file->label && known.is_ambiguous;
	const char *build_id = file->label ? file->label : is_doubtful ? "" : known.build_id;
	int fd = file->kind == DB_IMAGE_VDSO ? find_vdso(s, file, build_id)
		 : is_doubtful		     ? -1
					     : evidence_find(s, file->path, build_id);

	if (fd < 0 && !*build_id)
		fd = find_by_inode(s, file);
	snprintf(out->facts.build_id, sizeof(out->facts.build_id), "%s", build_id);
	return fd < 0 ? NULL : evidence_read(s, fd, file->path, out);
}

const struct learnt *evidence_learn(void *evidence, struct mapped_file *file)
{
	struct evidence *s = evidence;
	bool is_file = file->kind == DB_IMAGE_ELF;
	bool is_user = is_file || file->kind == DB_IMAGE_VDSO;

	if (file->kind == DB_IMAGE_UNKNOWN || file->kind == DB_IMAGE_CUT ||
	    file->kind == DB_IMAGE_JIT)
		return NULL;
	/* The vDSO of 32-bit programs is another. */
	scoped(free_pointer) char *key =
		eformat("%d %" PRIx64 " %" PRIx64 " %s %s", file->kind, file->mapping.device,
			is_file	  ? file->mapping.inode
			: is_user ? !(file->mapping.start >> 32)
				  : file->mapping.start,
			file->label ? file->label : "", file->raw_path);
	size_t number = strpool_add(&s->keys, key) - 1;

	if (number == s->learnt.len) {
		struct learnt *learnt = *vec_add(&s->learnt, ecalloc(1, sizeof(*learnt)));
		struct error *err =
			is_user ? learn_user_code(s, file, learnt) : kernel_learn(s, file, learnt);

		image_close(&s->worker);
		if (!error_to_note(error_wrap(err, "no names for %s", file->path), s->notes) &&
		    !learnt->stored)
			texts_add_once(&s->nameless, "%s", path_base(file->path));
	}
	return file->kind == DB_IMAGE_VDSO && !s->learnt.at[number]->stored ? NULL
									    : s->learnt.at[number];
}

void evidence_release(struct evidence *s)
{
	worker_stop(&s->worker);
	vec_each(learnt, &s->learnt) {
		learnt_release(*learnt);
		free(*learnt);
	}
	vec_release(&s->learnt);
	strpool_release(&s->keys);
	texts_release(&s->nameless);
	free(s->anchor);
	if (!s->ledger)
		return;
	db_ledger_save(s->ledger);
	db_ledger_close(s->ledger);
	memo_close(s->memo);
}
