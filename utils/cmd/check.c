/* everprof check: verifies a database, and optionally repairs it. */
#include "libdb/admin/check.h"

#include "daemon/config/options.h"
#include "libbase/text/text.h"
#include "utils/commands.h"
#include "utils/common/query_options.h"

static const struct cli_command command = {
	.name = "everprof check",
	.description =
		"Reads a whole database and verifies every checksum and total. Exits with 1 if\n"
		"anything is damaged. What a crash leaves behind is not damage.",
	.examples = "  sudo everprof check\n  sudo everprof stop && sudo everprof check --repair",
};

struct error *cmd_check(struct query_options *q)
{
	static const struct cli_option options[] = {
		{ "repair", 0, NULL, cli_flag, 0,
		  "rebuild a lost manifest, and move damaged files to damaged/ in the database; the daemon must be stopped" },
		{ 0 },
	};
	scoped(db_findings_release) struct db_findings findings = { 0 };
	const char **database = &q->query.selection.database;
	bool repair = false;
	const struct cli_group groups[] = { { "Options", database_option, database },
					    { "", options, &repair },
					    { 0 } };

	TRY(cli_parse(&command, groups, q->argc, q->argv, NULL));
	TRY(query_options_resolve(q));
	if (repair && q->query.selection.directory != *database)
		return error_remedy(
			error_failed("%s is an archive, and cannot be changed", *database),
			"repair the database that it came from, and write it again");
	struct error *err = repair ? db_repair(*database, &findings) : NULL;

	vec_each(done, &findings.repairs)
		page_line(&q->page, STYLE_PLAIN, "%s", *done);
	TRY(err);
	TRY(db_check(q->query.selection.directory, &findings));
	vec_each(damage, &findings.damage)
		page_line(&q->page, STYLE_HOT, "damaged: %s", *damage);
	page_line(
		&q->page, STYLE_PLAIN,
		"%s: %s samples verified, in %s epoch%s and %s slice%s of the log; names of %s image%s",
		*database, show_count(findings.samples).text, show_count(findings.epochs).text,
		plural(findings.epochs), show_count(findings.records).text,
		plural(findings.records), show_count(findings.images).text,
		plural(findings.images));
	if (findings.damage.len)
		return error_remedy(
			error_failed("%s is damaged", *database),
			"reports leave the damage out; 'everprof check --repair' sets it aside for good");
	return NULL;
}
