#include "daemon/service/reload.h"

#include <sys/eventfd.h>

#include "daemon/threads/work_queue.h"
#include "libbase/os/file.h"

/* The thread gets it twice: to prepare the new settings, and to release the unused ones. */
struct reload {
	atomic_bool is_prepared;
	struct config config;
	struct collector_change change;
	struct texts notes;
	struct error *err;
};

static struct error *prepare(struct reloader *reloader, struct reload *reload)
{
	TRY(config_load(reloader->command_line, true, &reload->config));
	reload->change.target.settings = reload->config.settings;
	return config_blame(
		&reload->config,
		collector_prepare_change(reloader->collector, &reload->change, &reload->notes));
}

static void reload_free(struct reload *reload)
{
	collector_change_release(&reload->change);
	config_release(&reload->config);
	texts_release(&reload->notes);
	error_free(reload->err);
	free(reload);
}

static void run(void *context, void *own, void *job)
{
	struct reloader *reloader = context;
	struct reload *reload = job;

	(void)own;
	if (reload->is_prepared) {
		reload_free(reload);
		return;
	}
	reload->err = prepare(reloader, reload);
	reload->is_prepared = true;
	eventfd_write(reloader->done, 1);
}

int reloader_open(struct reloader *reloader)
{
	return reloader->done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

static void hand_to_thread(struct reloader *reloader, struct reload *reload)
{
	work_queue_push(reloader->queue, reload);
	work_queue_kick(reloader->queue);
}

struct error *reloader_start(struct reloader *reloader)
{
	reloader->is_wanted_again = reloader->current;
	if (reloader->current)
		return NULL;
	if (!reloader->queue)
		TRY(work_queue_new_serial(run, reloader, &reloader->queue));
	const struct target *target = collector_status(reloader->collector).target;

	reloader->current = ecalloc(1, sizeof(*reloader->current));
	reloader->current->change.target =
		(struct target){ .kind = target->kind, .command = target->command };
	hand_to_thread(reloader, reloader->current);
	return NULL;
}

struct error *reloader_finish(struct reloader *reloader, struct texts *notes)
{
	struct reload *reload = TAKE(reloader->current);

	eventfd_read(reloader->done, &(eventfd_t){ 0 });
	struct error *err = TAKE(reload->err);
	struct config old = *reloader->config;

	if (!err) {
		collector_apply_change(reloader->collector, &reload->change);
		*reloader->config = reload->config;
		reload->config = old;
		texts_move(notes, &reload->notes);
	}
	hand_to_thread(reloader, reload);
	if (reloader->is_wanted_again)
		error_free(reloader_start(reloader)); /* the thread exists, so this cannot fail */
	return err;
}

bool reloader_close(struct reloader *reloader)
{
	if (reloader->queue && !work_queue_close(reloader->queue))
		return false;
	if (reloader->current)
		reload_free(reloader->current);
	fd_close(&reloader->done);
	return true;
}
