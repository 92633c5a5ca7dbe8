#include "daemon/service/privileges.h"

#include <linux/capability.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BIT(capability) (UINT64_C(1) << (capability))

static const uint64_t needed =
	BIT(CAP_PERFMON) | BIT(CAP_IPC_LOCK) | /* the events and their rings */
	BIT(CAP_BPF) |			       /* time off the CPU */
	BIT(CAP_SYS_ADMIN) | /* perf on Debian and before Linux 5.8; /proc/PID/map_files */
	BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | /* other users' processes and programs */
	BIT(CAP_DAC_OVERRIDE) |		   /* a database in another user's directory */
	BIT(CAP_CHOWN) | BIT(CAP_FSETID) | /* giving the database to a group we are not in */
	BIT(CAP_SYSLOG) |		   /* the addresses in /proc/kallsyms */
	BIT(CAP_SETUID) | BIT(CAP_SETGID) | BIT(CAP_KILL); /* workers of another user */

void privileges_reduce(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	/* Without this, root would regain everything by starting a program. */
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (syscall(SYS_capget, &header, sets) != 0)
		return;
	for (unsigned i = 0; i < _LINUX_CAPABILITY_U32S_3; i++) {
		uint32_t kept = (uint32_t)(needed >> (32 * i));

		sets[i].effective &= kept;
		sets[i].permitted &= kept;
		sets[i].inheritable &= kept;
	}
	syscall(SYS_capset, &header, sets);
}
