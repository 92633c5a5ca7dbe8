#include "libimage/worker/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libbase/os/file.h"
#include "libimage/protocol.h"

#define NOBODY 65534
#define MAX_MEMORY ((rlim_t)4 << 30)

/* The system calls that only the parent needs. */
static const int parent_only[] = {
	SCMP_SYS(clone),
	SCMP_SYS(dup2),
	SCMP_SYS(dup3),
	SCMP_SYS(fork), /* musl forks with these four */
	SCMP_SYS(gettid),
	SCMP_SYS(rt_sigprocmask),
	SCMP_SYS(set_tid_address),
	SCMP_SYS(kill),
	SCMP_SYS(prctl),
	SCMP_SYS(prlimit64),
	SCMP_SYS(seccomp),
	SCMP_SYS(set_robust_list),
	SCMP_SYS(wait4),
	SCMP_SYS(rt_sigtimedwait),
	SCMP_SYS(rt_sigtimedwait_time64),
};

static bool become_nobody(void)
{
	return setgroups(0, NULL) == 0 && setresgid(NOBODY, NOBODY, NOBODY) == 0 &&
	       setresuid(NOBODY, NOBODY, NOBODY) == 0;
}

/* Whether root here maps to an unprivileged user outside the user namespace. Such a namespace may
 * have no other user to switch to, and its root is harmless. */
static bool is_plain_user_outside(void)
{
	scoped(free_pointer) char *map = file_first_line(AT_FDCWD, "/proc/self/uid_map");
	char *outside = map;

	return map && strtoul(map, &outside, 10) == 0 && strtoul(outside, NULL, 10) != 0;
}

static struct error *drop_privileges(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	if (geteuid() == 0 && !become_nobody() && !is_plain_user_outside())
		return error_failed("cannot give up root");
	if (syscall(SYS_capset, &header, none) != 0)
		return error_os(errno, "cannot give up capabilities");
	/* Other processes of that user must not read the files that pass through here. */
	prctl(PR_SET_DUMPABLE, 0);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	return NULL;
}

/* Where the daemon's cgroup runs out of memory, the kernel then ends a worker and not the daemon.
 */
static void volunteer_for_oom_killer(void)
{
	scoped(fd_close) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

	error_free(fd_write_all(fd, "1000", 4));
}

static void limit(uint8_t resource, rlim_t max)
{
	struct rlimit now;

	if (getrlimit(resource, &now) == 0 && now.rlim_max > max)
		setrlimit(resource, &(struct rlimit){ max, max });
}

static void limit_memory(rlim_t max)
{
#ifdef __SANITIZE_ADDRESS__ /* ASan reserves terabytes */
	max = RLIM_INFINITY;
#endif
	limit(RLIMIT_DATA, max);
}

static int add_rules(scmp_filter_ctx filter, uint32_t action, const int *calls, size_t count)
{
	int result = filter ? 0 : -ENOMEM;

	for (size_t i = 0; i < count && !result; i++)
		result = seccomp_rule_add(filter, action, calls[i], 0);
	return result;
}

static struct error *load(scmp_filter_ctx filter, int result)
{
	if (!result)
		result = seccomp_load(filter);
	seccomp_release(filter);
	return result ? error_os(-result, "cannot install the seccomp filter") : NULL;
}

static struct error *filter_system_calls(void)
{
	static const int allowed[] = {
		SCMP_SYS(brk),	       SCMP_SYS(close),	       SCMP_SYS(exit),
		SCMP_SYS(exit_group),  SCMP_SYS(fstat),	       SCMP_SYS(futex),
		SCMP_SYS(lseek),       SCMP_SYS(madvise),      SCMP_SYS(mmap),
		SCMP_SYS(mprotect),    SCMP_SYS(mremap),       SCMP_SYS(munmap),
		SCMP_SYS(pread64),     SCMP_SYS(read),	       SCMP_SYS(recvmsg),
		SCMP_SYS(sigaltstack), SCMP_SYS(rt_sigreturn), SCMP_SYS(sysinfo),
	};
	/* Refuse rather than kill: the libraries try to open files of their own, and do without. */
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
	int result = add_rules(filter, SCMP_ACT_ALLOW, allowed, ARRAY_LEN(allowed));

	if (!result)
		result = add_rules(filter, SCMP_ACT_ALLOW, parent_only, ARRAY_LEN(parent_only));
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendmsg), 1,
					  SCMP_A0(SCMP_CMP_EQ, WORKER_SOCKET, 0));
	if (!result)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(fcntl), 1,
					  SCMP_A1(SCMP_CMP_EQ, F_GETFD, 0));
	return load(filter, result);
}

struct error *sandbox_tighten(uint64_t memory)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW); /* the stricter filter decides */

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (memory)
		limit_memory(memory);
	return load(filter,
		    add_rules(filter, SCMP_ACT_ERRNO(EPERM), parent_only, ARRAY_LEN(parent_only)));
}

struct error *sandbox_enter(void)
{
	if (!fd_close_from(STDERR_FILENO + 1))
		return error_failed("cannot close the files that it inherited");
	volunteer_for_oom_killer();
	TRY(drop_privileges());
	limit_memory(MAX_MEMORY);
	limit(RLIMIT_CORE, 0);
	limit(RLIMIT_FSIZE, 0);
	limit(RLIMIT_NOFILE, 16);
	return filter_system_calls();
}
