everprof_SOURCES += \
	utils/oprofile/actions.c utils/oprofile/classic_events.c utils/oprofile/classic_events.h \
	utils/oprofile/daemonrc.c utils/oprofile/daemonrc.h utils/oprofile/ocount.c \
	utils/oprofile/opannotate.c utils/oprofile/oparchive.c utils/oprofile/opcontrol.c \
	utils/oprofile/opcontrol.h utils/oprofile/opening.c utils/oprofile/opening.h \
	utils/oprofile/operf.c utils/oprofile/opgprof.c utils/oprofile/ophelp.c \
	utils/oprofile/opimport.c utils/oprofile/opreport.c utils/oprofile/sessions.c \
	utils/oprofile/sessions.h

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
