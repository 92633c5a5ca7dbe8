/* Tests that jobs which hang hold up only those for the same file or file system. */
#include "daemon/threads/work_queue.h"

#include <semaphore.h>
#include <stdatomic.h>

#include "libbase/clock.h"
#include "tests/unit/test.h"

struct rig {
	sem_t started, released;
	atomic_uint hanging, done;
};

static void run(void *context, void *own, void *hangs)
{
	struct rig *rig = context;

	(void)own;
	rig->hanging += *(bool *)hangs;
	sem_post(&rig->started);
	if (*(bool *)hangs)
		sem_wait(&rig->released);
	rig->done++;
}

static void await_start(struct work_queue *queue, struct rig *rig)
{
	while (sem_trywait(&rig->started) != 0)
		work_queue_kick(queue);
}

TEST(hung_jobs_hold_up_only_their_file_and_their_file_system)
{
	static bool hangs = true, returns = false;
	static struct rig rig;
	struct work_queue *queue = work_queue_new(&(struct work_queue_config){
		.context = &rig, .run = run, .max_threads = 3, .max_per_device = 2 });

	sem_init(&rig.started, 0, 0);
	sem_init(&rig.released, 0, 0);
	for (int i = 0; i < 5; i++)
		work_queue_push_for(queue, &hangs, (struct work_key){ .file = 1, .device = 1 });
	work_queue_push_for(queue, &returns, (struct work_key){ .file = 2, .device = 1 });
	for (int i = 0; i < 2; i++)
		await_start(queue, &rig);
	CHECK_EQ(rig.hanging, 1);
	CHECK(work_queue_is_hung(queue, (struct work_key){ 1, 1 }, 0));
	CHECK(!work_queue_is_hung(queue, (struct work_key){ 1, 1 }, HOUR));

	for (uint64_t file = 10; file < 15; file++)
		work_queue_push_for(queue, &hangs, (struct work_key){ file, .device = 1 });
	work_queue_push_for(queue, &returns, (struct work_key){ .file = 3, .device = 2 });
	for (int i = 0; i < 2; i++)
		await_start(queue, &rig);
	CHECK_EQ(rig.hanging, 2);
	CHECK_EQ(work_queue_backlog(queue), 8);

	for (int i = 0; i < 10; i++)
		sem_post(&rig.released);
	work_queue_drain(queue);
	CHECK_EQ(rig.done, 12);
	work_queue_close(queue);
}
