#include "daemon/threads/spawner.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include "daemon/threads/work_queue.h"
#include "libbase/os/file.h"
#include "libimage/worker.h"

struct spawning {
	char *path; /* NULL for the first, which makes the thread's table */
	int pid;
	int errnum;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct work_queue *queue;
/* It carries each worker's socket from the shared table to the thread's. */
static int channel[2];
/* The lowest free number in the thread's table, which each socket gets. The shared table never uses
 * it for anything else, so tools that know only one table see no conflict. */
static int reserved;

/* A container may forbid unshare(). Workers then start as they would from any thread. */
static void leave_shared_table(void)
{
	scoped(texts_release) struct texts names = { 0 };

	/* closefrom() will not do: on an old kernel it reads the first thread's table. */
	dir_list_sorted(AT_FDCWD, "/proc/self/fd", &names);
	if (!names.len || unshare(CLONE_FILES) != 0)
		return;
	scoped(fd_close) int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	vec_each(name, &names) {
		int fd = (int)strtol(*name, NULL, 10);

		if (fd != channel[1] && fd != null)
			dup3(null, fd, O_CLOEXEC);
	}
	close(reserved);
}

static void run(void *context, void *own, void *job)
{
	struct spawning *request = job;
	scoped(buf_release) struct buf body = { 0 };
	scoped(fd_close) int socket = -1;
	uint32_t code;

	(void)context, (void)own;
	if (!request->path)
		leave_shared_table();
	else if (failed(message_receive(channel[1], &code, &body, &socket, 0)) || socket < 0)
		request->errnum = EMFILE;
	else
		request->errnum = worker_spawn(request->path, socket, &request->pid);
}

static int spawn(char *path, int socket, int *pid)
{
	struct spawning request = { path, 0, EIO };

	pthread_mutex_lock(&lock);
	if (!path || !failed(message_send(channel[0], 0, &(struct buf){ 0 }, socket, 0))) {
		work_queue_push(queue, &request);
		work_queue_drain(queue);
	}
	pthread_mutex_unlock(&lock);
	*pid = request.pid;
	return request.errnum;
}

struct error *spawner_start(void)
{
	int unused;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) != 0)
		return error_os(errno, "cannot make a socket");
	reserved = open("/dev/null", O_RDONLY | O_CLOEXEC);
	TRY(work_queue_new_serial(run, NULL, &queue));
	spawn(NULL, -1, &unused);
	worker_set_spawner(spawn);
	return NULL;
}
