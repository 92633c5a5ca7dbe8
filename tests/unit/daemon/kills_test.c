/* Tests finding the victims of the OOM killer in the kernel's log. */
#include "daemon/usage/kills.h"
#include "tests/unit/test.h"

TEST(only_the_kernels_own_last_kills_count)
{
	static const char log[] =
		"<3>[    1.000001] Out of memory: Killed process 11 (old) total-vm:9kB\n"
		"<3>[    2.000001][  T123] Memory cgroup out of memory: Killed process 22 (java)\n"
		"<12>[    3.000001] Out of memory: Killed process 33 (written to /dev/kmsg)\n"
		"<6>[    4.000001] Killed process [44]: segfault at 0 ip 0 sp 0 error 4\n"
		"<6>[    5.000001] a[55]: traps: Killed process 55\n"
		"<3>Killed process 66 (Linux 4.18, without times) total-vm:9kB\n"
		"<3>[    7.0000";
	scoped(pids_release) struct pids victims = { 0 };

	kills_parse(log, 2, &victims);
	CHECK(victims.len == 2 && victims.at[0] == 22 && victims.at[1] == 66);
	kills_parse(log, 9, &victims);
	CHECK(victims.len == 5 && victims.at[2] == 11);
}
