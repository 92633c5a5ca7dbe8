/* The members of the kernel's structures that our BPF programs read. libbpf finds their places in
 * the running kernel's BTF. A suffix after three underscores names another version of a type. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct timespec64 {
	__s64 tv_sec;
	long tv_nsec;
};

struct inode {
	unsigned long i_ino;
	__s64 i_size;
	struct timespec64 i_ctime;   /* before Linux 6.6 */
	struct timespec64 __i_ctime; /* NOLINT(bugprone-reserved-identifier): before 6.11 */
	__u32 i_ctime_nsec;
	struct timespec64 i_mtime;   /* before Linux 6.7 */
	struct timespec64 __i_mtime; /* NOLINT(bugprone-reserved-identifier): before 6.11 */
	__s64 i_mtime_sec;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct fs_struct {
	struct path root, pwd;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_pgoff;
	struct file *vm_file;
};

struct mm_struct {
	unsigned long exec_vm, start_code, end_code, start_stack;
	struct file *exe_file;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value; /* arm64 */
	} uw;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[];
};

struct kernfs_node {
	__u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

typedef struct {
	__u32 val;
} kuid_t, kgid_t;

struct cred {
	kuid_t uid;
	kgid_t gid;
};

struct sched_entity {
	__u64 sum_exec_runtime;
};

struct sched_info {
	unsigned long long run_delay;
};

struct task_struct {
	int pid, tgid;
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier) */
	unsigned int flags;
	unsigned int in_iowait : 1;
	int on_cpu;
	unsigned long nvcsw, nivcsw;
	struct sched_entity se;
	struct sched_info sched_info;
	struct css_set *cgroups;
	const struct cred *cred;
	unsigned long sas_ss_sp, sas_ss_size; /* its stack for signals */
	__u64 start_time;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct fs_struct *fs;
	struct thread_struct thread;
};

struct pt_regs {
	unsigned long sp;
	unsigned long ip, bp, r9, r12, r13, r14, r15; /* x86-64 */
	unsigned long orig_ax, di, si, dx, cs;
	unsigned long pc, regs[31], pstate; /* arm64 */
	int syscallno;
};

#pragma clang attribute pop

static __always_inline const struct pt_regs *user_registers(struct task_struct *task)
{
	return (const struct pt_regs *)bpf_task_pt_regs(task); // NOLINT(performance-no-int-to-ptr)
}

/* Whether the machine is x86-64. Otherwise it is arm64. */
static __always_inline bool is_x86(void)
{
	return bpf_core_field_exists(((struct pt_regs *)NULL)->ip);
}

static __always_inline __u64 instruction_pointer(const struct pt_regs *registers)
{
	return is_x86() ? registers->ip : registers->pc;
}

/* The address of the thread's own block of memory, which the C library sets. */
static __always_inline __u64 thread_pointer(const struct task_struct *task)
{
	return bpf_core_field_exists(task->thread.fsbase) ? task->thread.fsbase
							  : task->thread.uw.tp_value;
}

/* The main thread's stack ends at `start_stack`, and another thread's just below its thread
 * pointer. Any other stack, such as a coroutine's, cannot reach past one of those either. */
static __always_inline __u64 stack_in_use(struct task_struct *task, const struct mm_struct *mm)
{
	__u64 sp = user_registers(task)->sp;
	__u64 to_start = mm->start_stack - sp;
	__u64 to_thread = thread_pointer(task) - sp;

	return to_start < to_thread ? to_start : to_thread;
}

static __always_inline __u64 change_time_nanoseconds(const struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_ctime_nsec))
		return inode->i_ctime_nsec & ~(1U << 31); /* without the flag that stat() sets */
	return (__u64)(bpf_core_field_exists(inode->i_ctime) ? inode->i_ctime.tv_nsec
							     : inode->__i_ctime.tv_nsec);
}

static __always_inline __u64 modification_seconds(const struct inode *inode)
{
	if (bpf_core_field_exists(inode->i_mtime_sec))
		return (__u64)inode->i_mtime_sec;
	return (__u64)(bpf_core_field_exists(inode->i_mtime) ? inode->i_mtime.tv_sec
							     : inode->__i_mtime.tv_sec);
}

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
	return hash ^ hash >> 32;
}
