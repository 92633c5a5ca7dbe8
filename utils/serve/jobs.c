#include "utils/serve/jobs.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/format/json.h"

#define EXIT_OUTCOME 64 /* a job's exit code is its outcome plus this */
#define CHECK_MICROSECONDS 4000
/* The rest is for the server itself, and for what a job takes between two checks. */
#define JOBS_PERCENT 85

/* What the signal handler in a job's process needs. */
static struct {
	struct job_size *sizes;
	uint64_t limit;
	size_t slot;
} watch;

void job_put_error(struct error *err, struct buf *out)
{
	struct json json = { .out = out, .is_one_line = true };

	json_open(&json, NULL, '{');
	json_text(&json, "error", err->text);
	json_text(&json, "remedy", err->remedy);
	json_close(&json, '}');
	error_free(err);
}

/* Whether the job in a slot is the largest of jobs that are too large together, or by itself. */
static bool must_end(const struct job_size *sizes, size_t slot, uint64_t limit)
{
	uint64_t each[MAX_RUNNING_JOBS];
	uint64_t sum = 0;
	uint64_t largest = 0;

	for (size_t i = 0; i < MAX_RUNNING_JOBS; i++) {
		each[i] = sizes[i].own + sizes[i].workers;
		sum += each[i];
		largest = MAX(largest, each[i]);
	}
	return each[slot] > limit || (sum > limit && each[slot] == largest);
}

/* A limit on a job's address space would also count what is reserved and never used, and could not
 * be shared. */
static void check_memory(int signal)
{
	struct rusage usage = { 0 };

	(void)signal;
	getrusage(RUSAGE_SELF, &usage); /* NOLINT(bugprone-signal-handler): a plain system call */
	watch.sizes[watch.slot].own = (uint64_t)usage.ru_maxrss * 1024;
	if (must_end(watch.sizes, watch.slot, watch.limit))
		_exit(EXIT_OUTCOME + JOB_TOO_LARGE);
}

static uint64_t limit_of(const struct jobs *jobs)
{
	return jobs->max_memory / 100 * JOBS_PERCENT;
}

static void watch_memory(const struct jobs *jobs, size_t slot)
{
	const struct timeval period = { 0, CHECK_MICROSECONDS };
	sigset_t none;

	watch.sizes = jobs->sizes;
	watch.limit = limit_of(jobs);
	watch.slot = slot;
	sigaction(SIGPROF,
		  &(struct sigaction){ .sa_handler = check_memory, .sa_flags = SA_RESTART }, NULL);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){ period, period }, NULL);
}

__attribute__((noreturn)) static void work(const struct jobs *jobs, const struct job *job,
					   pid_t server)
{
	struct buf out = { 0 };

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (getppid() != server || dup3(job->answer, jobs->first_own_fd, O_CLOEXEC) < 0)
		_exit(EXIT_FAILURE);
	fd_close_from(jobs->first_own_fd + 1);
	watch_memory(jobs, job->slot);
	struct error *err = jobs->work(job->context, &out);
	int outcome = !err					  ? JOB_ANSWERED
		      : err->kind == ERROR_USAGE		  ? JOB_WRONG
		      : err->kind == ERROR_FAILED && !err->errnum ? JOB_REFUSED
								  : JOB_FAILED;

	if (err) {
		out.len = 0;
		job_put_error(err, &out);
	}
	check_memory(0);
	_exit(failed(fd_write_all(jobs->first_own_fd, out.data, out.len)) ? EXIT_FAILURE
									  : EXIT_OUTCOME + outcome);
}

struct error *jobs_open(struct jobs *jobs)
{
	void *shared = mmap(NULL, MAX_RUNNING_JOBS * sizeof(*jobs->sizes), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	if (shared == MAP_FAILED)
		return error_os(errno, "cannot map memory");
	jobs->sizes = shared;
	return NULL;
}

void jobs_add(struct jobs *jobs, struct job *job)
{
	vec_add(&jobs->list, job);
}

static void end(struct jobs *jobs, struct job *job, enum job_outcome outcome)
{
	size_t kept = 0;

	vec_each(other, &jobs->list) {
		if (*other != job)
			jobs->list.at[kept++] = *other;
	}
	jobs->list.len = kept;
	job->outcome = outcome;
	jobs->on_end(job);
}

/* Ends a job with an error that its own process could not give. */
static void fail(struct jobs *jobs, struct job *job, enum job_outcome outcome, struct error *err)
{
	scoped(buf_release) struct buf text = { 0 };

	job_put_error(err, &text);
	if (ftruncate(job->answer, 0) != 0 || pwrite(job->answer, text.data, text.len, 0) < 0)
		fd_close(&job->answer);
	end(jobs, job, outcome);
}

static void forget_process(struct jobs *jobs, struct job *job)
{
	job->pid = 0;
	jobs->sizes[job->slot].own = jobs->sizes[job->slot].workers = 0;
}

void jobs_cancel(struct jobs *jobs, struct job *job)
{
	if (job->pid) {
		kill(job->pid, SIGKILL);
		waitpid(job->pid, NULL, 0);
		forget_process(jobs, job);
	}
	end(jobs, job, JOB_CANCELLED);
}

/* Returns the memory of a process's children, and of theirs. The pages of the files that they read
 * are the kernel's to drop, and do not count. */
static uint64_t
memory_below(pid_t pid) /* NOLINT(misc-no-recursion): workers have no grandchildren */
{
	char children[256];
	char statm[256];
	uint64_t bytes = 0;

	if (!file_read_start(AT_FDCWD, show_format("/proc/%d/task/%d/children", pid, pid).text,
			     children, sizeof(children)))
		return 0;
	for (char *at = children; (pid = (pid_t)strtol(at, &at, 10)) > 0;) {
		if (!file_read_start(AT_FDCWD, show_format("/proc/%d/statm", pid).text, statm,
				     sizeof(statm)))
			continue;
		char *numbers = strchrnul(statm, ' ');
		uint64_t resident = strtoull(numbers, &numbers, 10);
		uint64_t of_files = strtoull(numbers, NULL, 10);

		bytes += (resident - MIN(resident, of_files)) * (uint64_t)getpagesize() +
			 memory_below(pid);
	}
	return bytes;
}

/* A job cannot see its workers grow while it waits for them, so the server watches those. */
static bool has_outgrown(struct jobs *jobs, const struct job *job)
{
	jobs->sizes[job->slot].workers = memory_below(job->pid);
	return must_end(jobs->sizes, job->slot, limit_of(jobs));
}

static void reap(struct jobs *jobs, struct job *job)
{
	int status;

	if (!job->pid)
		return;
	bool is_killed = has_outgrown(jobs, job) && kill(job->pid, SIGKILL) == 0;

	if (waitpid(job->pid, &status, is_killed ? 0 : WNOHANG) != job->pid)
		return;
	int outcome = WIFEXITED(status) ? WEXITSTATUS(status) - EXIT_OUTCOME
		      : is_killed	? JOB_TOO_LARGE
					: JOB_PENDING;

	forget_process(jobs, job);
	if (outcome == JOB_TOO_LARGE && job->had_company)
		job->must_be_alone = true;
	else if (outcome == JOB_TOO_LARGE)
		fail(jobs, job, JOB_TOO_LARGE,
		     error_remedy(
			     error_failed("this query is too large for the server's %s of memory",
					  show_bytes(jobs->max_memory).text),
			     "choose a shorter range or add a filter, or raise --max-memory"));
	else if (outcome > JOB_PENDING && outcome <= JOB_FAILED)
		end(jobs, job, (enum job_outcome)outcome);
	else
		fail(jobs, job, JOB_FAILED,
		     error_remedy(error_failed("the query's process ended early: %s",
					       WIFSIGNALED(status)
						       ? strsignal(WTERMSIG(status))
						       : "it could not write its answer"),
				  "try a shorter range; 'everprof check' verifies the database"));
}

/* Finds a slot for the job, unless it has to wait. */
static bool find_slot(struct jobs *jobs, struct job *job)
{
	unsigned taken = 0;

	vec_each(other, &jobs->list) {
		if ((*other)->pid && (job->must_be_alone || (*other)->must_be_alone))
			return false;
		taken |= (*other)->pid ? 1U << (*other)->slot : 0;
	}
	job->slot = (size_t)__builtin_ctz(~taken);
	job->had_company = taken;
	return job->slot < MAX_RUNNING_JOBS;
}

static struct error *start(struct jobs *jobs, struct job *job)
{
	pid_t server = getpid();

	fd_close(&job->answer);
	job->answer = memfd_create("answer", MFD_CLOEXEC);
	pid_t pid = job->answer < 0 ? -1 : fork();

	if (pid < 0)
		return error_os(errno, "cannot start a process for the query");
	if (!pid)
		work(jobs, job, server);
	vec_each(other, &jobs->list)
		(*other)->had_company |= (*other)->pid != 0;
	job->pid = pid;
	return NULL;
}

void jobs_advance(struct jobs *jobs)
{
	for (size_t i = jobs->list.len; i--;)
		reap(jobs, jobs->list.at[i]);
	for (size_t i = 0; i < jobs->list.len;) {
		struct job *job = jobs->list.at[i];

		if (!job->pid && !find_slot(jobs, job))
			return;
		struct error *err = job->pid ? NULL : start(jobs, job);

		if (err)
			fail(jobs, job, JOB_FAILED, err);
		else
			i++;
	}
}

void jobs_release(struct jobs *jobs)
{
	while (jobs->list.len)
		jobs_cancel(jobs, *jobs->list.at);
	vec_release(&jobs->list);
	if (jobs->sizes)
		munmap(TAKE(jobs->sizes), MAX_RUNNING_JOBS * sizeof(*jobs->sizes));
}
