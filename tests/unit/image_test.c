/* Tests symbol tables, kallsyms, image ids and the sandboxed worker. */
#include <sys/socket.h>
#include <sys/wait.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libimage/image.h"
#include "libimage/naming.h"
#include "libimage/running/kernel.h"
#include "libimage/worker/sandbox.h"
#include "tests/unit/test.h"

static const char *name_at(const struct symtab *table, uint64_t address)
{
	const struct symbol *symbol = symtab_find(table, address);

	return symbol ? symtab_name(table, symbol) : "";
}

TEST(among_aliases_the_plain_name_wins_in_any_order)
{
	static const struct candidate aliases[] = {
		{ 16, 8, 0, "__libc_read", BINDING_GLOBAL },
		{ 16, 8, 0, "read", BINDING_WEAK },
		{ 16, 0, 99, "a", BINDING_MARKER },
		{ 16, 8, 0, "rd", BINDING_LOCAL },
	};

	for (size_t first = 0; first < ARRAY_LEN(aliases); first++) {
		scoped(symtab_release) struct symtab table = { 0 };
		struct candidates candidates = { 0 };

		for (size_t i = 0; i < ARRAY_LEN(aliases); i++)
			vec_add(&candidates, aliases[(first + i) % ARRAY_LEN(aliases)]);
		candidates_settle(&candidates, &table);
		assert_string_equal(name_at(&table, 23),
				    "read" SYMBOL_ALIAS "rd" SYMBOL_ALIAS "__libc_read");
		assert_string_equal(name_at(&table, 24), "");
	}
}

TEST(a_symbol_without_a_size_ends_at_the_next_or_with_its_section)
{
	scoped(symtab_release) struct symtab table = { 0 };
	struct candidates candidates = { 0 };

	vec_add(&candidates, { 100, 0, 200, "loose", BINDING_GLOBAL });
	vec_add(&candidates, { 150, 10, 200, "sized", BINDING_GLOBAL });
	vec_add(&candidates, { 10, 0, 30, "_init", BINDING_GLOBAL });
	candidates_settle(&candidates, &table);
	assert_string_equal(name_at(&table, 29), "_init");
	assert_string_equal(name_at(&table, 30), "");
	assert_string_equal(name_at(&table, 149), "loose");
}

TEST(kernel_symbols_are_offsets_within_its_text)
{
	static const char text[] = "0000000000000000 A fixed_percpu_data\n"
				   "ffffffff9a000000 T _stext\n"
				   "ffffffff9a000000 T startup_64\n"
				   "ffffffff9a0000f0 t __pfx_schedule\n"
				   "ffffffff9a000100 T schedule\n"
				   "ffffffff9a000200 T _etext\n"
				   "ffffffff9b000000 t freed_after_boot\n"
				   "ffffffffc0000000 t in_a_module\t[m]\n";
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(symtab_release) struct symtab table = { 0 };

	test_write_file(test_path("kallsyms"), text, strlen(text));
	CHECK_OK(kernel_read_symbols(test_path("kallsyms"), &facts, &table));
	CHECK_EQ(kernel_base(test_path("kallsyms")), 0xffffffff9a000000);
	assert_string_equal(name_at(&table, 0xef), "startup_64");
	assert_string_equal(name_at(&table, 0xf0), "");
	assert_string_equal(name_at(&table, 0x1ff), "schedule");
	assert_string_equal(name_at(&table, 0x1000000), "");
}

TEST(a_kallsyms_of_zeroes_names_the_sysctl)
{
	static const char text[] = "0000000000000000 T _stext\n0000000000000000 T _etext\n";
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(symtab_release) struct symtab table = { 0 };

	test_write_file(test_path("kallsyms"), text, strlen(text));
	CHECK_FAILS(kernel_read_symbols(test_path("kallsyms"), &facts, &table),
		    "kernel.kptr_restrict");
}

TEST(an_image_id_is_the_start_of_its_sha256)
{
	char id[IMAGE_ID_TEXT];

	test_write_file(test_path("abc"), "abc", 3);
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, test_path("abc"));

	CHECK_OK(image_id_of_file(fd, id));
	assert_string_equal(id, "ba7816bf8f01cfea414140de5dae2223");
}

TEST(the_sandbox_refuses_files_sockets_and_processes)
{
	const char *path = test_path("made");
	int status;
	pid_t child = fork();

	if (!child) {
		pid_t own = getpid();

		if (failed(sandbox_enter()) || failed(sandbox_tighten(0)))
			_exit(1);
		_exit((open(path, O_WRONLY | O_CREAT, 0600) >= 0) << 1 |
		      (open("/dev/null", O_RDONLY) >= 0) << 2 |
		      (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) << 3 | (fork() >= 0) << 4 |
		      (write(STDERR_FILENO, "", 0) >= 0) << 5 | (kill(own, 0) >= 0) << 6 |
		      (fstatat(AT_FDCWD, "/", &(struct stat){ 0 }, AT_EMPTY_PATH) >= 0) << 7);
	}
	CHECK(waitpid(child, &status, 0) == child);
	CHECK_EQ(status, 0);
}

/* Returns the pid of the worker's child that serves the current image. */
static pid_t child_of(const struct worker *worker)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(buf_release) struct buf stat = { 0 };
	scoped(fd_close) int proc = open("/proc", O_RDONLY | O_DIRECTORY);

	CHECK_OK(dir_list(proc, &names));
	vec_each(name, &names) {
		scoped(free_pointer) char *path = eformat("%s/stat", *name);

		if (!failed(file_read(proc, path, 4096, &stat)) && strrchr(buf_text(&stat), ')') &&
		    strtol(strrchr(buf_text(&stat), ')') + 4, NULL, 10) == worker->pid)
			return (pid_t)strtol(*name, NULL, 10);
	}
	test_fail(__FILE__, __LINE__, "the worker has no child");
}

TEST(no_process_serves_two_images)
{
	scoped(worker_stop) struct worker worker = { 0 };
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, "/proc/self/exe");

	CHECK_OK(image_open(&worker, fd, &facts));
	pid_t first = child_of(&worker);

	CHECK(kill(first, SIGSTOP) == 0); /* simulates a child that will not exit */
	CHECK_OK(image_open(&worker, fd, &facts));
	CHECK(child_of(&worker) != first && kill(first, 0) != 0);
}

TEST(a_worker_that_hangs_costs_one_call)
{
	scoped(worker_stop) struct worker worker = { 0 };
	struct cursor reply;

	CHECK_OK(worker_call(&worker, REQUEST_PING, NULL, -1, &reply));
	pid_t hung = child_of(&worker);

	CHECK(kill(hung, SIGSTOP) == 0);
	worker.timeout = 10 * MILLISECOND;
	CHECK_FAILS(worker_call(&worker, REQUEST_PING, NULL, -1, &reply), "took too long");
	worker.timeout = 0;
	CHECK_OK(worker_call(&worker, REQUEST_PING, NULL, -1, &reply));
}

TEST(a_worker_that_dies_while_idle_costs_nothing)
{
	scoped(worker_stop) struct worker worker = { 0 };
	struct cursor reply;
	siginfo_t death;

	CHECK_OK(worker_call(&worker, REQUEST_PING, NULL, -1, &reply));
	worker_forget(&worker);
	CHECK(kill(worker.pid, SIGKILL) == 0);
	CHECK(waitid(P_PID, (id_t)worker.pid, &death, WEXITED | WNOWAIT) == 0);
	CHECK_OK(worker_call(&worker, REQUEST_PING, NULL, -1, &reply));
}

TEST(a_worker_that_dies_costs_one_call)
{
	scoped(worker_stop) struct worker worker = { 0 };
	scoped(texts_release) struct texts out = { 0 };
	const char *const names[] = { "_ZN2ns4Type3runEi", "plain", "_ZN2ns1fEv@plt",
				      "_ZN4core3fmt5write17h0123456789abcdefE",
				      "_RNvCs1234_7mycrate3foo" };

	CHECK_OK(names_demangle(&worker, names, ARRAY_LEN(names), &out));
	CHECK(kill(child_of(&worker), SIGKILL) == 0);
	CHECK_FAILS(names_demangle(&worker, names, 1, &out), "ended unexpectedly");
	CHECK_OK(names_demangle(&worker, names, 1, &out));
	assert_string_equal(out.at[0], "ns::Type::run(int)");
	assert_string_equal(out.at[1], "");
	assert_string_equal(out.at[2], "ns::f()@plt");
	assert_string_equal(out.at[3], "core::fmt::write");
	assert_string_equal(out.at[4], "mycrate::foo");
	assert_string_equal(out.at[5], out.at[0]);
}
