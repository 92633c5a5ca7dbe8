/* Tells what a thread waits for, from its state and its system call. */
#pragma once

#include "events/bpf/kernel/structs.h"

#include "libbase/wait_kind.h"

#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_WAKING 0x200
#define TASK_NOLOAD 0x400
#define X86_64_USER_CODE 0x33 /* its segment */
#define ARM64_32_BIT_MODE 0x10

#define FUTEX_COMMAND 0x7f
#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_LOCK_PI2 13
#define CONTENDED 2 /* the value of glibc's mutex while a thread waits for it */
/* musl's condition variables wait for that value too, but in so many bytes of the caller's stack.
 */
#define OWN_FRAMES 512
#define F_SETLKW 7
#define F_OFD_SETLKW 38

#define CALL(x86, arm64) (is_x86() ? (x86) : (arm64))

struct system_call {
	int number; /* negative if there is none */
	__u32 second, third;
	__u64 above_sp; /* the first argument less the stack pointer */
};

/* The member's type depends on the kernel's version. */
static __always_inline __u16 code_segment(const struct pt_regs *registers)
{
	__u16 segment;

	bpf_core_read(&segment, sizeof(segment), &registers->cs);
	return segment;
}

static __always_inline struct system_call system_call_of(struct task_struct *task)
{
	const struct pt_regs *r = user_registers(task);

	if (is_x86())
		return (struct system_call){ code_segment(r) == X86_64_USER_CODE ? (int)r->orig_ax
										 : -1,
					     (__u32)r->si, (__u32)r->dx, r->di - r->sp };
	return (struct system_call){ r->pstate & ARM64_32_BIT_MODE ? -1 : r->syscallno,
				     (__u32)r->regs[1], (__u32)r->regs[2], r->regs[0] - r->sp };
}

static __always_inline bool takes_lock(struct system_call call)
{
	__u32 command = call.second & FUTEX_COMMAND;

	if (call.number == CALL(202, 98)) /* futex */
		return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 ||
		       (command == FUTEX_WAIT && call.third == CONTENDED &&
			call.above_sp >= OWN_FRAMES);
	if (call.number == CALL(72, 25)) /* fcntl */
		return call.second == F_SETLKW || call.second == F_OFD_SETLKW;
	/* flock, semop and semtimedop */
	return call.number == CALL(73, 32) || call.number == CALL(65, 193) ||
	       call.number == CALL(220, 192);
}

/* fsync, fdatasync, sync, syncfs, msync and sync_file_range. They may wait for a journal. */
static __always_inline bool syncs(int number)
{
	return number == CALL(74, 82) || number == CALL(75, 83) || number == CALL(162, 81) ||
	       number == CALL(306, 267) || number == CALL(26, 227) || number == CALL(277, 84);
}

/* clone, vfork and clone3. They may wait for the child's exec. */
static __always_inline bool forks(int number)
{
	return number == CALL(56, 220) || number == CALL(58, 220) || number == 435;
}

/* The thread must be off its CPU, or about to leave it. */
static __always_inline enum wait_kind wait_kind_of(struct task_struct *task)
{
	__u32 state = task->__state;

	if (!state || state == TASK_WAKING)
		return WAIT_CPU;
	struct system_call call = system_call_of(task);

	if ((state & (TASK_UNINTERRUPTIBLE | TASK_NOLOAD)) != TASK_UNINTERRUPTIBLE)
		return takes_lock(call) ? WAIT_LOCK : WAIT_IDLE;
	if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait) || syncs(call.number))
		return WAIT_DISK;
	return forks(call.number) ? WAIT_IDLE : WAIT_KERNEL;
}
