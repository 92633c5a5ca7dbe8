/* stacks CASE...: spends time under each kind of frame that is hard to unwind, with the case as the
 * thread's name. With -DSTEPPED, each case takes only a few instructions, and the stepper sends the
 * signals. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <ucontext.h>
#endif

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noinline, noclone))
#endif
/* Keeps the call before it from becoming a jump. */
#define STAY() __asm__ volatile("" ::: "memory")

#ifdef STEPPED
/* The vDSO reads other clocks again and again, until no tick has come between its instructions. */
#define VDSO_CLOCK CLOCK_THREAD_CPUTIME_ID
#define OFTEN(times) 2
#define UNTIL(deadline) for (int once = ((void)(deadline), 0); !once++;)
#else
#define VDSO_CLOCK CLOCK_MONOTONIC
#define OFTEN(times) (times)
#define UNTIL(deadline) for (long end = (deadline); now() < end;)
#endif

static volatile long sink;
static volatile sig_atomic_t handled;
static char other_stack[1 << 17] __attribute__((aligned(16)));
static long deadline;
static char **arguments;

static long now(void)
{
	struct timespec time = { 0 };

#ifndef STEPPED
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
#endif
	return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

APART void spin(void)
{
	UNTIL(now() + 100) {
		for (int i = 0; i < OFTEN(200000); i++)
			sink++;
	}
}

APART __attribute__((noreturn)) void spin_and_exit(void)
{
	spin();
	_exit(0);
}

/* Its return address is the first byte of whatever follows. */
APART void ends_in_a_call(void)
{
	spin_and_exit();
}

APART void last_call(void)
{
	if (!fork()) {
		/* On some arm64 processors, an inherited page is copied only once used. */
		sink += *arguments != NULL;
		ends_in_a_call();
	}
	wait(NULL);
}

APART void linkage(void)
{
	UNTIL(deadline) {
		for (int i = 0; i < OFTEN(2000); i++)
			__asm__ volatile(""
					 :
					 : "r"(abs(i)), "r"(abs(i + 1)), "r"(abs(i + 2)),
					   "r"(abs(i + 3)));
	}
}

APART void vdso(void)
{
	struct timespec time;

	UNTIL(deadline) {
		for (int i = 0; i < OFTEN(5000); i++)
			clock_gettime(VDSO_CLOCK, &time);
	}
}

APART void handler(int number)
{
	spin();
	handled = number;
}

APART void interrupted(void)
{
	while (!handled)
		continue;
}

APART void await_signal(int flags)
{
	sigaltstack(&(stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) }, NULL);
	sigaction(SIGVTALRM, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	handled = 0;
#ifndef STEPPED
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ .it_value.tv_usec = 10000 }, NULL);
#endif
	interrupted();
	STAY();
}

APART void signalled(void)
{
	await_signal(0);
	STAY();
}

APART void alternate(void)
{
	await_signal(SA_ONSTACK);
	STAY();
}

APART void realign_and_grow(size_t size, long a, long b, long c, long d, long e, long on_stack)
{
	volatile char aligned[64] __attribute__((aligned(64)));
	volatile char *more = alloca(size);

	aligned[0] = more[0] = 1;
	spin();
	sink += a + b + c + d + e + on_stack + aligned[0];
}

APART void realigned(void)
{
	realign_and_grow(100 + (size_t)sink % 2, 1, 2, 3, 4, 5, 6);
	STAY();
}

#ifdef __x86_64__
/* Its frame's base is in r11, and its return address in r10. */
void by_hand(long rounds);
__asm__(".text\n.type by_hand, @function\nby_hand:\n.cfi_startproc\n"
	"pop %r10\n.cfi_def_cfa_offset 0\n.cfi_register rip, r10\n"
	"mov %rsp, %r11\n.cfi_def_cfa_register r11\n"
	"sub $200, %rsp\nand $-64, %rsp\n"
	"1: dec %rdi\njnz 1b\n"
	"mov %r11, %rsp\njmp *%r10\n.cfi_endproc\n.size by_hand, . - by_hand\n");

/* Its helper must leave rax alone, which holds its frame's base. */
void with_helper(void);
__asm__(".text\n.type with_helper, @function\nwith_helper:\n.cfi_startproc\n"
	"mov %rsp, %rax\n.cfi_def_cfa_register rax\nand $-64, %rsp\ncall 1f\n"
	"mov %rax, %rsp\n.cfi_def_cfa_register rsp\nret\n.cfi_endproc\n"
	"1: .cfi_startproc\nnop\nret\n.cfi_endproc\n.size with_helper, . - with_helper\n");

/* These have no rules. They align the stack, and keep its old pointer in a register or on it. */
void aligns(void);
__asm__(".text\n.type aligns, @function\naligns:\n"
	"push %rbx\nmov %rsp, %rbx\nand $-64, %rsp\nsub $64, %rsp\ncall 1f\nmov %rbx, %rsp\npop %rbx\nret\n"
	"1: mov %rsp, %rax\nand $-32, %rsp\nsub $96, %rsp\nmov %rax, 40(%rsp)\nxor %eax, %eax\n"
	"push %rax\npop %rax\nmov 40(%rsp), %rsp\nret\n.size aligns, . - aligns\n");

/* It has no rules, none can be derived, and its frame pointer and its stack hold plausible
 * addresses. */
void lawless(long rounds);
__asm__(".text\n.type lawless, @function\nlawless:\n"
	"push %rbp\nlea spin+9(%rip), %rax\nsub %rdx, %rdx\nsub %rdx, %rsp\npush %rax\npush %rax\nlea (%rsp), %rbp\n"
	"1: dec %rdi\njnz 1b\n"
	"mov $16, %eax\nadd %rax, %rsp\npop %rbp\nret\n.size lawless, . - lawless\n");

APART void assembly(void)
{
	UNTIL(deadline)
		by_hand(OFTEN(1000000));
	with_helper();
	aligns();
	STAY();
}

APART void no_rules(void)
{
	UNTIL(deadline)
		lawless(OFTEN(1000000));
}
#endif

APART void vforks(void)
{
	for (int i = 0; i < OFTEN(1500); i++) {
		if (!vfork()) /* NOLINT(*.insecureAPI.vfork): it is the case in hand */
			_exit(0);
		wait(NULL);
	}
}

APART int cloned_start(void *unused)
{
	spin();
	return unused != NULL;
}

APART void cloned(void)
{
	clone(cloned_start, other_stack + sizeof(other_stack), SIGCHLD, NULL);
	wait(NULL);
}

APART void *thread_main(void *unused)
{
	spin();
	STAY();
	return unused;
}

APART void thread(void)
{
	pthread_t other;

	pthread_create(&other, NULL, thread_main, NULL);
	pthread_join(other, NULL);
}

#ifdef __GLIBC__
APART void coroutine_main(void)
{
	spin();
	STAY();
}

APART void coroutine(void)
{
	static ucontext_t back;
	static ucontext_t there;

	getcontext(&there);
	there.uc_stack = (stack_t){ .ss_sp = other_stack, .ss_size = sizeof(other_stack) };
	there.uc_link = &back;
	makecontext(&there, coroutine_main, 0);
	swapcontext(&back, &there);
}
#endif

APART void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		spin();
	STAY();
}

APART void deep(void)
{
	recurse(600);
	STAY();
}

APART void recurse_widely(int depth)
{
	char room[4000];

	memset(room, depth, OFTEN(sizeof(room)));
	if (depth > 1)
		recurse_widely(depth - 1);
	else
		spin();
	sink += room[sink % 4000 * (sink > 0)];
}

APART void wide(void)
{
	recurse_widely(40);
	STAY();
}

APART void read_zeroes(int fd)
{
	sink += read(fd, other_stack, sizeof(other_stack));
}

APART void three_quarters(int fd)
{
	for (int i = 0; i < 3; i++)
		read_zeroes(fd);
	STAY();
}

APART void one_quarter(int fd)
{
	read_zeroes(fd);
	STAY();
}

APART void copies(void)
{
	int fd = open("/dev/zero", O_RDONLY);

	UNTIL(deadline + 2500) {
		for (int i = 0; i < OFTEN(50); i++) {
			three_quarters(fd);
			one_quarter(fd);
		}
	}
}

APART int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* Is called back through the C library. */
APART void sorts(void)
{
	int numbers[] = { 3, 1, 4, 2 };

	qsort(numbers, sizeof(numbers) / sizeof(*numbers), sizeof(*numbers), compare);
	STAY();
}

static inline __attribute__((always_inline)) void inlined_between(void)
{
	spin(); /* INLINED CALL */
	sink++;
}

APART void plain(void)
{
	inlined_between(); /* CALL */
	STAY();
}

#define CASE(name)          \
	{                   \
#name, name \
	}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		CASE(last_call), CASE(linkage),	 CASE(vdso),   CASE(signalled), CASE(alternate),
		CASE(realigned), CASE(vforks),	 CASE(cloned), CASE(thread),	CASE(deep),
		CASE(wide),	 CASE(copies),	 CASE(plain),  CASE(sorts),
#ifdef __x86_64__
		CASE(assembly),	 CASE(no_rules),
#endif
#ifdef __GLIBC__
		CASE(coroutine),
#endif
	};

	arguments = argv;
	for (int word = 1; word < argc; word++) {
		for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
			if (strcmp(argv[word], cases[i].name) != 0)
				continue;
			prctl(PR_SET_NAME, cases[i].name);
			deadline = now() + 150;
			cases[i].run();
		}
	}
	prctl(PR_SET_NAME, "done");
	return 0;
}
