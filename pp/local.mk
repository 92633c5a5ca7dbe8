libpp_a_SOURCES += \
	pp/annotate/annotate.c pp/annotate/annotate.h pp/annotate/assembly_view.c \
	pp/annotate/call_sites.c pp/annotate/call_sites.h pp/annotate/json_view.c \
	pp/annotate/labels.c pp/annotate/line_costs.c pp/annotate/line_costs.h \
	pp/annotate/listing.c pp/annotate/listing.h pp/annotate/source_view.c \
	pp/annotate/sources.c pp/annotate/sources.h pp/annotate/tree.c pp/annotate/tree.h \
	pp/annotate/views.h pp/changes/consensus.c pp/changes/consensus.h pp/changes/crowding.c \
	pp/changes/crowding.h pp/changes/happenings.c pp/changes/happenings.h \
	pp/changes/recurrence.c pp/changes/recurrence.h pp/changes/report.c pp/changes/report.h \
	pp/changes/shifts.c pp/changes/shifts.h pp/changes/steps.c pp/changes/steps.h \
	pp/changes/trends.c pp/changes/trends.h pp/compare/difference.c pp/compare/difference.h \
	pp/compare/report.c pp/compare/report.h pp/contention/counts.c pp/contention/counts.h \
	pp/contention/estimate.c pp/contention/estimate.h pp/contention/json.c \
	pp/contention/lines.c pp/contention/lines.h pp/contention/operand.c \
	pp/contention/operand.h pp/contention/report.h pp/contention/text.c \
	pp/contention/variables.c pp/contention/variables.h pp/contention/words.c \
	pp/contention/words.h pp/export/callgrind.c pp/export/export.h pp/export/llvm.c \
	pp/export/pprof.c pp/export/speedscope.c pp/format/advice.c pp/format/advice.h \
	pp/format/header.c pp/format/header.h pp/format/json.c pp/format/json.h \
	pp/format/remarks.c pp/format/remarks.h pp/format/spread.c pp/format/spread.h \
	pp/format/style.c pp/format/style.h pp/format/table.c pp/format/table.h pp/history.c \
	pp/history.h pp/oprofile/annotation.c pp/oprofile/annotation.h pp/oprofile/assembly.c \
	pp/oprofile/classes.c pp/oprofile/classes.h pp/oprofile/gmon.c pp/oprofile/gmon.h \
	pp/oprofile/graph.c pp/oprofile/graph.h pp/oprofile/layouts.h pp/oprofile/machine.c \
	pp/oprofile/rows.c pp/oprofile/session.c pp/oprofile/session.h pp/oprofile/smart.c \
	pp/oprofile/smart.h pp/oprofile/source.c pp/oprofile/spec.c pp/oprofile/spec.h \
	pp/oprofile/summary.c pp/oprofile/symbols.c pp/oprofile/view.c pp/oprofile/view.h \
	pp/oprofile/xml.c pp/query/abreast.c pp/query/abreast.h pp/query/access.c \
	pp/query/access.h pp/query/binary.c pp/query/binary.h pp/query/cgroups.c \
	pp/query/cgroups.h pp/query/content.c pp/query/content.h pp/query/coverage.c \
	pp/query/coverage.h pp/query/group.c pp/query/group.h pp/query/inlining.c \
	pp/query/inlining.h pp/query/kcore.c pp/query/kcore.h pp/query/kernel_files.c \
	pp/query/kernel_files.h pp/query/keys.c pp/query/keys.h pp/query/names.c pp/query/names.h \
	pp/query/profile.c pp/query/profile.h pp/query/range.c pp/query/range.h pp/query/ratio.c \
	pp/query/ratio.h pp/query/remote.c pp/query/remote.h pp/query/scan.c pp/query/scan.h \
	pp/query/scanning.h pp/query/selection.c pp/query/selection.h pp/query/spelling.c \
	pp/query/spelling.h pp/query/supplements.c pp/query/supplements.h pp/query/survey.c \
	pp/query/survey.h pp/query/thinning.c pp/query/thinning.h pp/query/ticks.c \
	pp/query/ticks.h pp/query/timeline.c pp/query/timeline.h pp/query/upstream.h \
	pp/query/used.c pp/query/used.h pp/query/variants.c pp/query/variants.h pp/query/when.c \
	pp/query/when.h pp/query/when_parse.c pp/query/when_parse.h pp/report.c pp/report.h \
	pp/report_data.c pp/report_text.c pp/samples.c pp/samples.h pp/view/code.c pp/view/code.h \
	pp/view/data.c pp/view/data.h pp/view/versions.c pp/view/versions.h pp/view/view.c \
	pp/view/view.h
unit_tests_SOURCES += \
	tests/unit/selection_test.c tests/unit/when_test.c
unit_tests_SOURCES += tests/unit/difference_test.c tests/unit/operand_test.c tests/unit/steps_test.c
