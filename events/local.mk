libevents_a_SOURCES += \
	events/bpf/programs.c events/bpf/programs.h events/bpf/timer.h events/bpf/walker/layouts.h \
	events/bpf/walker/shared.h events/counter.c events/counter.h events/event.c events/event.h \
	events/features.c events/features.h events/open.c events/open.h events/open_errors.c \
	events/open_errors.h events/perfdata/aux.c events/perfdata/aux.h \
	events/perfdata/container.c events/perfdata/container.h events/perfdata/decode.c \
	events/perfdata/decode.h events/perfdata/facts.c events/perfdata/facts.h \
	events/perfdata/recording.c events/perfdata/recording.h events/perfdata/spool.c \
	events/perfdata/spool.h events/pmu.c events/pmu.h events/probe.c events/probe.h \
	events/record/bytes.h events/record/decode.c events/record/decode.h \
	events/record/language_stack.h events/record/payload.h events/record/record.h \
	events/record/ring.c events/record/ring.h events/sampler/internal.h \
	events/sampler/losses.c events/sampler/merge.c events/sampler/merge.h \
	events/sampler/offcpu.c events/sampler/offcpu.h events/sampler/open.c \
	events/sampler/rings.c events/sampler/rings.h events/sampler/run.c \
	events/sampler/sampler.h events/sampler/timer.c events/sampler/timer.h \
	events/sampler/walker.c events/sampler/walker.h events/spe/live.c events/spe/live.h \
	events/spe/packet.c events/spe/packet.h events/spe/sample.c events/spe/sample.h \
	events/spec/available.c events/spec/available.h events/spec/breakpoint.c \
	events/spec/breakpoint.h events/spec/generic.c events/spec/generic.h events/spec/memory.c \
	events/spec/memory.h events/spec/parse.c events/spec/parse.h events/spec/terms.c \
	events/spec/terms.h events/spec/tracepoint.c events/spec/tracepoint.h events/spec/vendor.c \
	events/spec/vendor.h events/watch/cgroup_watch.c events/watch/cgroup_watch.h \
	events/watch/exec_watch.c events/watch/exec_watch.h \
	events/watch/hotplug.c events/watch/hotplug.h events/watch/mapping_probe.c \
	events/watch/mapping_probe.h events/bpf/waits.h events/record/sighting.h \
	events/waits/decode.c events/waits/decode.h events/waits/poll.c events/waits/poll.h
unit_tests_SOURCES += \
	tests/unit/event_test.c tests/unit/merge_test.c tests/unit/spool_test.c

# A BPF program is compiled with clang, and built into the library as an array of bytes.
bpf_sources = events/bpf/offcpu.bpf.c events/bpf/timer.bpf.c events/bpf/waits.bpf.c \
	events/bpf/walker.bpf.c
bpf_headers = \
	events/bpf/kernel/mapped.h events/bpf/kernel/structs.h events/bpf/kernel/user.h \
	events/bpf/kernel/waiting.h events/bpf/stack/extent.h events/bpf/stack/goroutine.h \
	events/bpf/stack/pieces.h events/bpf/timer.h events/bpf/waits.h \
	events/bpf/walker/compiled.h events/bpf/walker/family.h events/bpf/walker/hotspot.h \
	events/bpf/walker/hotspot_code.h events/bpf/walker/hotspot_frame.h \
	events/bpf/walker/layouts.h events/bpf/walker/maps.h events/bpf/walker/perl.h \
	events/bpf/walker/php.h events/bpf/walker/python.h events/bpf/walker/ruby.h \
	events/bpf/walker/shared.h events/bpf/walker/site.h events/bpf/walker/v8.h \
	events/bpf/walker/v8_code.h events/bpf/walker/v8_function.h events/bpf/walker/walk.h \
	events/bpf/walker/walker.h events/record/language_stack.h events/record/payload.h \
	events/record/sighting.h libbase/language.h libbase/wait_kind.h
bpf_flags = $(BPF_CFLAGS) -I$(srcdir) -Wall -Wextra -Wconversion -Wno-missing-field-initializers
EXTRA_DIST += $(bpf_sources) $(bpf_headers)
if HAVE_BPF
BUILT_SOURCES += offcpu-bpf.inc offcpu-plain-bpf.inc timer-bpf.inc waits-bpf.inc
endif
if HAVE_WALKER
BUILT_SOURCES += offcpu-walker-bpf.inc timer-walker-bpf.inc waits-walker-bpf.inc walker-bpf.inc
endif

compile_bpf = $(CLANG) $(bpf_flags) -o $(@:.inc=.o) -c
embed_bpf = <$(@:.inc=.o) $(as_c_bytes) >$@ && rm $(@:.inc=.o)

offcpu-bpf.inc: events/bpf/offcpu.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) $(srcdir)/events/bpf/offcpu.bpf.c && $(embed_bpf)
offcpu-plain-bpf.inc: events/bpf/offcpu.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) -DWITHOUT_BTF $(srcdir)/events/bpf/offcpu.bpf.c && $(embed_bpf)
offcpu-walker-bpf.inc: events/bpf/offcpu.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) -DWITH_WALKER $(srcdir)/events/bpf/offcpu.bpf.c && $(embed_bpf)
timer-bpf.inc: events/bpf/timer.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) $(srcdir)/events/bpf/timer.bpf.c && $(embed_bpf)
timer-walker-bpf.inc: events/bpf/timer.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) -DWITH_WALKER $(srcdir)/events/bpf/timer.bpf.c && $(embed_bpf)
waits-bpf.inc: events/bpf/waits.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) $(srcdir)/events/bpf/waits.bpf.c && $(embed_bpf)
waits-walker-bpf.inc: events/bpf/waits.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) -DWITH_WALKER $(srcdir)/events/bpf/waits.bpf.c && $(embed_bpf)
walker-bpf.inc: events/bpf/walker.bpf.c $(bpf_headers)
	$(AM_V_GEN)$(compile_bpf) $(srcdir)/events/bpf/walker.bpf.c && $(embed_bpf)
