#include "utils/import/oprofile.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "utils/import/convert.h"
#include "utils/import/earlier.h"

struct importer {
	const char *database;
	struct texts *sessions;
	struct binary_search search;
	struct texts *notes;
	size_t done;
};

static void identify(const struct foreign_session *session, char id[IMAGE_ID_TEXT])
{
	scoped(buf_release) struct buf bytes = { 0 };

	vec_each(file, &session->files) {
		buf_printf(&bytes, "%s %s %s %s\n", file->key.program, file->key.image,
			   file->callee.text ? file->callee.text : "", path_base(file->path));
		sample_file_encode(&file->samples, &bytes);
	}
	image_id_of_bytes(bytes.data, bytes.len, id);
}

static struct error *import_session(struct importer *importer, const char *directory)
{
	scoped(foreign_release) struct foreign_session session = { 0 };
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	scoped(free_pointer) char *label = eformat("OProfile's session %s", path_base(directory));
	scoped(vec_free) struct numbers earlier = { 0 };
	char id[IMAGE_ID_TEXT];
	struct conversion job = {
		&session, &importer->search, NULL, label, id, importer->notes, 0
	};

	foreign_read(directory, &(struct op_spec){ 0 }, true, &session, importer->notes);
	if (!session.files.len)
		return NULL;
	importer->done++;
	identify(&session, id);
	imports_find(importer->database, id, &earlier);
	if (earlier.len && !importer->search.root && !importer->search.trees.len) {
		say("%s is run %u of %s already; with --root or --image-path it is imported anew",
		    label, *earlier.at, importer->database);
		return NULL;
	}
	TRY(db_writer_open(importer->database, true, &writer));
	db_writer_limit(&writer, (struct db_limits){ 0 }, (struct db_limits){ 0 });
	struct error *err = convert_session(&job, &writer);

	TRY(error_wrap(err ? err : db_seal(&writer, false), "cannot write to %s",
		       importer->database));
	vec_each(run, &earlier)
		TRY(db_writer_drop_run(&writer, *run));
	say("%s: %s sample%s, stored as run %u of %s%s", label, show_count(job.samples).text,
	    plural(job.samples), writer.run, importer->database,
	    earlier.len ? ", in place of its earlier import" : "");
	return NULL;
}

/* Returns the directory that holds the sessions. If that is inside an archive, sets `archive` to
 * the archive's root. The caller frees both. */
static char *find_samples(const char *path, char **archive)
{
	static const char *const locations[] = { OP_SESSION_DIR "/samples", "/samples",
						 "/oprofile_data/samples", "" };
	char *samples = NULL;

	for (size_t i = 0; i < ARRAY_LEN(locations) && (!samples || access(samples, F_OK) != 0);
	     i++) {
		free(samples);
		samples = eformat("%s%s", path, locations[i]);
	}
	const char *within = strstr(samples, OP_SESSION_DIR "/samples");

	*archive =
		within && within > samples ? estrndup(samples, (size_t)(within - samples)) : NULL;
	return samples;
}

static struct error *import_sessions(struct importer *importer, const char *samples)
{
	struct texts *names = importer->sessions;
	bool were_named = names->len > 0;

	if (foreign_is_session(samples))
		return import_session(importer, samples);
	if (!were_named)
		dir_list_sorted(AT_FDCWD, samples, names);
	for (int last = 0; last < 2; last++) {
		vec_each(name, names) {
			scoped(free_pointer) char *directory = eformat("%s/%s", samples, *name);

			if (were_named && !foreign_is_session(directory))
				return error_remedy(error_failed("there is no session %s", *name),
						    "see %s", samples);
			if (streq(*name, "current") == last && foreign_is_session(directory))
				TRY(import_session(importer, directory));
		}
	}
	return NULL;
}

struct error *import_oprofile(const char *directory, const char *database, struct texts *sessions,
			      struct binary_search search, struct texts *notes)
{
	struct importer importer = { database, sessions, search, notes, 0 };
	scoped(free_pointer) char *path = realpath(directory, NULL);
	scoped(free_pointer) char *archive = NULL;

	if (!path)
		return error_remedy(error_os(errno, "cannot read %s", directory), "check its name");
	scoped(free_pointer) char *samples = find_samples(path, &archive);

	importer.search.archive = archive;
	TRY(import_sessions(&importer, samples));
	return importer.done
		       ? NULL
		       : error_remedy(error_failed("%s holds no samples of OProfile's", directory),
				      "name an archive, or a directory that has samples/current");
}
