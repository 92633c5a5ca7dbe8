#include "daemon/config/db_group.h"

#include <grp.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/format/manifest.h"
#include "libdb/images/copies.h"

struct error *db_group_parse(void *field, const char *value)
{
	const struct group *group = getgrnam(value);
	uint64_t id = group ? group->gr_gid : 0;

	if (!group && failed(parse_integer(value, 0, (gid_t)-2, &id)))
		return error_remedy(error_usage("there is no group '%s'", value),
				    "create it with 'groupadd --system %s'", value);
	*(struct group_choice *)field = (struct group_choice){ true, (gid_t)id };
	return NULL;
}

static mode_t shared_mode(const char *name, const struct stat *st)
{
	bool is_copy = text_after(name, DB_COPY_BINARY) || text_after(name, DB_COPY_DEBUG);

	if (is_copy && S_ISREG(st->st_mode) && !text_ends_with(name, ".samples"))
		return st->st_mode & FILE_MODE; /* the copy of a private file stays private */
	if (S_ISDIR(st->st_mode))
		return S_ISGID | DIRECTORY_MODE; /* so that new files inherit the group */
	return S_ISSOCK(st->st_mode) ? CONTROL_MODE : FILE_MODE;
}

/* A directory is closed to other writers before it is read, so nobody can swap a link in. */
static struct error *share(int dir, const char *name, gid_t group)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int inner = -1;
	struct stat st;

	if (fstatat(dir, name, &st, AT_SYMLINK_NOFOLLOW) != 0 || S_ISLNK(st.st_mode) ||
	    st.st_uid != geteuid() || streq(name, DB_LOCK) || streq(name, "lost+found"))
		return NULL;
	if ((st.st_gid != group || (st.st_mode & ALLPERMS) != shared_mode(name, &st)) &&
	    (fchownat(dir, name, (uid_t)-1, group, AT_SYMLINK_NOFOLLOW) != 0 ||
	     fchmodat(dir, name, shared_mode(name, &st), 0) != 0))
		return errno == ENOENT ? NULL : error_os(errno, "cannot give the database a group");
	if (S_ISDIR(st.st_mode) && !failed(dir_open(dir, name, &inner)))
		error_free(dir_list(inner, &names)); /* it may have just expired */
	vec_each(child, &names)
		TRY(share(inner, *child, group));
	return NULL;
}

static bool is_system_database(const struct stat *db)
{
	struct stat st;

	return stat(DAEMON_DATABASE, &st) == 0 && st.st_dev == db->st_dev &&
	       st.st_ino == db->st_ino;
}

struct error *db_group_apply(int db, struct group_choice choice, bool thorough)
{
	struct stat st;

	if (fstat(db, &st) != 0)
		return error_os(errno, "cannot examine the database");
	if (!choice.made &&
	    (!is_system_database(&st) || failed(db_group_parse(&choice, DEFAULT_GROUP))))
		return NULL;
	if (st.st_uid != geteuid())
		return error_remedy(
			error_failed("the database's directory belongs to another user"),
			"to use --group, give --db a directory of your own");
	umask(022); /* the modes that files are created with keep other users out */
	if (!thorough && st.st_gid == choice.id && (st.st_mode & S_ISGID))
		return NULL;
	struct error *err = share(db, ".", choice.id);

	if (err && err->errnum == EPERM)
		return error_remedy(err, "run as root, or give --group one that you belong to");
	return err;
}
