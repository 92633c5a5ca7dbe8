/* everprof check: verifies a database, and optionally repairs or upgrades it. */
#include "libdb/admin/check.h"

#include "daemon/config/options.h"
#include "libbase/text/text.h"
#include "libcli/progress.h"
#include "libdb/admin/upgrade.h"
#include "libdb/write/writer.h"
#include "utils/commands.h"
#include "utils/common/query_options.h"

static const struct cli_command command = {
	.name = "everprof check",
	.description =
		"Reads a whole database and verifies every checksum and total. Exits with 1 if\n"
		"anything is damaged. What a crash leaves behind is not damage.",
	.examples = "  sudo everprof check\n  sudo everprof stop && sudo everprof check --repair",
};

struct arguments {
	bool repair, upgrade;
};

static const struct cli_option options[] = {
	{ "repair", 0, NULL, cli_flag, offsetof(struct arguments, repair),
	  "rebuild a lost manifest, and move damaged files to damaged/ in the database; the daemon must be stopped" },
	{ "upgrade", 0, NULL, cli_flag, offsetof(struct arguments, upgrade),
	  "join small epochs and write all summaries now, as a running daemon does in the background" },
	{ 0 },
};

static void show_upgrading(uint64_t done, uint64_t total)
{
	progress_show("Upgrading", done, total);
}

static struct error *upgrade(const char *database, struct page *page)
{
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	struct db_upgrade done = { .progress = show_upgrading };
	struct error *err = db_store_open(database, false, &writer.store);

	if (err && err->kind == ERROR_BUSY)
		return error_remedy(
			err, "a daemon upgrades its database by itself; or else end it first");
	TRY(err);
	db_writer_limit(&writer, (struct db_limits){ 0 }, (struct db_limits){ 0 });
	err = db_upgrade(&writer.store, &done);
	progress_end();
	page_line(page, STYLE_PLAIN, "joined %s epochs, and wrote the summaries of %s period%s",
		  show_count(done.joined).text, show_count(done.summarised).text,
		  plural(done.summarised));
	if (err && err->kind == ERROR_CORRUPT)
		return error_remedy(err, "run 'everprof check --repair --upgrade'");
	if (err && !err->remedy)
		return error_remedy(err,
				    "no sample was lost; make room, and run it again to go on");
	return err;
}

struct error *cmd_check(struct query_options *q)
{
	scoped(db_findings_release) struct db_findings findings = { 0 };
	const char **database = &q->query.selection.database;
	struct arguments asked = { 0 };
	const struct cli_group groups[] = { { "Options", database_option, database },
					    { "", options, &asked },
					    { 0 } };

	TRY(cli_parse(&command, groups, q->argc, q->argv, NULL));
	TRY(query_options_resolve(q));
	if ((asked.repair || asked.upgrade) && q->query.selection.directory != *database)
		return error_remedy(
			error_failed("%s is an archive, and cannot be changed", *database),
			asked.repair ? "repair the database that it came from, and write it again"
				     : "it opens as it is; leave --upgrade out");
	struct error *err = asked.repair ? db_repair(*database, &findings) : NULL;

	vec_each(done, &findings.repairs)
		page_line(&q->page, STYLE_PLAIN, "%s", *done);
	TRY(err);
	if (asked.upgrade)
		TRY(upgrade(*database, &q->page));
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
