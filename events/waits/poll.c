#include "events/waits/poll.h"

#include <sys/mman.h>

#include "libbase/os/file.h"

#define PROGRAM "everprof_poll"
#define LONGEST_LIST (64 << 20)
#define DEEPEST_CGROUP 32

struct poll_program {
	struct bpf_programs *programs; /* from events/bpf/waits.bpf.c */
	struct poll_area *area;
	char *cgroup;
	int link; /* to all tasks, unless there is a cgroup */
	bool can_choose;

	/* For the poll that is under way. */
	bool (*take)(void *context, struct cursor bytes);
	void *context;
	bool goes_on;
};

static struct error *explain(struct error *err)
{
	if (!err || err->errnum == EPERM || !err->errnum)
		return err;
	error_free(err);
	return error_remedy(error_failed("the kernel refuses the BPF program"),
			    "it needs Linux 5.18, with BTF and CONFIG_SCHED_INFO");
}

static struct error *load(struct poll_program *program, const struct bpf_programs *walker)
{
	TRY(explain(bpf_programs_load(BPF_SOURCE_WAITS, 1, walker, &program->programs)));
	void *area = mmap(NULL, sizeof(*program->area), PROT_READ | PROT_WRITE, MAP_SHARED,
			  bpf_programs_fd(program->programs, "area"), 0);

	if (area == MAP_FAILED)
		return bpf_explain(errno);
	program->area = area;
	uint32_t own = (uint32_t)getpid();
	scoped(fd_close) int impossible =
		bpf_programs_link_tasks(program->programs, PROGRAM, own, own);

	program->can_choose = impossible < 0;
	if (!program->cgroup) {
		program->link = bpf_programs_link_tasks(program->programs, PROGRAM, 0, 0);
		return program->link < 0 ? bpf_explain(errno) : NULL;
	}
	if (program->can_choose)
		return NULL;
	return error_remedy(error_failed("this kernel cannot poll the threads of one cgroup alone"),
			    "it needs Linux 6.1");
}

struct error *poll_program_open(const char *cgroup, const struct bpf_programs *walker,
				struct poll_program **out)
{
	struct poll_program *program = ecalloc(1, sizeof(*program));

	program->cgroup = cgroup ? estrdup(cgroup) : NULL;
	program->link = -1;
	struct error *err = load(program, walker);

	if (err)
		poll_program_close(program);
	else
		*out = program;
	return err;
}

struct poll_area *poll_program_area(const struct poll_program *program)
{
	return program->area;
}

bool poll_program_can_choose(const struct poll_program *program)
{
	return program->can_choose;
}

static void hand_on(struct poll_program *program)
{
	struct poll_area *area = program->area;

	program->goes_on = program->take(program->context, cursor_over(area->bytes, area->used));
	area->used = 0;
}

/* The program writes a byte when the area is full enough, which ends the read. */
static void iterate(struct poll_program *program, int link)
{
	scoped(fd_close) int iterator = link < 0 ? -1 : bpf_iterator_open(link);
	char pause;

	while (program->goes_on && iterator >= 0 && read(iterator, &pause, 1) > 0)
		hand_on(program);
}

/* The program is run for each process of the cgroup, so it never sees another. The directory is
 * found anew each time, because a service makes its cgroup again at each start. */
static void poll_cgroup(struct poll_program *program, int parent, const char *name, int depth)
{
	scoped(fd_close) int dir = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(buf_release) struct buf list = { 0 };
	scoped(texts_release) struct texts children = { 0 };
	struct stat st;

	if (dir < 0 || failed(file_read(dir, "cgroup.procs", LONGEST_LIST, &list)))
		return;
	for (char *at = buf_text(&list); program->goes_on && *at; at += *at == '\n') {
		/* A process outside our pid namespace is listed as 0. */
		uint32_t pid = (uint32_t)strtoul(at, &at, 10);
		scoped(fd_close) int link =
			pid ? bpf_programs_link_tasks(program->programs, PROGRAM, 0, pid) : -1;

		iterate(program, link);
	}
	if (depth < DEEPEST_CGROUP && fstat(dir, &st) == 0 && st.st_nlink > 2)
		error_free(dir_list(dir, &children));
	vec_each(child, &children)
		poll_cgroup(program, dir, *child, depth + 1);
}

static void poll_chosen(struct poll_program *program, const struct polled_threads *chosen)
{
	vec_each(thread, chosen) {
		scoped(fd_close) int link =
			bpf_programs_link_tasks(program->programs, PROGRAM, thread->tid, 0);

		program->area->only_cgroup = program->cgroup ? thread->cgroup ?: UINT64_MAX : 0;
		iterate(program, link);
	}
	program->area->only_cgroup = 0;
}

void poll_program_run(struct poll_program *program, const struct polled_threads *chosen,
		      bool (*take)(void *context, struct cursor bytes), void *context)
{
	program->take = take;
	program->context = context;
	program->goes_on = true;
	if (chosen)
		poll_chosen(program, chosen);
	else if (program->cgroup)
		poll_cgroup(program, AT_FDCWD, program->cgroup, 0);
	else
		iterate(program, program->link);
	hand_on(program);
}

void poll_program_close(struct poll_program *program)
{
	if (!program)
		return;
	fd_close(&program->link);
	if (program->area)
		munmap(program->area, sizeof(*program->area));
	bpf_programs_close(program->programs);
	free(program->cgroup);
	free(program);
}
