/* Plays the test's script, which arrives on the socket $SIMULATOR_SOCKET, whenever the daemon's
 * event loop waits. tests/support/simulator.py writes these messages. */
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "tests/simulator/simulator.h"

/* The time that a record or a client's request takes, so that no two things happen at once. */
#define MOMENT 1000

/* A message is its size, an operation, an amount and two operands, all as 64-bit words. The first
 * three operations are followed by an activity. */
enum operation {
	COUNT,	/* count `amount` of the event (type, config); with cpu-clock, time passes */
	FREEZE, /* like COUNT with interrupts off, so it yields at most one sample */
	REPORT, /* a record with this type and misc; its body is the rest of the message */
	IDLE,	/* stay idle for `amount` nanoseconds */
	STEP_CLOCK,
	CHARGE_DAEMON, /* add `amount` to the daemon's CPU time */
	STALL,	       /* with 1, the daemon gets no CPU until a STALL with 0 */
	ANSWER,	       /* reply with the monotonic time, once the daemon is idle */
};

/* The message that is being played. */
static struct {
	struct buf bytes;
	bool is_unfinished;
	uint64_t operation;
	int64_t amount; /* the amount still to be done */
	uint64_t operands[2];
	struct activity activity;
	struct cursor rest;
} message;
static bool is_stalled;

static int script_socket(void)
{
	return (int)strtol(getenv("SIMULATOR_SOCKET") ?: "-1", NULL, 10);
}

/* Kills the daemon if its test has gone. */
static void receive(void *out, size_t size)
{
	if (recv(script_socket(), out, size, MSG_WAITALL) != (ssize_t)size)
		raise(SIGKILL);
}

static struct activity take_activity(struct cursor *c)
{
	struct activity activity = { 0 };

	cursor_copy(c, &activity, offsetof(struct activity, chain));
	activity.chain = cursor_part(c, cursor_u64(c));
	activity.registers = cursor_part(c, cursor_u64(c));
	activity.stack = cursor_part(c, cursor_u64(c));
	return activity;
}

static void receive_message(void)
{
	uint64_t size;

	receive(&size, sizeof(size));
	receive(buf_room(&message.bytes, size), size);
	struct cursor c = cursor_over(message.bytes.data, size);

	message.operation = cursor_u64(&c);
	message.amount = (int64_t)cursor_u64(&c);
	cursor_copy(&c, message.operands, sizeof(message.operands));
	if (message.operation <= REPORT)
		message.activity = take_activity(&c);
	message.rest = cursor_part(&c, cursor_left(&c));
	message.is_unfinished = true;
	if (c.overrun)
		abort();
}

static void pass_time(int64_t nanoseconds, bool is_busy)
{
	procfs_account(nanoseconds, is_busy);
	simulated_advance(nanoseconds);
}

/* This function and the next stop when something falls due, and return the amount done. */
static int64_t count(int64_t time_left)
{
	struct event_id id = { message.operands[0], message.operands[1] };
	bool is_time = id.type == PERF_TYPE_SOFTWARE && id.config == PERF_COUNT_SW_CPU_CLOCK;
	int64_t amount = MIN(message.amount, perf_until_sample(id, message.activity.cpu));

	amount = is_time ? MIN(amount, time_left) : amount;
	pass_time(is_time ? amount : MOMENT, is_time);
	perf_count(id, amount, &message.activity);
	return amount;
}

static int64_t idle(int64_t time_left)
{
	int64_t amount = MIN(message.amount, time_left);

	pass_time(amount, false);
	return amount;
}

static void play(int64_t time_left)
{
	int64_t done = message.amount;
	int64_t now = simulated_now();

	switch (message.operation) {
	case COUNT:
		done = count(time_left);
		break;
	case FREEZE:
		pass_time(message.amount, true);
		perf_count((struct event_id){ message.operands[0], message.operands[1] },
			   message.amount, &message.activity);
		break;
	case REPORT:
		pass_time(MOMENT, false);
		perf_report(message.operands[0], message.operands[1], message.rest,
			    &message.activity);
		break;
	case IDLE:
		done = idle(time_left);
		break;
	case STEP_CLOCK:
		simulated_step_wall_clock(message.amount);
		break;
	case CHARGE_DAEMON:
		procfs_charge_daemon(message.amount);
		break;
	case STALL:
		is_stalled = message.amount;
		break;
	default:
		send(script_socket(), &now, sizeof(now), MSG_NOSIGNAL);
	}
	message.amount -= done;
	message.is_unfinished = message.amount;
}

/* Returns true if the script has a message, and false if a client or a signal ended the wait. */
static bool await_message(const struct pollfd *fds, size_t count)
{
	scoped(free_pointer) struct pollfd *all = ecalloc(count + 1, sizeof(*all));

	all[0] = (struct pollfd){ .fd = script_socket(), .events = POLLIN };
	memcpy(all + 1, fds, count * sizeof(*fds));
	return poll(all, is_stalled ? 1 : count + 1, -1) == 1 && all[0].revents;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
WRAPS(ppoll);

int __wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *wait,
		 const sigset_t *mask)
{
	int64_t deadline = simulated_now() + timespec_ns(*wait);

	(void)mask;
	simulated_settle();
	perf_clear_readiness();
	for (;;) {
		simulated_settle();
		int64_t time_left = is_stalled ? INT64_MAX : deadline - simulated_now();

		if (!is_stalled && (perf_take_wakeup() || time_left <= 0)) {
			int ready = poll(fds, count, 0);

			if (ready || time_left <= 0)
				return ready;
		}
		if (message.is_unfinished) {
			play(MIN(time_left, simulated_until_timeout()));
		} else if (await_message(fds, count)) {
			receive_message();
		} else {
			pass_time(MOMENT, false);
			return poll(fds, count, 0);
		}
	}
}
// NOLINTEND(bugprone-reserved-identifier)
