/* Preloaded, has the kernel refuse what came after Linux $OLD_KERNEL (418 for 4.18), and any
 * precise_ip above 1. Each refusal is noted in the file $OLD_KERNEL_LOG. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define FIRST_CALL_OF_5_1 424

long syscall(long number, ...);
int close(int fd);

static long version(void)
{
	const char *text = getenv("OLD_KERNEL");

	return text ? strtol(text, NULL, 10) : 9999;
}

static const char *objection(const struct perf_event_attr *attr)
{
	if (version() < 501 && (attr->ksymbol || attr->bpf_event))
		return "ksymbol";
	if (version() < 507 && (attr->cgroup || attr->sample_type >= PERF_SAMPLE_AUX))
		return "cgroup";
	if (version() < 513 && (attr->build_id || attr->remove_on_exec || attr->sigtrap ||
				attr->inherit_thread || attr->text_poke || attr->aux_output))
		return "remove_on_exec";
	if (version() < 600 && attr->read_format >= PERF_FORMAT_LOST)
		return "lost";
	return attr->precise_ip > 1 ? "precise" : NULL;
}

long syscall(long number, ...)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
	void *words[6];
	va_list list;

	va_start(list, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(list, void *);
	va_end(list);
	const char *reason = number == SYS_perf_event_open ? objection(words[0]) : NULL;
	const char *path = getenv("OLD_KERNEL_LOG");

	if (!reason || !path)
		return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
	int log = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);

	dprintf(log, "%s\n", reason);
	close(log);
	errno = *reason == 'p' ? EOPNOTSUPP : EINVAL;
	return -1;
}

__attribute__((constructor)) static void refuse_new_calls(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FIRST_CALL_OF_5_1, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(*code), code };

	if (version() < 501 && (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
				prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0))
		abort();
}
