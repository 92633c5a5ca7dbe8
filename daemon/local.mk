libdaemon_a_SOURCES += \
	daemon/collect/collector.c daemon/collect/collector.h daemon/collect/cpu_stat.c \
	daemon/collect/cpu_stat.h daemon/collect/feed.c daemon/collect/feed.h \
	daemon/collect/idle.c daemon/collect/idle.h daemon/collect/limit_reached.c \
	daemon/collect/limit_reached.h daemon/collect/pace.c daemon/collect/pace.h \
	daemon/collect/pending_slices.c daemon/collect/pending_slices.h daemon/collect/poll.c \
	daemon/collect/poll.h daemon/collect/strip_frames.c daemon/collect/strip_frames.h \
	daemon/collect/throttle.c daemon/collect/throttle.h daemon/config/breakpoints.c \
	daemon/config/breakpoints.h daemon/config/db_group.c daemon/config/db_group.h \
	daemon/config/file.c daemon/config/file.h daemon/config/options.c daemon/config/options.h \
	daemon/config/target.c daemon/config/target.h daemon/count/aggregator.c \
	daemon/count/aggregator.h daemon/count/locks.c daemon/count/locks.h daemon/count/slice.c \
	daemon/count/slice.h daemon/files/find_file.c daemon/files/find_file.h \
	daemon/files/fs_identity.c daemon/files/fs_identity.h daemon/files/id_cache.c \
	daemon/files/id_cache.h daemon/files/image_entry.c daemon/files/image_entry.h \
	daemon/files/image_file.c daemon/files/image_file.h daemon/files/member.c \
	daemon/files/member.h daemon/files/text_file.c daemon/files/text_file.h \
	daemon/images/cache.c daemon/images/cache.h daemon/images/images.c daemon/images/images.h \
	daemon/images/internal.h daemon/images/keep/companions.c daemon/images/keep/companions.h \
	daemon/images/keep/copier.c daemon/images/keep/copier.h daemon/images/keep/module_file.c \
	daemon/images/keep/module_file.h daemon/images/keep/rounds.c daemon/images/keep/rounds.h \
	daemon/images/known.c daemon/images/load.c daemon/images/load.h daemon/images/locate.c \
	daemon/images/lock_waits.c daemon/images/lock_waits.h daemon/images/translate.c \
	daemon/images/translate.h daemon/import/binaries.c daemon/import/binaries.h \
	daemon/import/branches.c daemon/import/branches.h daemon/import/identify.c \
	daemon/import/identify.h daemon/import/import.c daemon/import/import.h daemon/import/jit.c \
	daemon/import/jit.h daemon/import/kernel.c daemon/import/kernel.h daemon/import/origin.c \
	daemon/import/origin.h daemon/names/containers.c daemon/names/containers.h \
	daemon/names/json.c daemon/names/json.h daemon/names/namer.c daemon/names/namer.h \
	daemon/names/programs.c daemon/names/programs.h daemon/names/state_files.c \
	daemon/names/state_files.h daemon/proc/address_space.c daemon/proc/address_space.h \
	daemon/proc/cgroups.c daemon/proc/cgroups.h daemon/proc/context.h daemon/proc/kernel_map.c \
	daemon/proc/kernel_map.h daemon/proc/mapping.c daemon/proc/mapping.h daemon/proc/memory.c \
	daemon/proc/memory.h daemon/proc/processes.c daemon/proc/processes.h daemon/proc/procfs.c \
	daemon/proc/procfs.h daemon/proc/reader.c daemon/proc/reader.h \
	daemon/runtimes/definition.c daemon/runtimes/definition.h daemon/runtimes/functions.c \
	daemon/runtimes/functions.h daemon/runtimes/java_lines.c daemon/runtimes/java_lines.h \
	daemon/runtimes/layouts/hotspot.c daemon/runtimes/layouts/hotspot.h \
	daemon/runtimes/layouts/layouts.c daemon/runtimes/layouts/layouts.h \
	daemon/runtimes/layouts/v8.c daemon/runtimes/layouts/v8.h daemon/runtimes/merge.c \
	daemon/runtimes/merge.h daemon/runtimes/pager.c daemon/runtimes/pager.h \
	daemon/runtimes/python_lines.c daemon/runtimes/python_lines.h daemon/runtimes/registry.c \
	daemon/runtimes/registry.h daemon/runtimes/runtime.c daemon/runtimes/runtime.h \
	daemon/runtimes/source_views.c daemon/runtimes/source_views.h daemon/service/control.c \
	daemon/service/control.h daemon/service/main.c daemon/service/privileges.c \
	daemon/service/privileges.h daemon/service/reload.c daemon/service/reload.h \
	daemon/service/sd_notify.c daemon/service/sd_notify.h daemon/service/status.c \
	daemon/service/status.h daemon/sources/frame_source.h daemon/sources/jit/files.c \
	daemon/sources/jit/files.h daemon/sources/jit/index.c daemon/sources/jit/index.h \
	daemon/sources/jit/jit_image.c daemon/sources/jit/jit_image.h daemon/sources/jit/naming.c \
	daemon/sources/jit/naming.h daemon/sources/jit/recall.c daemon/sources/jit/recall.h \
	daemon/sources/script/line_index.c daemon/sources/script/line_index.h \
	daemon/sources/script/naming.c daemon/sources/script/naming.h \
	daemon/sources/script/source_file.c daemon/sources/script/source_file.h \
	daemon/store/forecast.c daemon/store/forecast.h daemon/store/maintenance.c \
	daemon/store/maintenance.h daemon/store/summariser.c daemon/store/summariser.h \
	daemon/store/writer_thread.c daemon/store/writer_thread.h daemon/threads/budget.c \
	daemon/threads/budget.h daemon/threads/condition.h daemon/threads/housekeeping.c \
	daemon/threads/housekeeping.h daemon/threads/spawner.c daemon/threads/spawner.h \
	daemon/threads/team.c daemon/threads/team.h daemon/threads/work_queue.c \
	daemon/threads/work_queue.h daemon/track/batch.c daemon/track/batch.h \
	daemon/track/callchain.c daemon/track/callchain.h daemon/track/config.h \
	daemon/track/deferred.c daemon/track/deferred.h daemon/track/holds.c daemon/track/holds.h \
	daemon/track/language.c daemon/track/language.h daemon/track/offcpu.c \
	daemon/track/offcpu.h daemon/track/resolve.c daemon/track/resolve.h \
	daemon/track/timeline.c daemon/track/timeline.h daemon/track/trace.h \
	daemon/track/tracker.c daemon/track/tracker.h daemon/track/waits.c daemon/track/waits.h \
	daemon/unwind/expression.c daemon/unwind/expression.h daemon/unwind/frame.h \
	daemon/unwind/rule_cache.c daemon/unwind/rule_cache.h daemon/unwind/sampled.c \
	daemon/unwind/sampled.h daemon/unwind/unwinder.c daemon/unwind/unwinder.h \
	daemon/usage/kills.c daemon/usage/kills.h daemon/usage/meters.c daemon/usage/meters.h \
	daemon/usage/roster.c daemon/usage/roster.h daemon/usage/usage.c daemon/usage/usage.h \
	daemon/waits/active.c daemon/waits/active.h daemon/waits/poller.c daemon/waits/poller.h \
	daemon/waits/schedule.c daemon/waits/schedule.h daemon/waits/waiting.c \
	daemon/waits/waiting.h
unit_tests_SOURCES += \
	tests/unit/daemon/address_space_test.c tests/unit/daemon/budget_test.c \
	tests/unit/daemon/forecast_test.c tests/unit/daemon/jit_test.c \
	tests/unit/daemon/kills_test.c tests/unit/daemon/runtimes_test.c \
	tests/unit/daemon/throttle_test.c tests/unit/daemon/tracker_test.c \
	tests/unit/daemon/unwind_test.c tests/unit/daemon/waits_test.c \
	tests/unit/daemon/work_queue_test.c

noinst_PROGRAMS += strip-chain
strip_chain_SOURCES = tests/tools/chain.c

EXTRA_DIST += daemon/runtimes/layouts
