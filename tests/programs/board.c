/* Stands in for a kernel, a module or a program of another machine. It is never run. */
#define APART __attribute__((noinline))

volatile unsigned ticks;

struct user {
	unsigned flags;
	unsigned references;
} root_user __attribute__((aligned(64)));

APART void mod_timer(unsigned count)
{
	while (count--)
		ticks += count; /* TICK */
}

APART void schedule(void)
{
	mod_timer(root_user.references);
	root_user.flags++;
}
