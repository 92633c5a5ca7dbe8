#include "libdb/read/path.h"

#include "libbase/os/file.h"
#include "libdb/format/manifest.h"

static struct error *explain_access(int errnum, const char *path)
{
	if (errnum == ENOENT)
		return error_remedy(
			error_failed("there is no database at %s", path),
			"name one with --db, or make one with 'everprof start' or 'everprof record'");
	if (errnum == ENOTDIR)
		return error_remedy(
			error_failed("%s is not an Everprof database", path),
			"give --db a database's directory; an archive can only be read");
	struct error *err = error_os(errnum, "cannot open the database %s", path);

	if (errnum == EACCES)
		return error_remedy(err, "only its owner and its group may use it; try sudo");
	return err;
}

bool db_is_fleet(const char *name)
{
	return strncasecmp(name, DB_FLEET, strlen(DB_FLEET)) == 0 ||
	       strncasecmp(name, DB_FLEET_SECURE, strlen(DB_FLEET_SECURE)) == 0;
}

struct error *db_refuse_fleet(const char *name)
{
	if (!db_is_fleet(name))
		return NULL;
	return error_remedy(
		error_usage("this command needs a database on disk, not a fleet"),
		"a fleet serves report, annotate, diff, changes, view, serve and export; 'everprof push --to' fills it");
}

struct error *db_open_directory(const char *path, int *out)
{
	TRY(db_refuse_fleet(path));
	scoped(fd_close) int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	scoped(buf_release) struct buf magic = { 0 };

	if (dir < 0) {
		int errnum = errno;
		struct error *err = explain_access(errnum, path);

		err->errnum = errnum;
		return err;
	}
	scoped(fd_close) int manifest = file_open_regular(dir, DB_MANIFEST);

	if (manifest < 0 && errno == EACCES)
		return explain_access(errno, path);
	bool is_ours = manifest >= 0 && !failed(fd_read_at(manifest, 0, DB_MAGIC_SIZE, &magic)) &&
		       memcmp(magic.data, DB_MAGIC, DB_MAGIC_SIZE) == 0;

	if (!is_ours && faccessat(dir, DB_LOCK, F_OK, 0) == 0 &&
	    faccessat(dir, "epochs", F_OK, 0) == 0)
		return error_remedy(error_corrupt("%s has lost its " DB_MANIFEST, path),
				    DB_REBUILD);
	if (!is_ours)
		return error_remedy(
			error_corrupt("%s is not an Everprof database: it has no " DB_MANIFEST
				      " of ours",
				      path),
			"check the path given to --db; a new database needs a new or empty directory");
	*out = fd_take(&dir);
	return NULL;
}
