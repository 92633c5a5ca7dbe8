#include "utils/common/option_parsers.h"

#include "libbase/clock.h"
#include "libbase/os/cpus.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/format/style.h"
#include "pp/oprofile/spec.h"

struct error *append_cpus(void *field, const char *value)
{
	return cpus_parse(value, field);
}

struct error *append_list(void *field, const char *value)
{
	op_split(value, field);
	return NULL;
}

struct error *append_directory(void *field, const char *value)
{
	scoped(fd_close) int dir = open(value, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0)
		return error_remedy(error_os(errno, "cannot use %s", value),
				    "name a directory that exists");
	return cli_append(field, value);
}

struct error *set_directory(void *field, const char *value)
{
	scoped(texts_release) struct texts checked = { 0 };

	return append_directory(&checked, value) ?: cli_text(field, value);
}

struct error *set_file(void *field, const char *value)
{
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, value);

	return fd < 0 ? error_remedy(error_os(errno, "cannot read %s", value),
				     "name a file that exists")
		      : cli_text(field, value);
}

struct error *append_source_map(void *field, const char *value)
{
	const char *equals = strchr(value, '=');

	if (!equals || equals == value || !equals[1])
		return error_remedy(
			error_usage("'%s' is not OLD=NEW", value),
			"write, for example, --source-map /build/project=/home/me/project");
	return cli_append(field, value);
}

struct error *set_table_format(void *field, const char *value)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text", [FORMAT_CSV] = "csv", [FORMAT_JSON] = "json"
	};
	size_t found;

	TRY(text_choose("format", value, names, ARRAY_LEN(names), &found));
	*(enum format *)field = (enum format)found;
	return NULL;
}

struct error *set_json_or_text(void *field, const char *value)
{
	static const char *const names[] = { "text", "json" };
	size_t found;

	TRY(text_choose("format", value, names, ARRAY_LEN(names), &found));
	*(bool *)field = found;
	return NULL;
}

struct error *set_span(void *field, const char *value)
{
	TRY(parse_duration(value, field));
	return *(int64_t *)field < MILLISECOND ? error_usage("the least is 1ms, not %s", value)
					       : NULL;
}

struct error *set_cluster(void *field, const char *value)
{
	if (strpbrk(value, "'\\"))
		return error_usage("'%s' is not the name of a cluster", value);
	return cli_text(field, value);
}
