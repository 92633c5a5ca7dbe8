#include "daemon/threads/team.h"

#include <pthread.h>

#include "daemon/threads/work_queue.h"

#define ITEMS_AT_A_TIME 16

struct team {
	struct work_queue *queue;
	pthread_mutex_t lock;
	pthread_cond_t finished;
	team_task *task;
	void *context;
	size_t items, taken, done;
};

static void work(void *context, void *own, void *job)
{
	struct team *team = context;

	(void)job;
	pthread_mutex_lock(&team->lock);
	while (team->taken < team->items) {
		size_t first = team->taken;
		size_t end = team->taken = MIN(first + ITEMS_AT_A_TIME, team->items);

		pthread_mutex_unlock(&team->lock);
		for (size_t item = first; item < end; item++)
			team->task(team->context, own, item);
		pthread_mutex_lock(&team->lock);
		team->done += end - first;
	}
	pthread_cond_signal(&team->finished);
	pthread_mutex_unlock(&team->lock);
}

struct team *team_new(size_t own_size)
{
	struct team *team = ecalloc(1, sizeof(*team));

	pthread_mutex_init(&team->lock, NULL);
	pthread_cond_init(&team->finished, NULL);
	team->queue = work_queue_new(&(struct work_queue_config){
		.context = team, .run = work, .own_size = own_size, .max_threads = MAX_HELPERS });
	return team;
}

void team_run(struct team *team, unsigned helpers, team_task *task, void *context, void *own,
	      size_t items)
{
	pthread_mutex_lock(&team->lock);
	team->task = task;
	team->context = context;
	team->items = items;
	team->taken = team->done = 0;
	pthread_mutex_unlock(&team->lock);
	/* A helper that was too late for the last task joins this one. */
	for (size_t called = work_queue_backlog(team->queue);
	     called < MIN(helpers, items / ITEMS_AT_A_TIME / 2); called++) {
		work_queue_push(team->queue, team);
		work_queue_kick(team->queue);
	}
	work(team, own, NULL);
	pthread_mutex_lock(&team->lock);
	while (team->done < items)
		pthread_cond_wait(&team->finished, &team->lock);
	pthread_mutex_unlock(&team->lock);
}

void team_free(struct team *team)
{
	if (team && work_queue_close(team->queue))
		free(team);
}
