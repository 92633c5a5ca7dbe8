#include "daemon/runtimes/source_views.h"

#include "daemon/threads/budget.h"
#include "libbase/clock.h"

#define GENERATION (2 * SECOND) /* the forks of one such period share their sources */
/* PHP reads a script again when it has changed, so its sources are looked at this often. */
#define PHP_SOURCES_LAST (10 * SECOND)
/* After this long, a new lookup brings new processes through which the file can be copied. */
#define SHARED_FOR (5 * MINUTE)
#define VIEW_SIZE 96 /* with its share of the allocator and the maps */

struct view {
	struct mapped_file *source;
	int64_t sampled_at;
	uint32_t pid; /* a process that has loaded it for good, or 0 */
	uint32_t family_pid;
	uint32_t size;
};

/* Returns a number for the processes that see the same version of each source file. A worker that
 * was forked after a deploy may have loaded the new one. */
static uint64_t generation_of(const struct sampled_stack *stack)
{
	int64_t period = stack->language == LANGUAGE_PHP ? stack->record->time / PHP_SOURCES_LAST
							 : stack->process->born_at / GENERATION;

	return hash_word(hash_word(stack->head.family_start, stack->head.family_pid),
			 (uint64_t)period);
}

static struct mapped_file *look_up(struct source_views *all, const struct sampled_stack *stack,
				   const struct function_facts *facts, uint64_t key)
{
	const struct script_text *text = &facts->text;
	/* The device and the inode keep one user's hung files from taking all the threads. */
	struct mapped_file *source = mapped_file_of_kind(
		DB_IMAGE_LANGUAGE, facts->path, NULL,
		&(struct mapping){ .start = text->address,
				   .end = text->address + (uint64_t)text->length * text->width,
				   .offset = text->fingerprint,
				   .device = ~(uint64_t)stack->head.uid,
				   .inode = key });

	source->script = (struct script_owner){ stack->head.uid, stack->head.gid, text->width };
	source->born_at = (int64_t)stack->head.family_start;
	process_note_first_sample(stack->process, stack->record, source);
	for (size_t i = *facts->path == '/' ? stack->head.ancestors_in_root
					    : stack->head.ancestors_in_directory;
	     CANDIDATE_PARENT + i < CANDIDATE_COUNT; i++)
		source->candidate_pids[CANDIDATE_PARENT + i] = 0;
	source->lookup = all->identify(all->context, source);
	return source;
}

static struct view *new_view(struct source_views *all, const struct sampled_stack *stack,
			     const struct function_facts *facts, uint64_t place, uint64_t key)
{
	struct mapped_file *latest = intmap_get(&all->latest, place);
	struct view *view = ecalloc(1, sizeof(*view));

	view->pid = stack->language == LANGUAGE_PHP ? 0 : stack->process->pid;
	view->family_pid = stack->head.family_pid;
	view->size = VIEW_SIZE;
	if (latest && all->is_current(all->context, latest, (int64_t)stack->head.family_start,
				      stack->record->time)) {
		view->source = mapped_file_ref(latest);
	} else {
		view->source = look_up(all, stack, facts, key);
		view->size += (uint32_t)(sizeof(*latest) + strlen(facts->path));
		if (*facts->path == '/' && !facts->text.width)
			mapped_file_unref(
				intmap_put(&all->latest, place, mapped_file_ref(view->source)));
	}
	all->bytes += view->size;
	intmap_put(&all->views, key, view);
	return view;
}

struct mapped_file *source_views_find(struct source_views *all, const struct sampled_stack *stack,
				      const struct function_facts *facts)
{
	/* Such as "<string>" and "(eval 1)". */
	if (!facts->text.width && (!*facts->path || *facts->path == '<' || *facts->path == '('))
		return NULL;
	uint64_t owner = (uint64_t)stack->head.uid << 32 | stack->head.gid;
	uint64_t place = hash_word(hash_word(facts->source_key, stack->head.root), owner);
	uint64_t key = hash_word(place, generation_of(stack));
	struct view *view = intmap_get(&all->views, key);

	if (!view && all->bytes > budget_limit(BUDGET_FUNCTIONS) / 2)
		return NULL;
	view = view ?: new_view(all, stack, facts, place, key);
	view->sampled_at = stack->record->time;
	return view->source;
}

struct sweep {
	struct source_views *all;
	int64_t cutoff;
	const struct processes *living;
};

/* A deploy may have replaced the file, so what was found is kept while its process lives, and a
 * while longer if the family's founder lives. A source that was not found is looked for again, by
 * dropping its view. */
static bool drop_view(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct view *view = value;
	struct mapped_file *source = view->source;
	bool is_missing = source->lookup && source->lookup->worth_retrying;
	int64_t used_at =
		is_missing && *source->path == '/' ? source->sampled_at : view->sampled_at;
	bool is_judged = sweep->living && !is_missing && view->pid;

	if (is_judged && intmap_get(&sweep->living->by_pid, view->pid))
		return false;
	if (used_at >= sweep->cutoff &&
	    (!is_judged || intmap_get(&sweep->living->by_pid, view->family_pid)))
		return false;
	sweep->all->bytes -= view->size;
	mapped_file_unref(source);
	free(view);
	return true;
}

static bool drop_latest(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct mapped_file *source = value;

	if (source->refs > 1 && source->sampled_at >= sweep->cutoff - SHARED_FOR)
		return false;
	mapped_file_unref(source);
	return true;
}

void source_views_sweep(struct source_views *all, int64_t cutoff, const struct processes *living)
{
	struct sweep sweep = { all, cutoff, living };

	intmap_sweep(&all->views, drop_view, &sweep);
	intmap_sweep(&all->latest, drop_latest, &sweep);
}

void source_views_release(struct source_views *all)
{
	source_views_sweep(all, INT64_MAX, NULL);
	intmap_release(&all->views);
	intmap_release(&all->latest);
}
