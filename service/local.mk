AM_CPPFLAGS += -DSYSCONFDIR='"$(sysconfdir)"'
libevents_a_SOURCES += events/hotplug.c events/hotplug.h
everprof_SOURCES += utils/prometheus.c utils/prometheus.h
EXTRA_DIST += tests/guest
