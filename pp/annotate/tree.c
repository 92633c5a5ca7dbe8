#include "pp/annotate/tree.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/annotate/views.h"
#include "pp/format/header.h"

/* Starts each file, and marks it as one that may be overwritten. */
#define SIGNATURE "Annotated by Everprof\n"

/* The path comes from the binary, so it must not lead out of the tree. */
static char *relative_name(const char *file)
{
	char *name = eformat("/%s", file);

	path_tidy(name);
	return memmove(name, name + 1, strlen(name));
}

static struct error *make_way(int dir, const char *name, const char *signature)
{
	scoped(fd_close) int old =
		openat(dir, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	scoped(buf_release) struct buf text = { 0 };

	if (old < 0 && errno == ENOENT)
		return NULL;
	if (old < 0 || failed(fd_read_all(old, (size_t)1 << 30, &text)) ||
	    !memmem(buf_text(&text), text.len, signature, strlen(signature)))
		return error_remedy(error_failed("a file is there that Everprof did not write"),
				    "give --output-dir a new or empty directory");
	return unlinkat(dir, name, 0) == 0 ? NULL : error_os(errno, "cannot replace it");
}

static struct error *write_below(int dir, const char *name, const char *signature,
				 const struct buf *text)
{
	const char *slash = strchr(name, '/');

	if (slash) {
		scoped(free_pointer) char *first = estrndup(name, (size_t)(slash - name));
		scoped(fd_close) int inner = -1;

		TRY(dir_ensure(dir, first, &inner));
		return write_below(inner, slash + 1, signature, text);
	}
	TRY(make_way(dir, name, signature));
	return file_create(dir, name, text);
}

struct error *tree_write(const char *root, const char *source, const char *signature,
			 const struct buf *text)
{
	scoped(free_pointer) char *name = relative_name(source);
	scoped(fd_close) int dir = -1;

	if ((errno = dir_make_path(root)) ||
	    (dir = open(root, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return error_remedy(error_os(errno, "cannot use %s", root),
				    "give --output-dir a directory that you may write to");
	return error_wrap(write_below(dir, name, signature, text), "cannot write %s/%s", root,
			  name);
}

static struct error *write_one(const struct listing *listing, const struct annotated_file *file,
			       struct strpool *taken, struct page *report)
{
	const struct profile *profile = listing->profile;
	const struct db_image *image = &profile->tables.images.at[file->function->image];
	scoped(free_pointer) char *plain = relative_name(profile_text(profile, file->source->file));
	scoped(buf_release) struct buf name = { 0 };
	scoped(page_release) struct page copy = { 0 };
	size_t count = strpool_size(taken);

	/* If a source occurs in several images, builds or events, the hottest gets the plain
	 * name. */
	buf_puts(&name, plain);
	for (unsigned n = 1; strpool_add(taken, buf_text(&name)) < count; n++) {
		name.len = 0;
		buf_printf(&name, "%s.%s-%.12s", plain,
			   path_base(profile_text(profile, image->path)),
			   profile_text(profile, image->id));
		if (n > 1)
			buf_printf(&name, ".%u", n);
	}
	buf_puts(&copy.text, SIGNATURE);
	header_text(profile, &copy);
	buf_byte(&copy.text, '\n');
	buf_put(&copy.text, file->page.text.data, file->page.text.len);
	TRY(tree_write(listing->settings->output_dir, buf_text(&name), SIGNATURE, &copy.text));
	page_line(report, STYLE_PLAIN, "%s/%s", listing->settings->output_dir, buf_text(&name));
	return NULL;
}

struct error *write_source_tree(const struct listing *listing, const struct annotated_files *files,
				struct page *page)
{
	scoped(strpool_release) struct strpool taken = { 0 };

	vec_each(file, files) {
		if (file->source && file->source->path)
			TRY(write_one(listing, file, &taken, page));
	}
	if (!taken.texts.len && files->len)
		return error_remedy(
			error_failed("no source file was found, so nothing was written"),
			"build with -g, and say where the sources are with --source-dir or --source-map");
	return NULL;
}
