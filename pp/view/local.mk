page_scripts = $(srcdir)/pp/view/page/parts.js $(srcdir)/pp/view/page/data.js \
	$(srcdir)/pp/view/page/state.js $(srcdir)/pp/view/page/chart.js $(srcdir)/pp/view/page/flame.js \
	$(srcdir)/pp/view/page/tables.js $(srcdir)/pp/view/page/code.js $(srcdir)/pp/view/page/main.js
as_c_bytes = od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'

BUILT_SOURCES = page-opening.inc page-closing.inc
CLEANFILES += $(BUILT_SOURCES)
EXTRA_DIST += pp/view/page

page-opening.inc: $(srcdir)/pp/view/page/page.html $(srcdir)/pp/view/page/page.css
	$(AM_V_GEN){ cat $(srcdir)/pp/view/page/page.html && echo '<style>' && \
		cat $(srcdir)/pp/view/page/page.css && \
		echo '</style><script id="profile" type="application/octet-stream">'; } | $(as_c_bytes) >$@

page-closing.inc: $(page_scripts)
	$(AM_V_GEN){ echo && echo '</script><script>' && cat $(page_scripts) && echo '</script>'; } | \
		$(as_c_bytes) >$@
