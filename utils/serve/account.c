#include "utils/serve/account.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>

#include "libbase/os/file.h"
#include "libbase/os/program.h"
#include "libbase/text/text.h"
#include "libdb/read/path.h"
#include "libimage/worker.h"

#define NOBODY 65534

static int worker_program = -1;

static int spawn_held_worker(char *path, int socket, int *pid)
{
	struct shown held = show_format("/proc/self/fd/%d", worker_program);

	return worker_spawn(access(path, X_OK) == 0 ? path : held.text, socket, pid);
}

static struct error *choose_user(const char *name, struct account *out)
{
	uint64_t id = 0;
	bool is_number = !failed(parse_integer(name ?: getenv("SUDO_UID") ?: "", 0, UINT32_MAX - 1, &id));

	if (!name && (!is_number || !id))
		id = NOBODY;
	const struct passwd *entry = name && !is_number ? getpwnam(name) : getpwuid((uid_t)id);

	if (!entry && name && !is_number)
		return error_remedy(error_usage("--user: there is no user '%s'", name),
				    "name one of those that 'getent passwd' lists");
	out->user = entry ? entry->pw_uid : (uid_t)id;
	out->database_group = out->group = entry ? entry->pw_gid : NOBODY;
	out->name = entry ? estrdup(entry->pw_name) : eformat("%u", out->user);
	if (!out->user)
		return error_remedy(error_usage("the server does not run as root"),
				    "give --user another name");
	return NULL;
}

static struct error *hold_database(struct selection *selection, struct account *out)
{
	struct stat st;

	if (db_is_fleet(selection->database))
		return NULL;
	out->database = file_open_regular(AT_FDCWD, selection->database); /* an archive */
	if (out->database < 0)
		TRY(db_open_directory(selection->database, &out->database));
	if (fstat(out->database, &st) != 0)
		return error_os(errno, "cannot read %s", selection->database);
	if (st.st_uid != out->user && !(st.st_mode & S_IRGRP))
		return error_remedy(
			error_failed("the server gives up root, and %s could not read %s",
				     out->name, selection->database),
			"let the database's group read it, with 'chmod -R g+rX'");
	out->database_group = st.st_gid;
	selection->directory = out->database_path = eformat("/proc/self/fd/%d", out->database);
	selection->is_held_open = S_ISDIR(st.st_mode);
	return NULL;
}

struct error *account_prepare(const char *name, struct selection *selection, struct account *out)
{
	if (geteuid() && name)
		return error_remedy(error_usage("only root can change to another user"),
				    "leave --user out");
	if (geteuid())
		return NULL;
	scoped(free_pointer) char *worker = program_path("everprof-worker", LIBEXECDIR);

	worker_program = open(worker, O_PATH | O_CLOEXEC);
	if (worker_program >= 0)
		worker_set_spawner(spawn_held_worker);
	return choose_user(name, out) ?: hold_database(selection, out);
}

/* Root's own directories are of no use to another user. */
static void forget_closed_directories(const struct account *account)
{
	const struct passwd *entry = getpwuid(account->user);

	if (entry)
		setenv("HOME", entry->pw_dir, true);
	for (const char *const *name = (const char *const[]){ "TMPDIR", "XDG_CACHE_HOME", NULL };
	     *name; name++) {
		if (access(getenv(*name) ?: "", W_OK) != 0)
			unsetenv(*name);
	}
}

struct error *account_enter(const struct account *account)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	if (!account->name)
		return NULL;
	if (initgroups(account->name, account->group) != 0 ||
	    setresgid(account->group, account->group, account->database_group) != 0 ||
	    setresuid(account->user, account->user, account->user) != 0)
		return error_remedy(error_os(errno, "cannot become the user %s", account->name),
				    "name another with --user, or start the server as that user");
	setfsgid(account->database_group);
	/* The user's other processes must not get at the borrowed group, or at the token. */
	prctl(PR_SET_DUMPABLE, 0);
	forget_closed_directories(account);
	return NULL;
}

void account_release(struct account *account)
{
	fd_close(&account->database);
	fd_close(&worker_program);
#ifdef __SANITIZE_ADDRESS__ /* to find leaks, it traces the process at its exit */
	if (account->name && setresgid(getgid(), getgid(), getgid()) == 0)
		prctl(PR_SET_DUMPABLE, 1);
#endif
	free(account->database_path);
	free(account->name);
}
