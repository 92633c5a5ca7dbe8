libevents_a_SOURCES += \
	events/bodies.h events/counter.c events/counter.h events/doorbell.c events/doorbell.h \
	events/event.c events/event.h events/features.c events/features.h events/hotplug.c \
	events/hotplug.h events/mapping_probe.c events/mapping_probe.h events/open.c events/open.h \
	events/perfdata/aux.c events/perfdata/aux.h events/perfdata/container.c \
	events/perfdata/container.h events/perfdata/decode.c events/perfdata/decode.h \
	events/perfdata/facts.c events/perfdata/facts.h events/perfdata/recording.c \
	events/perfdata/recording.h events/perfdata/spool.c events/perfdata/spool.h events/pmu.c \
	events/pmu.h events/record.c events/record.h events/refusal.c events/refusal.h \
	events/ring.c events/ring.h events/sampler/bpf.c events/sampler/bpf.h \
	events/sampler/gauges.c events/sampler/merge.c events/sampler/merge.h \
	events/sampler/opening.c events/sampler/parts.h events/sampler/rings.c \
	events/sampler/rings.h events/sampler/running.c events/sampler/sampler.h \
	events/sampler/switches.c events/sampler/switches.h events/spe/live.c events/spe/live.h \
	events/spe/packet.c events/spe/packet.h events/spe/sample.c events/spe/sample.h \
	events/spec/available.c events/spec/available.h events/spec/breakpoint.c \
	events/spec/breakpoint.h events/spec/generic.c events/spec/generic.h events/spec/memory.c \
	events/spec/memory.h events/spec/parse.c events/spec/parse.h events/spec/terms.c \
	events/spec/terms.h events/spec/tracepoint.c events/spec/tracepoint.h events/spec/vendor.c \
	events/spec/vendor.h events/trial.c events/trial.h
unit_tests_SOURCES += \
	tests/unit/event_test.c tests/unit/merge_test.c tests/unit/spool_test.c
