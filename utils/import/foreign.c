#include "utils/import/foreign.h"

#include <fts.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define NAME_FIELDS 5	   /* fields that follow the event in a file name */
#define NOTABLE_LOSS 10000 /* losses above one sample in this many get a note */

static const char *keep(struct foreign_session *session, const char *text)
{
	return strpool_get(&session->strings, strpool_add(&session->strings, text));
}

/* Parses an image's name from `part`, which ends where the name does. `whole` is the full path up
 * to that end. */
static bool parse_image(struct foreign_session *session, const char *part, const char *whole,
			struct foreign_name *out)
{
	const char *anon = text_after(part, "{anon:");
	const char *range = anon ? strstr(anon, "}/") : NULL;

	if (text_after(part, "{root}/") || text_after(part, "{kern}/")) {
		*out = (struct foreign_name){ keep(session, strchr(part, '/')), NULL,
					      part[1] == 'k' };
		return true;
	}
	const char *low = range ? strchr(range, '.') : NULL;
	const char *high = low ? strchr(low + 1, '.') : NULL;

	if (!high)
		return false;
	scoped(free_pointer) char *text = eformat(
		"%.*s (tgid:%.*s range:%.*s-%s)", (int)(range - anon), anon, (int)(low - range - 2),
		range + 2, (int)(high - low - 1), low + 1, high + 1);

	*out = (struct foreign_name){ keep(session, text), keep(session, whole), false };
	return true;
}

/* Parses a file name of the form EVENT.COUNT.MASK.TGID.TID.CPU. */
static bool parse_base(struct foreign_session *session, char *base, struct op_key *out)
{
	int64_t *fields[NAME_FIELDS] = { &out->cpu, &out->tid, &out->tgid, &out->mask,
					 &out->count };

	for (size_t i = 0; i < NAME_FIELDS; i++) {
		char *dot = strrchr(base, '.');
		uint64_t number = (uint64_t)OP_ALL;

		if (!dot ||
		    (!(i < 3 && streq(dot + 1, "all")) &&
		     failed(parse_integer(dot + 1, 0, i < 3 ? INT32_MAX : UINT32_MAX, &number))))
			return false;
		*fields[i] = (int64_t)number;
		*dot = 0;
	}
	out->event = keep(session, base);
	return *base;
}

/* Parses PROGRAM/{dep}/IMAGE[/{cg}/CALLEE]/BASE, which starts at offset `below` in `whole`. */
static bool parse_path(struct foreign_session *session, const char *whole, size_t below,
		       struct foreign_file *out)
{
	scoped(free_pointer) char *path = estrdup(whole);
	char *base = strrchr(path, '/');
	struct foreign_name program;

	*base++ = 0;
	if (base <= path + below || !parse_base(session, base, &out->key))
		return false;
	char *image = strstr(path + below, "/{dep}/");
	char *callee = image ? strstr(image, "/{cg}/") : NULL;

	if (!image ||
	    (callee && !parse_image(session, callee + strlen("/{cg}/"), path, &out->callee)))
		return false;
	if (callee)
		*callee = 0;
	if (!parse_image(session, image + strlen("/{dep}/"), path, &out->image))
		return false;
	*image = 0;
	if (!parse_image(session, path + below, path, &program))
		return false;
	out->key.program = program.text;
	out->key.image = out->image.text;
	return true;
}

static void add_file(struct foreign_session *session, const FTSENT *entry, size_t below,
		     const struct op_spec *spec, bool with_arcs, struct texts *notes)
{
	struct foreign_file file = { 0 };
	struct error *err = NULL;

	if (text_ends_with(entry->fts_name, ".jo") || text_after(entry->fts_path + below, "stats/"))
		return;
	if (entry->fts_errno)
		err = error_os(entry->fts_errno, "it cannot be read");
	else if (!parse_path(session, entry->fts_path, below, &file))
		err = error_corrupt("its name is not that of a sample file");
	else if (!op_spec_matches(spec, &file.key) || (file.callee.text && !with_arcs))
		return;
	else
		err = sample_file_read(entry->fts_path, &file.samples);
	if (note_failure(notes, err, "%s is left out", entry->fts_path))
		return;
	file.path = keep(session, entry->fts_path);
	file.image.is_kernels =
		!file.image.anon && (file.image.is_kernels || file.samples.header.is_kernel);
	/* Use the header, because the tag in the callee's path follows the caller's. */
	file.callee.is_kernels = file.samples.header.callee_is_kernel;
	session->written = MAX(session->written, timespec_ns(entry->fts_statp->st_mtim));
	vec_add(&session->files, file);
}

static bool share_class(const struct op_key *a, const struct op_key *b)
{
	return a->program == b->program && a->image == b->image && a->event == b->event &&
	       a->count == b->count && a->mask == b->mask && a->tgid == b->tgid &&
	       a->tid == b->tid && a->cpu == b->cpu;
}

static struct sample_node *own_arc(const struct foreign_file *arcs, uint64_t key)
{
	return sample_file_find(&arcs->samples, key << 32 | (uint32_t)key);
}

/* The operf of 0.9.x makes each sample its own caller. */
static void drop_false_arcs(const struct foreign_session *session, struct foreign_file *arcs)
{
	const struct foreign_file *file = session->files.at;
	const struct foreign_file *end = file + session->files.len;

	while (file < end && (file->callee.text || !share_class(&file->key, &arcs->key)))
		file++;
	if (file == end)
		return;
	vec_each(node, &file->samples.nodes) {
		if (!own_arc(arcs, node->key) || own_arc(arcs, node->key)->count < node->count)
			return;
	}
	vec_each(node, &file->samples.nodes) {
		struct sample_node *arc = own_arc(arcs, node->key);

		arc->count -= MIN(arc->count, node->count);
	}
}

static uint64_t read_number(const char *directory, const char *name)
{
	scoped(free_pointer) char *path = eformat("%s/%s", directory, name);
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
	char text[24] = "";

	return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0
		       ? MIN(strtoull(text, NULL, 10), UINT32_MAX)
		       : 0;
}

static void read_losses(const char *directory, struct foreign_session *session, struct texts *notes)
{
	scoped(free_pointer) char *stats = eformat("%s/stats", directory);
	scoped(free_pointer) char *throttled = eformat("%s/throttled", stats);
	scoped(texts_release) struct texts names = { 0 };
	scoped(texts_release) struct texts events = { 0 };
	uint64_t callers = read_number(stats, "lost_bt_no_mapping");
	uint64_t total = read_number(stats, "total_samples");

	dir_list_sorted(AT_FDCWD, stats, &names);
	vec_each(name, &names) {
		scoped(free_pointer) char *of_cpu = eformat("%s/sample_lost_overflow", *name);

		if (text_after(*name, "cpu"))
			session->lost += read_number(stats, of_cpu);
		else if ((text_after(*name, "lost_") && !text_after(*name, "lost_bt_")) ||
			 streq(*name, "event_lost_overflow"))
			session->lost += read_number(stats, *name);
	}
	if ((session->lost + callers) * NOTABLE_LOSS > total)
		texts_add(notes, "OProfile lost %s sample%s and %s caller%s; see %s",
			  show_count(session->lost).text, plural(session->lost),
			  show_count(callers).text, plural(callers), stats);
	dir_list_sorted(AT_FDCWD, throttled, &events);
	vec_each(event, &events)
		texts_add(notes,
			  "the kernel throttled %s, so it has fewer samples than its count implies",
			  *event);
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

void foreign_read(const char *directory, const struct op_spec *spec, bool with_arcs,
		  struct foreign_session *out, struct texts *notes)
{
	scoped(free_pointer) char *root = estrdup(directory);

	while (strlen(root) > 1 && text_ends_with(root, "/"))
		root[strlen(root) - 1] = 0;
	FTS *tree = fts_open((char *[]){ root, NULL }, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR,
			     by_name);

	for (FTSENT *entry; tree && (entry = fts_read(tree));) {
		if (entry->fts_level && entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
			add_file(out, entry, strlen(root) + 1, spec, with_arcs, notes);
	}
	if (tree)
		fts_close(tree);
	vec_each(file, &out->files) {
		if (file->callee.text == file->image.text &&
		    file->samples.header.version < SAMPLE_FILE_VERSION)
			drop_false_arcs(out, file);
	}
	read_losses(directory, out, notes);
}

void foreign_release(struct foreign_session *session)
{
	vec_each(file, &session->files)
		sample_file_release(&file->samples);
	vec_release(&session->files);
	strpool_release(&session->strings);
}

bool foreign_is_session(const char *directory)
{
	scoped(texts_release) struct texts names = { 0 };

	dir_list_sorted(AT_FDCWD, directory, &names);
	vec_each(name, &names) {
		if (streq(*name, "{root}") || streq(*name, "{kern}") || text_after(*name, "{anon:"))
			return true;
	}
	return false;
}
