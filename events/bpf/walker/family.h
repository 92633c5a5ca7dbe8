/* Finds out which interpreter a process runs, and where it is loaded. Only the kernel's own
 * structures are read for that. */
#pragma once

#include "events/bpf/kernel/mapped.h"
#include "events/bpf/walker/maps.h"
#include "events/record/language_stack.h"
#include "libbase/language.h"

#define MAX_GENERATIONS 32
#define MAX_NAMESPACE_DEPTH 4
#define ANCESTORS 3
#define HINTS_LAST 5000000000LL /* nanoseconds */

/* Returns the process's id in the daemon's namespace, or 0. */
static __noinline __u32 visible_pid(const struct task_struct *task, __u32 namespace)
{
	const struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);
	const struct upid *ids = __builtin_preserve_access_index(&pid->numbers[0]);

	for (__u32 level = 0; level < MAX_NAMESPACE_DEPTH; level++) {
		/* Else clang 19 joins both limits, and older verifiers cannot follow that. */
		barrier_var(deepest);
		if (level > deepest)
			break;
		const struct upid *id =
			(const void *)ids + (__u64)level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(id, ns, ns.inum) == namespace)
			return (__u32)BPF_CORE_READ(id, nr);
	}
	return 0;
}

static __always_inline bool may_read(const struct task_struct *task,
				     const struct walker_settings *settings)
{
	for (int i = 0; settings->ancestor && i < MAX_GENERATIONS; i++) {
		if (visible_pid(task, settings->pid_namespace) == settings->ancestor)
			return true;
		task = BPF_CORE_READ(task, real_parent);
	}
	return !settings->ancestor;
}

/* Returns the oldest living member of the task's family. A fork keeps its parent's stack. */
static __always_inline const struct task_struct *founder_of(const struct task_struct *task,
							    __u64 stack)
{
	for (int i = 0; i < MAX_GENERATIONS; i++) {
		const struct task_struct *parent = BPF_CORE_READ(task, real_parent);

		if (BPF_CORE_READ(parent, mm, start_stack) != stack)
			break;
		task = parent;
	}
	return BPF_CORE_READ(task, group_leader);
}

static __always_inline bool is_same_place(const struct path *a, const struct path *b)
{
	return a->mnt == b->mnt && a->dentry == b->dentry;
}

/* Once a short process has gone, its scripts can be found only through such ancestors. */
static __always_inline void compare_with_ancestors(const struct task_struct *task, __u64 seed,
						   struct language_stack *out)
{
	const struct fs_struct *own = task->fs;

	out->root = mix(mix(seed, (__u64)BPF_CORE_READ(own, root.mnt)),
			(__u64)BPF_CORE_READ(own, root.dentry));
	for (int i = 0; i < ANCESTORS; i++) {
		task = task->real_parent;
		if (!is_same_place(&task->fs->root, &own->root))
			break;
		out->ancestors_in_root++;
		out->ancestors_in_directory += out->ancestors_in_directory == i &&
					       is_same_place(&task->fs->pwd, &own->pwd);
	}
}

/* The daemon gives a hint where the samples of a process do not fall in its interpreter. */
static __always_inline bool take_hint(struct task_struct *task,
				      const struct walker_settings *settings, struct mapped *out)
{
	if ((__s64)(bpf_ktime_get_ns() - settings->hinted_at) > HINTS_LAST)
		return false;
	__u32 pid = visible_pid(task, settings->pid_namespace);
	const __u64 *address = bpf_map_lookup_elem(&hints, &pid);

	if (address)
		bpf_find_vma(task, *address, describe_mapping, out, 0);
	return address;
}

/* The interpreter is the program, the file in which the sample fell, or the hinted file. */
static __always_inline bool recognise(struct task_struct *task, const struct mm_struct *mm,
				      const struct walker_settings *settings, struct mapped sampled,
				      struct family *out)
{
	const struct file *program = mm->exe_file;
	bool is_hinted = take_hint(task, settings, &sampled);
	__u64 key = program ? key_of_runtime(program) : 0;
	const struct runtime_table *runtime = bpf_map_lookup_elem(&runtimes, &key);

	if (runtime) {
		*out = (struct family){ key, mm->start_code - runtime->text_address };
	} else {
		runtime = sampled.runtime_key ? bpf_map_lookup_elem(&runtimes, &sampled.runtime_key)
					      : NULL;
		__u64 offset = sampled.page * settings->page_size;

		/* V8 maps its builtins a second time. That copy does not tell where the rest is. */
		if (!runtime ||
		    (runtime->language == LANGUAGE_JAVASCRIPT && offset > runtime->text_offset))
			return false;
		*out = (struct family){ sampled.runtime_key, sampled.start - offset +
								     runtime->text_offset -
								     runtime->text_address };
	}
	return is_hinted || may_read(task, settings);
}

/* Returns NULL if the process runs no known interpreter. */
static __always_inline struct family *find_family(struct task_struct *task,
						  const struct mm_struct *mm,
						  const struct walker_settings *settings,
						  struct mapped sampled, __u64 *start)
{
	const struct task_struct *founder = founder_of(task, mm->start_stack);

	*start = BPF_CORE_READ(founder, start_time);
	__u64 key = mix(mix(*start, mm->start_stack), mm->start_code);
	struct family *family = bpf_map_lookup_elem(&families, &key);
	struct family fresh;

	if (family || !recognise(task, mm, settings, sampled, &fresh))
		return family;
	fresh.pid = visible_pid(founder, settings->pid_namespace);
	bpf_map_update_elem(&families, &key, &fresh, BPF_ANY);
	return bpf_map_lookup_elem(&families, &key);
}
