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
#define ENTRY_OVERHEAD 64 /* in the allocator and a map */

static size_t size_of(const struct mapped_file *file)
{
	return sizeof(*file) + strlen(file->label ?: file->path) + (size_t)2 * ENTRY_OVERHEAD;
}

/* The walker may have a key for each process, where their definitions are the same. */
struct key {
	struct function_facts *facts;
	int64_t received_at;
};

static bool take_room(struct functions *functions, size_t size)
{
	if (functions->bytes + functions->sources.bytes + size > budget_limit(BUDGET_FUNCTIONS))
		return false;
	functions->bytes += size;
	budget_set(BUDGET_FUNCTIONS, functions->bytes + functions->sources.bytes);
	return true;
}

static struct function_facts *define(struct functions *functions, const uint8_t *bytes, size_t size)
{
	uint64_t hash = hash_bytes(bytes + sizeof(uint64_t), size - sizeof(uint64_t));
	struct function_facts *facts = intmap_get(&functions->definitions, hash);

	if (facts)
		return facts;
	facts = definition_parse(cursor_over(bytes, size));
	if (!facts || !take_room(functions, facts->size + ENTRY_OVERHEAD)) {
		free(facts);
		return NULL;
	}
	intmap_put(&functions->definitions, hash, facts);
	return facts;
}

int functions_define(void *context, void *bytes, size_t size)
{
	struct functions *functions = context;
	struct cursor definition = cursor_over(bytes, size);
	uint64_t number = cursor_u64(&definition);
	struct key *key = intmap_get(&functions->keys, number);
	struct function_facts *facts = key	? key->facts
				       : number ? define(functions, bytes, size)
						: NULL;

	if (!facts)
		return 0;
	facts->received_at = functions->now;
	if (!key && take_room(functions, ENTRY_OVERHEAD))
		intmap_put(&functions->keys, number, key = ecalloc(1, sizeof(*key)));
	if (key)
		*key = (struct key){ facts, functions->now };
	return 0;
}

static struct function_facts *facts_of(const struct functions *functions, uint64_t number)
{
	const struct key *key = intmap_get(&functions->keys, number);

	return key ? key->facts : NULL;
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

static struct mapped_file *file_of(struct functions *functions, const struct sampled_stack *stack,
				   const struct function_facts *facts)
{
	struct mapped_file *source = source_views_find(&functions->sources, stack, facts);
	uint64_t key = hash_word(facts->function_key, (uintptr_t)source);
	struct mapped_file *file = intmap_get(&functions->files, key);

	if (file)
		return file;
	file = new_function(facts->language, facts->name, facts->path, facts->first_line);
	if (!take_room(functions, size_of(file))) {
		mapped_file_unref(file);
		return NULL;
	}
	file->original = source ? mapped_file_ref(source) : NULL;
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
	struct function_facts *facts = facts_of(functions, frame->function);
	struct language_frame inlined;
	size_t count = 0;

	for (struct cursor frames = facts && facts->is_site ? facts->lines : cursor_over(NULL, 0);
	     cursor_left(&frames) >= sizeof(inlined) && count < MAX_SITE_FRAMES; count++) {
		cursor_copy(&frames, &inlined, sizeof(inlined));
		out[count] = resolve_function(
			functions, stack, facts_of(functions, inlined.function), inlined.position);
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
};

static bool drop_key(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct key *key = value;

	if (key->received_at >= sweep->cutoff)
		return false;
	sweep->functions->bytes -= ENTRY_OVERHEAD;
	free(key);
	return true;
}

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

static bool drop_file(void *value, void *context)
{
	const struct sweep *sweep = context;
	struct mapped_file *file = value;

	if (file->last_sampled_at >= sweep->cutoff)
		return false;
	sweep->functions->bytes -= size_of(file);
	mapped_file_unref(file);
	return true;
}

static void sweep_definitions(struct functions *functions, int64_t cutoff)
{
	intmap_sweep(&functions->keys, drop_key, &(struct sweep){ functions, cutoff });
	intmap_sweep(&functions->definitions, drop_definition,
		     &(struct sweep){ functions, cutoff });
}

static void sweep_files(struct functions *functions, int64_t cutoff, const struct processes *living)
{
	intmap_sweep(&functions->files, drop_file, &(struct sweep){ functions, cutoff });
	source_views_sweep(&functions->sources, cutoff, living);
	budget_set(BUDGET_FUNCTIONS, functions->bytes + functions->sources.bytes);
}

void functions_tidy(struct functions *functions, const struct processes *all, int64_t now)
{
	bool is_crowded = functions->sources.bytes > budget_limit(BUDGET_FUNCTIONS) / 8 * 3 ||
			  budget_used(BUDGET_FUNCTIONS) > budget_limit(BUDGET_FUNCTIONS) / 4 * 3 ||
			  budget_used(BUDGET_LINES) > budget_limit(BUDGET_LINES) / 4 * 3;

	functions->now = now;
	if (now - functions->swept_at < (is_crowded ? SECOND : SWEPT_EVERY))
		return;
	functions->swept_at = now;
	sweep_definitions(functions, now - DEFINITIONS_LAST);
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
	sweep_definitions(functions, INT64_MAX);
	functions_renew(functions);
	intmap_release(&functions->definitions);
	intmap_release(&functions->files);
	intmap_release(&functions->keys);
	source_views_release(&functions->sources);
}
