#include "utils/import/convert.h"

#include "daemon/files/image_entry.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libdb/format/truncation.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"

#define MAX_DEPTH 127

struct position {
	uint32_t context, image;
	uint64_t address;
};

struct arc {
	struct position callee, caller;
	uint64_t count;
};

struct converter {
	struct conversion *job;
	struct db_batch batch;
	struct strpool names; /* the binaries' names, in the order of `binaries` */
	VEC(struct binary) binaries;
	VEC(struct arc) arcs; /* sorted by callee */
	uint32_t cut;	      /* the frame that stands for unknown callers */
};

static void converter_release(struct converter *c)
{
	vec_each(binary, &c->binaries)
		binary_release(binary);
	vec_release(&c->binaries);
	vec_release(&c->arcs);
	strpool_release(&c->names);
	db_batch_release(&c->batch);
}

/* Adds the binary if it is new, which moves the others. */
static struct binary *binary_named(struct converter *c, const struct foreign_name *name)
{
	size_t number = strpool_add(&c->names, name->text) - 1;

	if (number == c->binaries.len)
		vec_add(&c->binaries, { .name = *name });
	return &c->binaries.at[number];
}

static void gather_binaries(struct converter *c)
{
	for (int arcs = 0; arcs < 2; arcs++) {
		vec_each(file, &c->job->from->files) {
			const struct sample_header *header = &file->samples.header;

			if ((file->callee.text != NULL) != arcs)
				continue;
			struct binary *binary = binary_named(c, &file->image);

			binary->anon_start = header->anon_start;
			/* A call-graph file's mtime is not always that of the caller's binary. */
			if (arcs) {
				struct binary *callee = binary_named(c, &file->callee);

				callee->anon_start =
					header->callee_anon_start ?: callee->anon_start;
				continue;
			}
			binary->is_doubtful |= binary->mtime && header->mtime &&
					       binary->mtime != header->mtime && !file->image.anon;
			binary->mtime = header->mtime ?: binary->mtime;
			vec_each(node, &file->samples.nodes)
				vec_add(&binary->keys, node->key);
		}
	}
}

static char *path_for(const struct converter *c, const struct binary *binary)
{
	const char *name = binary->name.text;

	if (c->job->classic ||
	    (!binary->name.anon && !binary->name.is_kernels && binary->kind != DB_IMAGE_KERNEL))
		return binary->kind == DB_IMAGE_MODULE
			       ? eformat("[%.*s]", (int)strcspn(path_base(name), "."),
					 path_base(name))
			       : estrdup(name);
	if (binary->name.anon)
		return estrdup(binary->kind == DB_IMAGE_VDSO ? "[vdso]" : "[jit]");
	if (binary->kind == DB_IMAGE_KERNEL || strstr(name, "vmlinu"))
		return estrdup("[kernel]");
	return eformat("[%.*s]", (int)strcspn(path_base(name), "."), path_base(name));
}

static void keep_copy(struct db_copy_lru *copy_lru, const char *id, const char *name,
		      const char *path)
{
	scoped(fd_close) int fd = path ? file_open_regular(AT_FDCWD, path) : -1;

	db_copy_keep_once(copy_lru, id, name, fd);
}

static void add_directory_of(struct texts *directories, const char *path)
{
	if (path)
		texts_add_once(directories, "%.*s.", (int)(path_base(path) - path), path);
}

static struct error *store_binary(struct converter *c, struct db_writer *writer,
				  struct db_copy_lru *copy_lru, struct binary *binary)
{
	struct db_tables *tables = &c->batch.tables;
	struct op_session *classic = c->job->classic;
	const struct image_facts *facts = &binary->facts;
	scoped(free_pointer) char *path = path_for(c, binary);
	scoped(buf_release) struct buf bytes = { 0 };
	struct db_image image = { .kind = binary->kind,
				  .path = strpool_add(&tables->strings, path) };

	if (classic)
		vec_add(&classic->files,
			{ estrdup(binary->name.text), binary->found ? estrdup(binary->found) : NULL,
			  binary->base });
	if (*binary->id)
		image_entry_describe(tables, binary->id, facts, &image);
	binary->image = set_intern(&tables->images, &image);
	if (!*binary->id)
		return NULL;
	if (failed(db_image_load_facts(writer->store.dir, binary->id, &bytes)))
		TRY(image_entry_store(&writer->store.quota, binary->id, facts, &binary->symbols));
	if (binary->kind == DB_IMAGE_KERNEL)
		return NULL;
	if (classic && binary->kind != DB_IMAGE_JIT) {
		add_directory_of(&classic->query.debug_dirs, binary->found);
		add_directory_of(&classic->query.debug_dirs, binary->debug);
		return NULL;
	}
	db_copy_lru_warm(copy_lru, binary->id, binary->keys.len);
	keep_copy(copy_lru, binary->id, DB_COPY_BINARY, binary->found);
	keep_copy(copy_lru, binary->id, DB_COPY_DEBUG, binary->debug);
	return NULL;
}

static struct error *read_binaries(struct converter *c, struct db_writer *writer)
{
	scoped(worker_stop) struct worker worker = { 0 };
	struct db_copy_lru *copy_lru = db_copy_lru_open(&writer->store.quota);
	struct error *err = NULL;

	gather_binaries(c);
	for (size_t i = 0; !err && i < c->binaries.len; i++) {
		binary_read(&c->binaries.at[i], c->job->search, c->job->from->written, &worker,
			    c->job->notes);
		err = store_binary(c, writer, copy_lru, &c->binaries.at[i]);
		symtab_release(&c->binaries.at[i].symbols);
	}
	db_copy_lru_save(copy_lru);
	db_copy_lru_close(copy_lru);
	return err;
}

static bool has_other_count(const struct foreign_session *session, const struct op_key *key)
{
	vec_each(file, &session->files) {
		if (file->key.event == key->event && file->key.count != key->count)
			return true;
	}
	return false;
}

/* Returns the index of the event's stats, and adds them if they are new. */
static size_t event_stats_for(struct converter *c, const struct foreign_file *file, bool is_of_arcs)
{
	struct db_tables *tables = &c->batch.tables;
	const struct op_key *key = &file->key;
	scoped(buf_release) struct buf name = { 0 };
	bool is_cycles = strstr(key->event, "CLK_UNHALTED") || streq(key->event, "CPU_CYCLES");
	size_t at = 0;

	buf_puts(&name, key->event);
	if (key->mask)
		buf_printf(&name, ":0x%" PRIx64, (uint64_t)key->mask);
	if (has_other_count(c->job->from, key))
		buf_printf(&name, "/period=%" PRId64 "/", key->count);
	buf_puts(&name, is_of_arcs ? OP_ARCS : "");
	uint32_t event = strpool_add(&tables->strings, buf_text(&name));

	while (at < tables->event_stats.len && tables->event_stats.at[at].event != event)
		at++;
	if (at == tables->event_stats.len)
		vec_add(&tables->event_stats, { .event = event,
						.period = (uint64_t)key->count,
						.flags = is_cycles ? DB_EVENT_CYCLES : 0 });
	return at;
}

static uint32_t context_for(struct converter *c, const struct op_key *key, size_t stats)
{
	struct db_tables *tables = &c->batch.tables;
	struct db_context context = { .event = tables->event_stats.at[stats].event,
				      .app = strpool_add(&tables->strings, key->program),
				      .pid = (uint32_t)(key->tgid + 1),
				      .tid = (uint32_t)(key->tid + 1),
				      .cpu = (uint32_t)(key->cpu + 1) };

	tables->setups.at->flags |=
		(context.tid ? DB_HAS_THREADS : 0U) | (context.cpu ? DB_HAS_CPUS : 0U);
	return set_intern(&tables->contexts, &context);
}

static struct position position_of(const struct converter *c, uint32_t context,
				   const struct binary *binary, uint64_t key)
{
	/* Without a vmlinux the keys are raw kernel addresses, which a database must not hold. */
	bool is_secret = !c->job->classic && binary->kind == DB_IMAGE_KERNEL && !*binary->id;

	return (struct position){ context, binary->image,
				  is_secret ? DB_NO_ADDRESS : binary_address(binary, key) };
}

static uint32_t frame_for(struct converter *c, struct position caller, uint32_t outer)
{
	struct db_frame frame = { caller.address -
					  (caller.address && caller.address != DB_NO_ADDRESS),
				  caller.image, outer };

	return set_intern(&c->batch.tables.frames, &frame) + 1;
}

static void add_row(struct converter *c, size_t stats, struct position at, uint32_t caller,
		    uint64_t samples)
{
	struct db_event_stats *sum = &c->batch.tables.event_stats.at[stats];
	uint64_t weight = samples * MAX(sum->period, 1);

	if (!samples)
		return;
	vec_add(&c->batch.rows, { at.address, at.image, at.context, caller, 0, samples, weight });
	sum->samples += samples;
	sum->weight += weight;
}

static void add_arcs(struct converter *c, const struct foreign_file *file)
{
	size_t stats = event_stats_for(c, file, c->job->classic);
	uint32_t context = context_for(c, &file->key, stats);
	const struct binary *callers = binary_named(c, &file->image);
	const struct binary *callees = binary_named(c, &file->callee);

	c->batch.tables.setups.at->flags |= DB_HAS_STACKS;
	vec_each(node, &file->samples.nodes) {
		struct arc arc = { position_of(c, context, callees, (uint32_t)node->key),
				   position_of(c, context, callers, node->key >> 32), node->count };

		if (c->job->classic)
			add_row(c, stats, arc.callee, frame_for(c, arc.caller, 0), arc.count);
		else if (arc.count && arc.callee.address != DB_NO_ADDRESS)
			vec_add(&c->arcs, arc);
	}
}

static int compare_positions(const struct position *a, const struct position *b)
{
	return a->context != b->context ? COMPARE(a->context, b->context)
	       : a->image != b->image	? COMPARE(a->image, b->image)
					: COMPARE(a->address, b->address);
}

static int by_callee(const void *left, const void *right)
{
	return compare_positions(&((const struct arc *)left)->callee,
				 &((const struct arc *)right)->callee);
}

/* Returns the index of the first arc that leads to `callee`, and sets `count` to the number of such
 * arcs. */
static size_t arcs_into(const struct converter *c, struct position callee, size_t *count)
{
	size_t first =
		FIRST_WHERE(i, c->arcs.len, compare_positions(&c->arcs.at[i].callee, &callee) >= 0);

	*count =
		FIRST_WHERE(i, c->arcs.len, compare_positions(&c->arcs.at[i].callee, &callee) > 0) -
		first;
	return first;
}

/* Builds a stack from caller-callee pairs. It goes up only as long as each call has exactly one
 * caller. */
static uint32_t chain_for(struct converter *c, struct position caller, unsigned depth)
{
	size_t count;
	size_t first = arcs_into(c, caller, &count);

	return frame_for(c, caller,
			 count == 1 && depth < MAX_DEPTH
				 ? chain_for(c, c->arcs.at[first].caller, depth + 1)
				 : c->cut);
}

static void add_samples(struct converter *c, const struct foreign_file *file)
{
	size_t stats = event_stats_for(c, file, false);
	uint32_t context = context_for(c, &file->key, stats);
	const struct binary *binary = binary_named(c, &file->image);

	vec_each(node, &file->samples.nodes) {
		struct position at = position_of(c, context, binary, node->key);
		uint64_t called = 0;
		size_t count;
		size_t first = arcs_into(c, at, &count);

		for (size_t i = first; i < first + count; i++)
			called += c->arcs.at[i].count;
		/* More calls than samples means that the address is also a return address. The arcs
		 * of the samples cannot then be told apart from those of the calls. */
		if (called > node->count && count > 1)
			called = count = 0;
		for (size_t i = first; i < first + count; i++)
			add_row(c, stats, at, chain_for(c, c->arcs.at[i].caller, 0),
				MIN(c->arcs.at[i].count, node->count));
		add_row(c, stats, at, c->cut, node->count - MIN(called, node->count));
		c->job->samples += node->count;
	}
}

static void begin_stacks(struct converter *c)
{
	struct db_tables *tables = &c->batch.tables;
	const char *path = db_truncation_of(DB_CUT_FRAME_POINTERS)->path;
	struct db_image image = { .kind = DB_IMAGE_CUT,
				  .path = strpool_add(&tables->strings, path) };

	vec_sort(&c->arcs, by_callee);
	c->cut = frame_for(
		c, (struct position){ 0, set_intern(&tables->images, &image), DB_NO_ADDRESS }, 0);
}

struct error *convert_session(struct conversion *job, struct db_writer *writer)
{
	scoped(converter_release) struct converter c = { .job = job };
	struct db_tables *tables = &c.batch.tables;
	const struct sample_header *header = &job->from->files.at->samples.header;
	struct db_setup setup = { .command = strpool_add(&tables->strings, job->label),
				  .host = strpool_add(&tables->strings, "OProfile's machine") };

	setup.boot_id = strpool_add(&tables->strings, job->identity);
	set_intern(&tables->setups, &setup);
	vec_add(&tables->slices, { .start = job->from->written, .end = job->from->written });
	TRY(read_binaries(&c, writer));
	vec_each(file, &job->from->files) {
		if (file->callee.text)
			add_arcs(&c, file);
	}
	if (c.arcs.len)
		begin_stacks(&c);
	vec_each(file, &job->from->files) {
		if (!file->callee.text)
			add_samples(&c, file);
	}
	tables->slices.at->counters[DB_CUT_FRAME_POINTERS] = c.cut ? job->samples : 0;
	tables->event_stats.at->lost[DB_LOST_RING] = job->from->lost;
	vec_each(stats, &tables->event_stats) {
		if ((stats->flags & DB_EVENT_CYCLES) && header->mhz > 0)
			stats->cpu_ns =
				(uint64_t)MIN((double)stats->weight * 1000 / header->mhz, 1e18);
	}
	if (job->classic) {
		op_machine_of_file(header->version, header->cpu_type, &job->classic->machine);
		job->classic->machine.mhz = header->mhz;
	}
	return db_append(writer, &c.batch);
}
