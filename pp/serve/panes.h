/* Answers the questions that the web page asks a server. All but pane_pprof() give a compressed
 * packet, like the one that `view` embeds. */
#pragma once

#include "pp/annotate/functions.h"

/* What the page asks about one selection. */
struct pane_question {
	struct query *query;
	struct symbolizer *symbolizer;
	const struct annotate_settings *sources;
	unsigned keys;	  /* further ones to keep apart */
	const char *zoom; /* NULL, or as for zoom_for() */
	bool is_inverted;
	bool is_exact;		    /* read the timeline, which is finer than a slice */
	const char *function, *in;  /* a label, and its script or its image's base name */
	bool with_callees;	    /* a call counts the samples in what it called */
	struct pane_question *base; /* the selection to compare with, or NULL */
};

typedef struct error *pane_writer(struct pane_question *question, struct buf *out);

/* The range, events and runs that there are. */
pane_writer pane_about;
/* The counts by time step, and without a zoom also what happened. */
pane_writer pane_chart;
/* What `changes` finds. It may take long, so it lets other queries go first. */
pane_writer pane_incidents;
/* The samples in each twentieth of a second. */
pane_writer pane_heat;
/* These two have one time step for the selection, and another for its base. */
pane_writer pane_table, pane_stacks;
/* The stacks that a fresh page shows. Unless there is just one event, it gives pane_about(). */
pane_writer pane_opening;
/* The source and instructions of `function`. */
pane_writer pane_code;
pane_writer pane_pprof;
