everprof_SOURCES += \
	utils/cmd/annotate.c utils/cmd/archive.c utils/cmd/c2c.c utils/cmd/changes.c \
	utils/cmd/check.c utils/cmd/control.c utils/cmd/diff.c utils/cmd/events.c \
	utils/cmd/export.c utils/cmd/history.c utils/cmd/prometheus.c utils/cmd/prometheus.h \
	utils/cmd/push.c utils/cmd/record.c utils/cmd/report.c utils/cmd/samples.c \
	utils/cmd/serve.c utils/cmd/start.c utils/cmd/stat.c utils/cmd/status.c utils/cmd/view.c \
	utils/commands.h utils/common/child.c utils/common/child.h utils/common/counting.c \
	utils/common/counting.h utils/common/daemon_client.c utils/common/daemon_client.h \
	utils/common/http.c utils/common/http.h utils/common/option_parsers.c \
	utils/common/option_parsers.h utils/common/output_file.c utils/common/output_file.h \
	utils/common/query_options.c utils/common/query_options.h utils/common/recording.c \
	utils/common/recording.h utils/common/workload.c utils/common/workload.h \
	utils/everprof.c utils/import/binaries.c utils/import/binaries.h utils/import/command.c \
	utils/import/convert.c utils/import/convert.h utils/import/earlier.c \
	utils/import/earlier.h utils/import/foreign.c utils/import/foreign.h \
	utils/import/oprofile.c utils/import/oprofile.h utils/import/perf.c utils/import/perf.h \
	utils/import/sample_file.c utils/import/sample_file.h utils/oprofile/actions.c \
	utils/oprofile/classic_events.c utils/oprofile/classic_events.h utils/oprofile/daemonrc.c \
	utils/oprofile/daemonrc.h utils/oprofile/ocount.c utils/oprofile/opannotate.c \
	utils/oprofile/oparchive.c utils/oprofile/opcontrol.c utils/oprofile/opcontrol.h \
	utils/oprofile/opening.c utils/oprofile/opening.h utils/oprofile/operf.c \
	utils/oprofile/opgprof.c utils/oprofile/ophelp.c utils/oprofile/opimport.c \
	utils/oprofile/opreport.c utils/oprofile/sessions.c utils/oprofile/sessions.h \
	utils/relay/command.c utils/relay/http_server.c utils/relay/http_server.h \
	utils/serve/account.c utils/serve/account.h utils/serve/jobs.c utils/serve/jobs.h \
	utils/serve/routes.c utils/serve/routes.h utils/serve/server.c utils/serve/server.h \
	utils/top/browser.c utils/top/browser.h utils/top/command.c utils/top/incidents.c \
	utils/top/incidents.h utils/top/screen.c utils/top/screen.h

# Each is a link to everprof, which goes by the name that it was run under.
oprofile_commands = opcontrol operf ocount ophelp opreport opannotate opgprof oparchive opimport
dist_man_MANS += doc/man/everprof-oprofile.7
dist_doc_DATA += doc/oprofile.md

if OPROFILE_COMMANDS
install-exec-hook:
	for name in $(oprofile_commands); do ln -sf everprof '$(DESTDIR)$(bindir)'/$$name || exit; done

install-data-hook:
	for name in $(oprofile_commands); do \
		ln -sf ../man7/everprof-oprofile.7 '$(DESTDIR)$(man1dir)'/$$name.1 || exit; done

uninstall-hook:
	for name in $(oprofile_commands); do \
		rm -f '$(DESTDIR)$(bindir)'/$$name '$(DESTDIR)$(man1dir)'/$$name.1; done
endif
