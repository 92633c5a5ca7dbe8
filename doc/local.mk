dist_doc_DATA += \
	doc/architecture.md doc/collecting.md doc/comparing.md doc/contention.md doc/events.md \
	doc/format.md doc/history.md doc/images.md doc/importing.md doc/incidents.md \
	doc/languages.md doc/limits.md doc/names.md doc/opentelemetry.md doc/optimising.md \
	doc/performance.md doc/reports.md doc/stacks.md doc/testing.md doc/timeline.md \
	doc/tutorial.md doc/view.png doc/viewing.md \
	doc/waiting.md
dist_man_MANS += \
	doc/man/everprof-annotate.1 doc/man/everprof-archive.1 doc/man/everprof-c2c.1 \
	doc/man/everprof-changes.1 doc/man/everprof-check.1 doc/man/everprof-diff.1 \
	doc/man/everprof-events.1 doc/man/everprof-export.1 doc/man/everprof-flush.1 \
	doc/man/everprof-history.1 doc/man/everprof-import.1 doc/man/everprof-mark.1 \
	doc/man/everprof-record.1 doc/man/everprof-report.1 doc/man/everprof-reset.1 \
	doc/man/everprof-samples.1 doc/man/everprof-serve.1 doc/man/everprof-start.1 \
	doc/man/everprof-stat.1 doc/man/everprof-status.1 doc/man/everprof-stop.1 \
	doc/man/everprof-top.1 doc/man/everprof-view.1 doc/man/everprof.1 doc/man/everprofd.8
