AM_CPPFLAGS += -DSYSCONFDIR='"$(sysconfdir)"'
dist_doc_DATA += doc/fleet.md doc/installing.md doc/service.md
dist_man_MANS += doc/man/everprof.conf.5 doc/man/everprof-push.1 doc/man/everprof-relay.1
EXTRA_DIST += debian service/build-deb service/completion.bash service/everprof.conf \
	service/everprof.service.in service/everprof-push.service.in service/sysusers.conf tests/guest

# systemd and bash look below /usr/local as well as /usr.
unitdir = $(prefix)/lib/systemd/system
sysusersdir = $(prefix)/lib/sysusers.d
completiondir = $(datadir)/bash-completion/completions

# The units are made here, because the prefix may be changed after the build.
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(unitdir)' '$(DESTDIR)$(sysusersdir)' '$(DESTDIR)$(completiondir)' \
		'$(DESTDIR)$(sysconfdir)'
	for unit in everprof.service everprof-push.service; do \
		sed 's|[@]sbindir@|$(sbindir)|; s|[@]bindir@|$(bindir)|; s|[@]sysconfdir@|$(sysconfdir)|' \
			$(srcdir)/service/$$unit.in >'$(DESTDIR)$(unitdir)'/$$unit && \
		chmod 644 '$(DESTDIR)$(unitdir)'/$$unit || exit; done
	$(INSTALL_DATA) $(srcdir)/service/sysusers.conf '$(DESTDIR)$(sysusersdir)/everprof.conf'
	$(INSTALL_DATA) $(srcdir)/service/completion.bash '$(DESTDIR)$(completiondir)/everprof'
	ln -sf everprof '$(DESTDIR)$(completiondir)/everprofd'
	test -e '$(DESTDIR)$(sysconfdir)/everprof.conf' || \
		$(INSTALL_DATA) $(srcdir)/service/everprof.conf '$(DESTDIR)$(sysconfdir)'

# A configuration that was edited stays.
uninstall-local:
	rm -f '$(DESTDIR)$(unitdir)/everprof.service' '$(DESTDIR)$(unitdir)/everprof-push.service' \
		'$(DESTDIR)$(sysusersdir)/everprof.conf' \
		'$(DESTDIR)$(completiondir)/everprof' '$(DESTDIR)$(completiondir)/everprofd'
	if cmp -s $(srcdir)/service/everprof.conf '$(DESTDIR)$(sysconfdir)/everprof.conf'; then \
		rm -f '$(DESTDIR)$(sysconfdir)/everprof.conf'; fi

.PHONY: deb rpm
deb:
	$(srcdir)/service/build-deb .
rpm:
	$(srcdir)/packaging/build-rpm .
