#include "daemon/waits/waiting.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define ROOT_CGROUP 1 /* its inode */

static struct error *open_poller(const struct target *target, size_t cpus, int wakeup,
				 struct poller **out)
{
	static const enum sample_stack stacks[] = { [STACKS_UNWIND] = STACK_COPIED,
						    [STACKS_FP] = STACK_CHAINED,
						    [STACKS_NONE] = STACK_NOT_KEPT };
	struct stat st;
	/* The path of a cgroup namespace's root is "/" too. */
	bool is_confined = target->cgroup_dir &&
			   (fstat(target->sampler.cgroup, &st) != 0 || st.st_ino != ROOT_CGROUP);

	if (!SAMPLED_REGISTERS)
		return error_failed("threads can be polled only on x86-64 and arm64");
	return poller_open(&(struct poller_config){ is_confined ? target->cgroup_dir : NULL,
						    stacks[target->settings.stacks],
						    target->sampler.most_stack, cpus,
						    target->sampler.walker, wakeup },
			   out);
}

struct waiting waiting_open(const struct target *target, size_t cpus, int wakeup,
			    struct texts *notes)
{
	struct waiting waiting = { 0 };
	struct error *err =
		target->wants_polls ? open_poller(target, cpus, wakeup, &waiting.poller) : NULL;

	if (!err)
		return waiting;
	waiting.problem =
		err->remedy ? eformat("%s; %s", err->text, err->remedy) : estrdup(err->text);
	if (target->settings.waiting == WAITING_ON)
		texts_add(notes, "waiting is not recorded: %s", waiting.problem);
	error_free(err);
	return waiting;
}

bool waiting_close(struct waiting *waiting)
{
	free(TAKE(waiting->problem));
	return poller_close(TAKE(waiting->poller));
}
