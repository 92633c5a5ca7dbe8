#include "daemon/runtimes/functions.h"

#include "daemon/threads/budget.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"
#include "libimage/naming.h"

/* A function in use is defined again and again. This leaves time for a site that refers to it, and
 * for samples that had to wait. */
#define DEFINITIONS_LAST ((INT64_C(2) << DEFINITION_LIFE_BITS) + 30 * SECOND)
#define FILES_LAST MINUTE
#define SWEPT_EVERY (10 * SECOND)
#define GENERATION (2 * SECOND) /* the forks of one such period share their sources */
/* PHP reads a script again when it has changed, so its sources are looked at this often. */
#define PHP_SOURCES_LAST (10 * SECOND)
#define ENTRY_OVERHEAD 64 /* in the allocator and a map */

static size_t size_of(const struct mapped_file *file)
{
	return sizeof(*file) + strlen(file->label ?: file->path) + (size_t)2 * ENTRY_OVERHEAD;
}

static bool take_room(struct functions *functions, size_t size)
{
	if (functions->bytes + size > budget_limit(BUDGET_FUNCTIONS))
		return false;
	budget_set(BUDGET_FUNCTIONS, functions->bytes += size);
	return true;
}

int functions_define(void *context, void *bytes, size_t size)
{
	struct functions *functions = context;
	struct cursor definition = cursor_over(bytes, size);
	struct function_facts *facts = intmap_get(&functions->definitions, cursor_u64(&definition));

	if (!facts) {
		facts = definition_parse(cursor_over(bytes, size));
		if (!facts || !take_room(functions, facts->size + ENTRY_OVERHEAD)) {
			free(facts);
			return 0;
		}
		intmap_put(&functions->definitions, facts->key, facts);
	}
	facts->received_at = functions->now;
	return 0;
}

static struct mapped_file *new_function(enum language language, const char *name, const char *path,
					uint32_t first_line)
{
	scoped(free_pointer) char *image = eformat("[%s]", language_names[language]);
	scoped(free_pointer) char *symbol =
		name ? eformat("%s" SYMBOL_FILE "%s", name, path) : NULL;

	return mapped_file_of_kind(DB_IMAGE_LANGUAGE, image, symbol,
				   &(struct mapping){ .start = first_line });
}

/* Returns a number for the processes that see the same version of each source file. A worker that
 * was forked after a deploy may have loaded the new one. */
static uint64_t view_of(const struct sampled_stack *stack)
{
	int64_t generation = stack->language == LANGUAGE_PHP
				     ? stack->record->time / PHP_SOURCES_LAST
				     : stack->process->born_at / GENERATION;
	uint64_t family = hash_word(stack->head.family_start, stack->head.family_pid);

	return hash_word(hash_word(hash_word(family, stack->head.root), stack->head.uid),
			 (uint64_t)generation);
}

static struct mapped_file *source_of(struct functions *functions, const struct sampled_stack *stack,
				     const struct function_facts *facts)
{
	const struct script_text *text = &facts->text;
	const char *path = facts->path;
	uint64_t key = hash_word(hash_word(hash_word(view_of(stack), text->id), text->address),
				 hash_bytes(path, strlen(path)));
	struct mapped_file *source = intmap_get(&functions->sources, key);

	if (source)
		return source;
	/* These numbers keep one user's hung files from taking all the threads. */
	source = mapped_file_of_kind(
		DB_IMAGE_LANGUAGE, path, NULL,
		&(struct mapping){ .start = text->address,
				   .end = text->address + (uint64_t)text->length * text->width,
				   .offset = text->fingerprint,
				   .device = ~(uint64_t)stack->head.uid,
				   .inode = key });
	source->script =
		(struct script_owner){ stack->language == LANGUAGE_PHP ? 0 : stack->process->pid,
				       stack->head.uid, stack->head.gid, text->width };
	source->born_at = (int64_t)stack->head.family_start;
	process_note_first_sample(stack->process, stack->record, source);
	for (size_t i = *path == '/' ? stack->head.ancestors_in_root
				     : stack->head.ancestors_in_directory;
	     CANDIDATE_PARENT + i < CANDIDATE_COUNT; i++)
		source->candidate_pids[CANDIDATE_PARENT + i] = 0;
	source->lookup = functions->identify(functions->context, source);
	functions->bytes += size_of(source);
	intmap_put(&functions->sources, key, source);
	return source;
}

static struct mapped_file *file_of(struct functions *functions, const struct sampled_stack *stack,
				   const struct function_facts *facts)
{
	uint64_t key = hash_word(view_of(stack), facts->key);
	struct mapped_file *file = intmap_get(&functions->files, key);

	if (file)
		return file;
	file = new_function(facts->language, facts->name, facts->path, facts->first_line);
	if (!take_room(functions, size_of(file))) {
		mapped_file_unref(file);
		return NULL;
	}
	file->original = mapped_file_ref(source_of(functions, stack, facts));
	intmap_put(&functions->files, key, file);
	return file;
}

static struct file_offset resolve_function(struct functions *functions, struct sampled_stack *stack,
					   struct function_facts *facts, int32_t position)
{
	struct mapped_file *file =
		facts && !facts->is_site ? file_of(functions, stack, facts) : NULL;
	struct mapped_file **nameless = &functions->nameless[stack->language];

	if (!file) {
		if (!*nameless)
			*nameless = new_function(stack->language, NULL, NULL, 0);
		return (struct file_offset){ *nameless, DB_NO_ADDRESS };
	}
	atomic_store_explicit(&file->last_sampled_at, stack->record->time, memory_order_relaxed);
	if (facts->language == LANGUAGE_JAVASCRIPT)
		return (struct file_offset){ file, position < 0
							   ? DB_NO_LINE
							   : OFFSET_IN_TEXT + (uint64_t)position };
	return (struct file_offset){ file, definition_line(facts, position, &stack->may_decode) };
}

size_t functions_resolve(struct functions *functions, struct sampled_stack *stack,
			 const struct language_frame *frame,
			 struct file_offset out[MAX_SITE_FRAMES])
{
	struct function_facts *facts = intmap_get(&functions->definitions, frame->function);
	struct language_frame inlined;
	size_t count = 0;

	for (struct cursor frames = facts && facts->is_site ? facts->lines : cursor_over(NULL, 0);
	     cursor_left(&frames) >= sizeof(inlined) && count < MAX_SITE_FRAMES; count++) {
		cursor_copy(&frames, &inlined, sizeof(inlined));
		out[count] = resolve_function(functions, stack,
					      intmap_get(&functions->definitions, inlined.function),
					      inlined.position);
	}
	if (!count)
		out[count++] = resolve_function(functions, stack, facts, frame->position);
	return count;
}

struct file_offset functions_truncated(struct functions *functions, enum language language)
{
	if (!functions->truncated[language])
		functions->truncated[language] = new_function(language, "[truncated]", "", 0);
	return (struct file_offset){ functions->truncated[language], DB_NO_LINE };
}

struct sweep {
	struct functions *functions;
	int64_t cutoff;
	const struct processes *living; /* whose sources are kept; or NULL */
};

static bool drop_definition(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct function_facts *facts = value;

	if (facts->received_at >= sweep->cutoff)
		return false;
	sweep->functions->bytes -= facts->size + ENTRY_OVERHEAD;
	free(facts);
	return true;
}

static bool is_missing(const struct mapped_file *source)
{
	return source->lookup && source->lookup->worth_retrying;
}

/* A source that was not found is looked for again, by dropping it and its functions. */
static bool is_due_again(const struct sweep *sweep, const struct mapped_file *source)
{
	return is_missing(source) && *source->path == '/' && source->sampled_at < sweep->cutoff;
}

static bool drop(const struct sweep *sweep, struct mapped_file *file)
{
	sweep->functions->bytes -= size_of(file);
	mapped_file_unref(file);
	return true;
}

static bool drop_file(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct mapped_file *file = value;

	return (file->last_sampled_at < sweep->cutoff || is_due_again(sweep, file->original)) &&
	       drop(sweep, file);
}

/* A deploy may have replaced the file, so what was found is kept while its process lives. */
static bool drop_source(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct mapped_file *source = value;
	bool is_wanted =
		source->refs > 1 || (sweep->living && !is_missing(source) && source->script.pid &&
				     intmap_get(&sweep->living->by_pid, source->script.pid));

	return (!is_wanted || sweep->cutoff == INT64_MAX || is_due_again(sweep, source)) &&
	       drop(sweep, source);
}

static void sweep_files(struct functions *functions, int64_t cutoff, const struct processes *living)
{
	struct sweep sweep = { functions, cutoff, living };

	intmap_sweep(&functions->files, drop_file, &sweep);
	intmap_sweep(&functions->sources, drop_source, &sweep);
	budget_set(BUDGET_FUNCTIONS, functions->bytes);
}

void functions_tidy(struct functions *functions, const struct processes *all, int64_t now)
{
	bool is_crowded = functions->bytes > budget_limit(BUDGET_FUNCTIONS) / 4 * 3 ||
			  budget_used(BUDGET_LINES) > budget_limit(BUDGET_LINES) / 4 * 3;

	functions->now = now;
	if (now - functions->swept_at < (is_crowded ? SECOND : SWEPT_EVERY))
		return;
	functions->swept_at = now;
	intmap_sweep(&functions->definitions, drop_definition,
		     &(struct sweep){ functions, now - DEFINITIONS_LAST, NULL });
	sweep_files(functions, now - (is_crowded ? SECOND : FILES_LAST), is_crowded ? NULL : all);
}

void functions_renew(struct functions *functions)
{
	sweep_files(functions, INT64_MAX, NULL);
	for (size_t i = 0; i < LANGUAGE_COUNT; i++) {
		mapped_file_unref(TAKE(functions->nameless[i]));
		mapped_file_unref(TAKE(functions->truncated[i]));
	}
}

void functions_release(struct functions *functions)
{
	intmap_sweep(&functions->definitions, drop_definition,
		     &(struct sweep){ functions, INT64_MAX, NULL });
	functions_renew(functions);
	intmap_release(&functions->definitions);
	intmap_release(&functions->files);
	intmap_release(&functions->sources);
}
