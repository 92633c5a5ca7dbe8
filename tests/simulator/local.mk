# everprofd on a simulated kernel; see simulator.h.
EXTRA_PROGRAMS += everprofd-simulated
everprofd_simulated_SOURCES = daemon/service/main.c tests/simulator/clock.c tests/simulator/perf.c \
	tests/simulator/procfs.c tests/simulator/script.c tests/simulator/simulator.h
everprofd_simulated_LDFLAGS = $(AM_LDFLAGS) \
	-Wl,--wrap=clock_gettime,--wrap=pthread_create,--wrap=pthread_cond_wait \
	-Wl,--wrap=pthread_cond_timedwait,--wrap=pthread_cond_signal,--wrap=pthread_cond_broadcast \
	-Wl,--wrap=setpriority,--wrap=syscall,--wrap=ioctl,--wrap=read,--wrap=close,--wrap=ring_map \
	-Wl,--wrap=open,--wrap=openat,--wrap=fopen,--wrap=getrusage,--wrap=hotplug_open,--wrap=ppoll \
	-Wl,--wrap=bpf_programs_load,--wrap=tracker_share_unwinding
