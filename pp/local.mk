libpp_a_SOURCES += \
	pp/annotate/annotate.c pp/annotate/annotate.h pp/annotate/assembly_view.c \
	pp/annotate/call_sites.c pp/annotate/call_sites.h pp/annotate/functions.h \
	pp/annotate/json_view.c pp/annotate/labels.c pp/annotate/line_costs.c \
	pp/annotate/line_costs.h pp/annotate/listing.c pp/annotate/listing.h \
	pp/annotate/source_view.c pp/annotate/sources.c pp/annotate/sources.h pp/annotate/tree.c \
	pp/annotate/tree.h pp/annotate/views.h pp/archive/archive.c pp/archive/archive.h \
	pp/archive/files.c pp/archive/files.h pp/calls/flame.c pp/calls/flame.h pp/calls/folded.c \
	pp/calls/folded.h pp/calls/stacks.c pp/calls/stacks.h pp/calls/tree.c pp/calls/tree.h \
	pp/causes/commands.c pp/causes/commands.h pp/causes/culprit.c pp/causes/culprit.h \
	pp/causes/happenings.c pp/causes/happenings.h pp/causes/ownership.c pp/causes/ownership.h \
	pp/causes/services.c pp/causes/services.h pp/changes/consensus.c pp/changes/consensus.h \
	pp/changes/crowding.c pp/changes/crowding.h pp/changes/recurrence.c \
	pp/changes/recurrence.h pp/changes/report.c pp/changes/report.h pp/changes/series.h \
	pp/changes/shifts.c pp/changes/shifts.h pp/changes/steps.c pp/changes/steps.h \
	pp/changes/subject.c pp/changes/subject.h pp/changes/trends.c pp/changes/trends.h \
	pp/compare/comparer.c pp/compare/comparer.h pp/compare/difference.c \
	pp/compare/difference.h pp/compare/report.c pp/compare/report.h pp/compare/stack_rows.c \
	pp/compare/stack_rows.h pp/contention/counts.c pp/contention/counts.h \
	pp/contention/estimate.c pp/contention/estimate.h pp/contention/json.c \
	pp/contention/lines.c pp/contention/lines.h pp/contention/operand.c \
	pp/contention/operand.h pp/contention/report.h pp/contention/text.c \
	pp/contention/variables.c pp/contention/variables.h pp/contention/words.c \
	pp/contention/words.h pp/curves/curve.c pp/curves/curve.h pp/curves/growth.c \
	pp/curves/growth.h pp/curves/rises.c pp/curves/rises.h pp/curves/schedule.c \
	pp/curves/schedule.h pp/export/bolt.c pp/export/callgrind.c pp/export/counts.h \
	pp/export/export.h pp/export/flow.c pp/export/flow.h pp/export/heat.c pp/export/heat.h \
	pp/export/llvm.c pp/export/pprof.c pp/export/protobuf.h pp/export/speedscope.c \
	pp/fleet/canceller.c pp/fleet/canceller.h pp/fleet/cells.c pp/fleet/cells.h \
	pp/fleet/cover.c pp/fleet/entries.c pp/fleet/entries.h pp/fleet/filter.c pp/fleet/fleet.c \
	pp/fleet/fleet.h pp/fleet/inquiry.h pp/fleet/marks.c pp/fleet/parts.c pp/fleet/parts.h \
	pp/fleet/push/accounts.c pp/fleet/push/accounts.h pp/fleet/push/batch.c \
	pp/fleet/push/batch.h pp/fleet/push/position.c pp/fleet/push/position.h \
	pp/fleet/push/queue.c pp/fleet/push/queue.h pp/fleet/push/relay.c pp/fleet/push/relay.h \
	pp/fleet/push/summarize.c pp/fleet/push/summarize.h pp/fleet/push/wire.c \
	pp/fleet/push/wire.h pp/fleet/server/address.c pp/fleet/server/address.h \
	pp/fleet/server/client.c pp/fleet/server/client.h pp/fleet/server/cluster.c \
	pp/fleet/server/cluster.h pp/fleet/server/http.c pp/fleet/server/http.h \
	pp/fleet/server/labels.c pp/fleet/server/labels.h pp/fleet/server/rowbinary.h \
	pp/fleet/server/schema.c pp/fleet/server/schema.h pp/fleet/slices.c pp/fleet/slices.h \
	pp/fleet/sum.c pp/fleet/summaries.c pp/fleet/summaries.h pp/fleet/totals.c \
	pp/format/header.c pp/format/header.h pp/format/json.c pp/format/json.h \
	pp/format/reasons.c pp/format/reasons.h pp/format/remarks.c pp/format/remarks.h \
	pp/format/spread.c pp/format/spread.h pp/format/style.c pp/format/style.h \
	pp/format/table.c pp/format/table.h pp/group/group.c pp/group/group.h pp/group/keys.c \
	pp/group/keys.h pp/group/ratio.c pp/group/ratio.h pp/group/side_by_side.c \
	pp/group/side_by_side.h pp/group/spread.c pp/group/spread.h pp/history/history.c \
	pp/history/history.h pp/incidents/activity.c pp/incidents/activity.h pp/incidents/detect.c \
	pp/incidents/detect.h pp/incidents/explain.c pp/incidents/explain.h pp/incidents/find.c \
	pp/incidents/find.h pp/incidents/gather.c pp/incidents/gather.h pp/incidents/incident.c \
	pp/incidents/incident.h pp/incidents/output.c pp/incidents/output.h pp/incidents/wording.c \
	pp/incidents/wording.h pp/oprofile/arrangement.c pp/oprofile/arrangement.h \
	pp/oprofile/classes.c pp/oprofile/classes.h pp/oprofile/counts.h \
	pp/oprofile/listing/annotation.c pp/oprofile/listing/annotation.h \
	pp/oprofile/listing/assembly.c pp/oprofile/listing/gmon.c pp/oprofile/listing/gmon.h \
	pp/oprofile/listing/graph.c pp/oprofile/listing/graph.h pp/oprofile/listing/layouts.h \
	pp/oprofile/listing/rows.c pp/oprofile/listing/source.c pp/oprofile/listing/summary.c \
	pp/oprofile/listing/symbols.c pp/oprofile/listing/xml.c pp/oprofile/machine.c \
	pp/oprofile/session.c pp/oprofile/session.h pp/oprofile/short_names.c \
	pp/oprofile/short_names.h pp/oprofile/spec.c pp/oprofile/spec.h pp/otlp/dictionary.c \
	pp/otlp/dictionary.h pp/otlp/message.c pp/otlp/message.h pp/otlp/position.c \
	pp/otlp/position.h pp/otlp/reply.c pp/otlp/reply.h pp/otlp/resource.c pp/otlp/resource.h \
	pp/otlp/rows.c pp/otlp/sender.c pp/otlp/sender.h pp/otlp/settings.c pp/otlp/settings.h \
	pp/profile/cgroups.c pp/profile/cgroups.h pp/profile/clones.c pp/profile/clones.h \
	pp/profile/frames.c pp/profile/frames.h pp/profile/inlining.c pp/profile/inlining.h \
	pp/profile/language.c pp/profile/language.h pp/profile/profile.c pp/profile/profile.h \
	pp/profile/query.h pp/profile/selection.c pp/profile/selection.h pp/profile/source.h \
	pp/profile/wanted.c pp/profile/wanted.h pp/query/advice.c pp/query/advice.h \
	pp/query/focus.c pp/query/focus.h pp/query/run.c pp/query/run.h pp/query/scan_timeline.c \
	pp/query/scan_timeline.h pp/query/step.c pp/query/step.h pp/report/data.c \
	pp/report/report.c pp/report/report.h pp/report/samples.c pp/report/samples.h \
	pp/report/text.c pp/scan/coverage.c pp/scan/coverage.h pp/scan/framing.c pp/scan/framing.h \
	pp/scan/prune.c pp/scan/prune.h pp/scan/scan.c pp/scan/scan.h pp/scan/scan_parts.c \
	pp/scan/scan_parts.h pp/scan/scan_rows.c pp/scan/scan_rows.h pp/scan/scan_segment.c \
	pp/scan/scan_segment.h pp/scan/scan_summary.c pp/scan/scan_summary.h pp/scan/slices.c \
	pp/scan/slices.h pp/serve/panes.c pp/serve/panes.h pp/serve/request.c pp/serve/request.h \
	pp/serve/zoom.c pp/serve/zoom.h pp/symbolize/access.c pp/symbolize/access.h \
	pp/symbolize/debuginfod.c pp/symbolize/debuginfod.h pp/symbolize/demangle.c \
	pp/symbolize/demangle.h pp/symbolize/find_binary.c pp/symbolize/find_binary.h \
	pp/symbolize/kcore.c pp/symbolize/kcore.h pp/symbolize/names.c pp/symbolize/names.h \
	pp/symbolize/open_image.c pp/symbolize/open_image.h pp/symbolize/split_dwarf.c \
	pp/symbolize/split_dwarf.h pp/symbolize/symbolizer.c pp/symbolize/symbolizer.h \
	pp/symbolize/used_files.c pp/symbolize/used_files.h pp/symbolize/vmlinux.c \
	pp/symbolize/vmlinux.h pp/time/format.c pp/time/format.h pp/time/parse.c pp/time/parse.h \
	pp/time/range.c pp/time/range.h pp/time/stretches.c pp/time/stretches.h pp/view/coarse.c \
	pp/view/coarse.h pp/view/code.c pp/view/code.h pp/view/crowds.c pp/view/crowds.h \
	pp/view/data.c pp/view/data.h pp/view/facts.c pp/view/facts.h pp/view/heat.c \
	pp/view/heat.h pp/view/page.c pp/view/page.h pp/view/versions.c pp/view/versions.h \
	pp/view/view.c pp/view/view.h
unit_tests_SOURCES += \
	tests/unit/pp/curves_test.c tests/unit/pp/difference_test.c tests/unit/pp/operand_test.c \
	tests/unit/pp/selection_test.c tests/unit/pp/steps_test.c tests/unit/pp/time_test.c

page = $(srcdir)/pp/view/page
page_scripts = $(page)/parts.js $(page)/times.js $(page)/data.js $(page)/state.js \
	$(page)/sums.js $(page)/file.js $(page)/served.js $(page)/chart.js \
	$(page)/axes.js $(page)/incidents.js $(page)/heat.js $(page)/flame.js \
	$(page)/tables.js $(page)/calls.js $(page)/code.js $(page)/commands.js \
	$(page)/controls.js $(page)/main.js

BUILT_SOURCES += page-opening.inc page-closing.inc
EXTRA_DIST += pp/view/page

page-opening.inc: $(srcdir)/pp/view/page/page.html $(srcdir)/pp/view/page/page.css
	$(AM_V_GEN){ cat $(srcdir)/pp/view/page/page.html && echo '<style>' && \
		cat $(srcdir)/pp/view/page/page.css && \
		echo '</style><script id="profile" type="application/octet-stream">'; } | $(as_c_bytes) >$@

page-closing.inc: $(page_scripts)
	$(AM_V_GEN){ echo && echo '</script><script>' && cat $(page_scripts) && echo '</script>'; } | \
		$(as_c_bytes) >$@
