/* A kernel module that is busy for as many milliseconds as are written to its parameter `spin`, and
 * does not finish starting while `hold` is set. -DNAME names the busy function. */
#include <linux/jiffies.h>
#include <linux/module.h>

static bool hold;
module_param(hold, bool, 0200);

/* A macro, so that all of the loop lies on one line. */
#define COUNT_TO(end)                                 \
	for (volatile unsigned i = 0; i < (end); i++) \
	continue

noinline void NAME(void)
{
	COUNT_TO(100000); /* HOT */
}

static int set_spin(const char *text, const struct kernel_param *unused)
{
	unsigned long end = jiffies + msecs_to_jiffies(simple_strtoul(text, NULL, 10));

	while (time_before(jiffies, end)) {
		NAME();
		cond_resched();
	}
	return 0;
}

module_param_call(spin, set_spin, NULL, NULL, 0200);

static int __init spin_start(void)
{
	while (READ_ONCE(hold)) {
		COUNT_TO(100000);
		cond_resched();
	}
	return 0;
}

static void __exit spin_end(void)
{
}

module_init(spin_start);
module_exit(spin_end);
MODULE_LICENSE("GPL");
