/* The simulated perf events: opening and controlling them, and writing their rings. The machine has
 * software events and tracepoints, but no counters, no breakpoints and no BPF. */
#include <linux/perf_event.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "events/bpf/programs.h"
#include "events/record/ring.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "tests/simulator/simulator.h"

#define LARGEST_SIZE 65528 /* of a record */
#define MAX_DESCRIPTORS 1024
#define WORD sizeof(uint64_t)

struct perf_event {
	int fd; /* an eventfd, which makes the ring's wakeups pollable */
	int cpu, leader;
	bool is_enabled, is_paused;
	struct perf_event_attr attr;
	int64_t period, counted; /* towards the next sample */
	int64_t stated_period;	 /* in samples; a timer's never changes, as in the real kernel */
	struct perf_event_mmap_page *control;
	size_t size;
	uint64_t woken_at; /* the ring's head at the last wakeup */
	uint64_t lost, lost_untold;
	uint64_t value, readings;
};

/* By descriptor. Any thread may open and close one. The script runs only while the others wait. */
static struct perf_event events[MAX_DESCRIPTORS];
static atomic_bool is_open[MAX_DESCRIPTORS];
static atomic_int descriptors_end;

#define each_event(event)                                                                  \
	for (struct perf_event *event = events; event < events + descriptors_end; event++) \
		if (is_open[event - events])

static bool has_wakeup;

static struct perf_event *event_of(int fd)
{
	return fd >= 0 && fd < MAX_DESCRIPTORS && is_open[fd] ? &events[fd] : NULL;
}

static bool is_timer(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config <= PERF_COUNT_SW_TASK_CLOCK;
}

static long refuse(int errnum)
{
	errno = errnum;
	return -1;
}

static long open_event(const struct perf_event_attr *attr, int cpu, int leader)
{
	if (attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT)
		return refuse(ENOENT);
	int64_t period = (int64_t)attr->sample_period;

	/* In frequency mode, events other than timers start at a period of 1. The simulator never
	 * adjusts it. */
	if (attr->freq)
		period = is_timer(attr) ? SECOND / period : 1;
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0 || fd >= MAX_DESCRIPTORS)
		abort();
	events[fd] = (struct perf_event){ .fd = fd,
					  .attr = *attr,
					  .cpu = cpu,
					  .leader = leader,
					  .is_enabled = !attr->disabled,
					  .period = period,
					  .stated_period = period };
	is_open[fd] = true;
	descriptors_end = MAX(descriptors_end, fd + 1);
	return fd;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
WRAPS(syscall);
WRAPS(ioctl);
WRAPS(read);
WRAPS(close);
WRAPS(ring_map);
WRAPS(bpf_programs_load);

struct error *__wrap_bpf_programs_load(enum bpf_source source, uint32_t entries,
				       const struct bpf_programs *walker, struct bpf_programs **out)
{
	(void)source, (void)entries, (void)walker, (void)out;
	return bpf_explain(EPERM);
}

long __wrap_syscall(long number, ...)
{
	va_list list;
	void *words[5];

	va_start(list, number);
	for (size_t i = 0; i < ARRAY_LEN(words); i++)
		words[i] = va_arg(list, void *);
	va_end(list);
	if (number == SYS_perf_event_open)
		return open_event(words[0], (int)(intptr_t)words[2], (int)(intptr_t)words[3]);
	if (number == SYS_bpf)
		return refuse(EPERM);
	return __real_syscall(number, words[0], words[1], words[2], words[3], words[4]);
}

int __wrap_ioctl(int fd, unsigned long request, ...)
{
	struct perf_event *event = event_of(fd);
	va_list list;

	va_start(list, request);
	void *argument = va_arg(list, void *);

	va_end(list);
	if (!event)
		return __real_ioctl(fd, request, argument);
	if (request == PERF_EVENT_IOC_ENABLE || request == PERF_EVENT_IOC_DISABLE) {
		event->is_enabled = request == PERF_EVENT_IOC_ENABLE;
	} else if (request == PERF_EVENT_IOC_PAUSE_OUTPUT) {
		event->is_paused = argument;
	} else if (request == PERF_EVENT_IOC_PERIOD) {
		event->period = *(int64_t *)argument;
		event->counted = 0;
		if (!is_timer(&event->attr))
			event->stated_period = event->period;
	} else {
		return (int)refuse(ENOTTY);
	}
	return 0;
}

ssize_t __wrap_read(int fd, void *out, size_t size)
{
	struct perf_event *event = event_of(fd);

	if (!event)
		return __real_read(fd, out, size);
	/* If an event's time is the same in two reads, the daemon assumes that its CPU is
	 * offline. */
	uint64_t time = (uint64_t)simulated_now() + event->readings++;
	const uint64_t reading[] = { event->value, time, time, event->lost };

	size = MIN(size, sizeof(reading));
	memcpy(out, reading, size);
	return (ssize_t)size;
}

int __wrap_close(int fd)
{
	struct perf_event *event = event_of(fd);

	if (event)
		is_open[fd] = false;
	return __real_close(fd);
}

int __wrap_ring_map(struct ring *ring, int fd, size_t pages)
{
	scoped(fd_close) int zeroes = open("/dev/zero", O_RDWR | O_CLOEXEC);
	int errnum = __real_ring_map(ring, zeroes, pages);

	event_of(fd)->control = ring->control;
	event_of(fd)->size = ring->size;
	return errnum;
}
// NOLINTEND(bugprone-reserved-identifier)

static void put_word(struct buf *record, uint64_t word)
{
	buf_put(record, &word, sizeof(word));
}

static void begin_record(struct buf *record, uint64_t type, uint64_t misc)
{
	const struct perf_event_header header = { (uint32_t)type, (uint16_t)misc, 0 };

	buf_put(record, &header, sizeof(header));
}

static void put_task_and_time(struct buf *record, uint64_t fields, const struct activity *activity)
{
	if (fields & PERF_SAMPLE_TID)
		put_word(record, activity->pid | activity->tid << 32);
	if (fields & PERF_SAMPLE_TIME)
		put_word(record, (uint64_t)simulated_now());
}

static void copy_to_ring(struct perf_event *event, struct buf *record)
{
	uint8_t *data = (uint8_t *)event->control + getpagesize();
	size_t at = event->control->data_head % event->size;
	size_t before_end = MIN(record->len, event->size - at);

	((struct perf_event_header *)(void *)record->data)->size = (uint16_t)record->len;
	memcpy(data + at, record->data, before_end);
	memcpy(data, record->data + before_end, record->len - before_end);
	event->control->data_head += record->len;
}

/* Lost records are reported before the next record that fits. */
static void write_record(struct perf_event *event, struct buf *record,
			 const struct activity *activity)
{
	scoped(buf_release) struct buf loss = { 0 };
	const struct perf_event_mmap_page *control = event->control;

	if (event->lost_untold) {
		begin_record(&loss, PERF_RECORD_LOST, 0);
		put_word(&loss, 0);
		put_word(&loss, event->lost_untold);
		put_task_and_time(&loss, event->attr.sample_type, activity);
	}
	if (event->is_paused ||
	    control->data_head - control->data_tail + loss.len + record->len >= event->size) {
		event->lost++;
		event->lost_untold++;
		return;
	}
	if (loss.len)
		copy_to_ring(event, &loss);
	event->lost_untold = 0;
	copy_to_ring(event, record);
	if (control->data_head - event->woken_at > event->attr.wakeup_watermark) {
		event->woken_at = control->data_head;
		eventfd_write(event->fd, 1);
		has_wakeup = true;
	}
}

/* The copy takes its whole size in the record, however little of it is filled. */
static void put_stack(struct buf *record, size_t wanted, const struct activity *activity)
{
	size_t size = activity->abi ? MIN(wanted, LARGEST_SIZE - record->len - 5 * WORD) : 0;
	size_t filled = MIN(size, activity->stack.len);

	put_word(record, size);
	if (!size)
		return;
	buf_put(record, activity->stack.data, filled);
	memset(buf_room(record, size - filled), 0xee, size - filled);
	record->len += size - filled;
	put_word(record, filled);
}

static void write_sample(struct perf_event *event, const struct activity *activity)
{
	static struct buf record;
	uint64_t fields = event->attr.sample_type;

	record.len = 0;
	begin_record(&record, PERF_RECORD_SAMPLE, activity->mode);
	if (fields & PERF_SAMPLE_IP)
		put_word(&record, activity->ip);
	put_task_and_time(&record, fields, activity);
	if (fields & PERF_SAMPLE_ADDR)
		put_word(&record, activity->data_address);
	if (fields & PERF_SAMPLE_PERIOD)
		put_word(&record, (uint64_t)event->stated_period);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		put_word(&record, activity->chain.len / WORD);
		buf_put(&record, activity->chain.data, activity->chain.len);
	}
	if (fields & PERF_SAMPLE_REGS_USER) {
		put_word(&record, activity->abi);
		buf_put(&record, activity->registers.data, activity->registers.len);
	}
	if (fields & PERF_SAMPLE_STACK_USER)
		put_stack(&record, event->attr.sample_stack_user, activity);
	if (fields & PERF_SAMPLE_WEIGHT)
		put_word(&record, 0);
	if (fields & PERF_SAMPLE_DATA_SRC)
		put_word(&record, PERF_MEM_S(OP, NA));
	if (fields & PERF_SAMPLE_CGROUP)
		put_word(&record, activity->cgroup);
	write_record(event, &record, activity);
}

static bool is_active(const struct perf_event *event, uint64_t cpu)
{
	const struct perf_event *leader = event_of(event->leader);

	return event->control && (uint64_t)event->cpu == cpu && event->is_enabled &&
	       (!leader || leader->is_enabled);
}

/* Both timers, cpu-clock and task-clock, advance with cpu-clock. */
static bool counts(const struct perf_event *event, struct event_id id, uint64_t cpu)
{
	uint64_t config = is_timer(&event->attr) ? PERF_COUNT_SW_CPU_CLOCK : event->attr.config;

	return event->attr.type == id.type && config == id.config && is_active(event, cpu);
}

int64_t perf_until_sample(struct event_id id, uint64_t cpu)
{
	int64_t least = INT64_MAX;

	each_event(event) {
		if (counts(event, id, cpu))
			least = MIN(least, event->period - event->counted);
	}
	return least;
}

void perf_count(struct event_id id, int64_t amount, const struct activity *activity)
{
	bool is_user = activity->mode == PERF_RECORD_MISC_USER;

	each_event(event) {
		if (!counts(event, id, activity->cpu))
			continue;
		event->value += (uint64_t)amount;
		if ((event->counted += amount) < event->period)
			continue;
		event->counted = 0;
		if (!(is_user ? event->attr.exclude_user : event->attr.exclude_kernel) &&
		    (activity->pid || !event->attr.exclude_idle))
			write_sample(event, activity);
	}
}

static bool asks_for(const struct perf_event_attr *attr, uint64_t type)
{
	switch (type) {
	case PERF_RECORD_MMAP2:
		return attr->mmap2;
	case PERF_RECORD_COMM:
		return attr->comm;
	case PERF_RECORD_CGROUP:
		return attr->cgroup;
	default:
		return attr->task || attr->mmap || attr->comm;
	}
}

void perf_report(uint64_t type, uint64_t misc, struct cursor body, const struct activity *activity)
{
	each_event(event) {
		scoped(buf_release) struct buf record = { 0 };

		if (!is_active(event, activity->cpu) || !asks_for(&event->attr, type))
			continue;
		begin_record(&record, type, misc);
		buf_put(&record, body.data, body.len);
		put_task_and_time(&record, event->attr.sample_type, activity);
		write_record(event, &record, activity);
	}
}

bool perf_take_wakeup(void)
{
	bool had = has_wakeup;

	has_wakeup = false;
	return had;
}

void perf_clear_readiness(void)
{
	eventfd_t count;

	each_event(event)
		eventfd_read(event->fd, &count);
}
