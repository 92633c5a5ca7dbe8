/* Walks the frames of the interpreter that the current thread runs, without touching the native
 * stack. A walk takes at most MAX_STEPS steps and MOST_EFFORT, whatever the process's memory holds.
 */
#pragma once

#include "events/bpf/walker/family.h"
#include "events/bpf/walker/hotspot.h"
#include "events/bpf/walker/perl.h"
#include "events/bpf/walker/php.h"
#include "events/bpf/walker/python.h"
#include "events/bpf/walker/ruby.h"
#include "events/bpf/walker/v8.h"

#define MAX_STEPS (2 * MAX_LANGUAGE_FRAMES)
#define THREAD_BLOCK_WORDS 512
#define STARTING_FOR 200000000 /* nanoseconds */

static __always_inline struct walk *this_walk(void)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(&walks, &first);
}

/* Begins the walk at the interpreter's state for a thread, if that is the sampled thread's. */
__noinline int begin_at(struct walk *w, __u64 state)
{
	if (!w)
		return false;
	__u32 language = w->runtime.language;

	return language == LANGUAGE_PYTHON ? python_begin(w, state)
	       : language == LANGUAGE_RUBY ? ruby_begin(w, state)
	       : language == LANGUAGE_JAVA ? hotspot_is_thread(w, state)
					   : perl_begin(w, state);
}

/* The C library keeps the values of pthread_setspecific() near the thread pointer, at a place that
 * depends on its version. This tries the words there, the nearest first. */
__noinline int seek_in_thread_block(struct walk *w, __u32 number)
{
	if (!w || number >= THREAD_BLOCK_WORDS)
		return BROKEN;
	__u64 distance = number / 2 * 8ULL;
	__u64 word = read_word(w->thread_pointer + (number % 2 ? ~distance - 7 : distance));

	return word >= LOWEST_ADDRESS && word % 8 == 0 && begin_at(w, word) ? DONE : GO_ON;
}

static long seek_once(__u32 number, struct walk **context)
{
	struct walk *w = *context;
	__u32 language = w->runtime.language;

	w->outcome = (__u32)(language == LANGUAGE_PYTHON ? python_seek(w)
			     : language == LANGUAGE_RUBY ? ruby_seek(w)
							 : seek_in_thread_block(w, number));
	return w->outcome != GO_ON;
}

static long step_once(__u32 number, struct walk **context)
{
	struct walk *w = *context;
	__u32 language = w->runtime.language;

	(void)number;
	w->outcome = (__u32)(language == LANGUAGE_PYTHON ? python_step(w)
			     : language == LANGUAGE_RUBY ? ruby_step(w)
			     : language == LANGUAGE_PHP	 ? php_step(w)
			     : language == LANGUAGE_PERL ? perl_step(w)
			     : language == LANGUAGE_JAVA ? hotspot_step(w)
							 : v8_step(w));
	if (w->outcome == GO_ON && w->effort_left <= 0)
		w->outcome = BROKEN;
	return w->outcome != GO_ON;
}

/* Finds the thread's innermost frame. Returns false if it has none. */
__noinline int begin_walk(struct walk *w)
{
	__u64 ids = sampled_ids();
	__u32 slot = (__u32)ids % THREAD_SLOTS;
	__u64 *known = bpf_map_lookup_elem(&thread_states, &slot);

	if (!w || !known)
		return false;
	__u32 language = w->runtime.language;

	bool is_main = (__u32)ids == ids >> 32;

	if (language == LANGUAGE_PHP)
		return is_main && php_begin(w);
	if (language == LANGUAGE_PERL && is_main)
		return perl_enter(w, read_word(w->roots[0]));
	if (language == LANGUAGE_JAVASCRIPT)
		return v8_begin(w);
	w->outcome = DONE;
	if (!begin_at(w, *known)) {
		w->thread = w->outer = 0;
		bpf_loop(MAX_STEPS, seek_once, &w, 0);
		if (w->outcome == DONE)
			*known = w->thread;
	}
	return language == LANGUAGE_JAVA ? hotspot_begin(w) : w->outcome == DONE;
}

/* The kernel allows calls to nest 8 deep, and V8's walk needs all of them. */
static __always_inline void walk_frames(struct walk *w)
{
	struct walk *context = w;

	for (int i = 0; i < ROOTS; i++) {
		w->roots[i] = w->out.stack.bias + w->runtime.roots[i];
		if (w->runtime.indirect_roots >> i & 1)
			w->roots[i] = read_word(w->roots[i]);
	}
	w->last_code = 0;
	w->effort_left = MOST_EFFORT;
	/* The daemon learns a JVM's layout when it gets a sample that has none. */
	bool lacks_layout =
		w->runtime.language == LANGUAGE_JAVA && !w->runtime.layout.hotspot.pc_desc_size;

	if (lacks_layout) {
		w->out.stack.language = LANGUAGE_COUNT;
	} else {
		if (!begin_walk(w))
			return;
		w->out.stack.absent = 0;
		bpf_loop(MAX_STEPS, step_once, &context, 0);
	}
	w->out.stack.is_cut = w->outcome != DONE;
	end_run(w, 0);
	/* Without a frame, nothing would be reported. */
	if (!w->count &&
	    (lacks_layout || (w->out.stack.absent && w->runtime.language < LANGUAGE_JAVA))) {
		add_nameless_frame(w);
		end_run(w, 0);
	}
}

static __always_inline void copy_registers(const struct pt_regs *r, struct sampled_registers *out)
{
	if (is_x86())
		*out = (struct sampled_registers){ r->ip, r->bp, 0, r->r15, r->r13, r->r12, r->r9 };
	else
		*out = (struct sampled_registers){ r->pc,	r->regs[29], r->regs[30],
						   r->regs[28], r->regs[22], r->regs[20],
						   r->regs[19] };
}

/* Returns the process's family, with the walk set up for it; or NULL if there is nothing to walk.
 * It is not inlined, because all the calls of a walk must fit in 512 bytes of stack. */
static __noinline struct family *set_up(struct walk *w, struct task_struct *task,
					const struct mapped *sampled)
{
	__u32 first = 0;
	const struct walker_settings *wanted = bpf_map_lookup_elem(&settings, &first);
	const struct mm_struct *mm = task->mm;
	__u64 start = 0;

	if (!mm || !wanted || !wanted->languages)
		return NULL;
	struct family *family = find_family(task, mm, wanted, *sampled, &start);
	const struct runtime_table *runtime =
		family ? bpf_map_lookup_elem(&runtimes, &family->runtime) : NULL;

	if (!runtime || !(wanted->languages >> runtime->language & 1))
		return NULL;
	const struct pt_regs *registers = user_registers(task);
	__u64 owner = (__u64)task->cred->gid.val << 32 | task->cred->uid.val;
	__u64 key = runtime_key_for_user(family->runtime, (__u32)owner, wanted->seed);
	const struct runtime_table *learnt =
		runtime->language == LANGUAGE_JAVA ? bpf_map_lookup_elem(&runtimes, &key) : NULL;

	w->runtime = *(learnt ?: runtime);
	w->out.stack = (struct language_stack){ .runtime = learnt ? key : family->runtime,
						.language = runtime->language,
						.bias = family->bias,
						.family_start = start,
						.family_pid = (__u32)family->pid,
						.uid = (__u32)owner,
						.gid = (__u32)(owner >> 32) };
	compare_with_ancestors(task, wanted->seed, &w->out.stack);
	w->seed = mix(wanted->seed, (__u32)owner);
	w->now = bpf_ktime_get_ns();
	w->stack_pointer = registers->sp;
	w->stack_in_use = stack_in_use(task, mm);
	w->thread_pointer = thread_pointer(task);
	copy_registers(registers, &w->registers);
	w->count = 0;
	if (family->second != w->now >> 30) {
		family->second = w->now >> 30;
		family->may_send = BYTES_PER_SECOND;
	}
	return family;
}

/* Returns a payload that is followed by the thread's language frames, and sets `size` to what must
 * be sent from its tag on. Returns NULL if there are no such frames. `sampled` may be empty. */
static __always_inline struct payload *walk_language(struct task_struct *task,
						     const struct mapped *sampled, __u64 *size)
{
	struct walk *w = this_walk();
	struct family *family = w ? set_up(w, task, sampled) : NULL;

	if (!family)
		return NULL;
	w->may_send = family->may_send;
	walk_frames(w);
	family->may_send = w->may_send;
	*size = PAYLOAD_SIZE + sizeof(w->out.stack) +
		at_most(w->count, MAX_LANGUAGE_FRAMES) * sizeof(*w->out.frames);
	return w->count ? &w->out.payload : NULL;
}

/* Returns a hash of the path of the script in the last walk's outermost frame. */
__noinline __u64 key_of_script(void)
{
	struct walk *w = this_walk();

	if (!w || w->runtime.language >= LANGUAGE_JAVA)
		return 0;
	if (w->runtime.language == LANGUAGE_PYTHON)
		return w->python.file_hash;
	const __u16 *sizes = w->definition.head.sizes;
	__u64 first = (sizes[PART_CLASS] + 7U) / 8 + (sizes[PART_NAME] + 7U) / 8;
	const __u64 *path = (const __u64 *)w->definition.bytes + at_most(first, TEXTS_SIZE / 8);
	__u64 size = sizes[PART_FILE];
	__u64 hash = w->seed;

	for (__u64 i = 0; i < LONGEST_TEXT / 8 && i * 8 < size; i++)
		hash = mix(hash, path[i]);
	return hash;
}

/* A program that has only just started misses many pages, and has mostly ended before they could be
 * mapped for it. */
static __always_inline bool missed_a_page(void)
{
	struct walk *w = this_walk();

	return w && w->out.stack.absent && w->now - w->out.stack.family_start > STARTING_FOR;
}
