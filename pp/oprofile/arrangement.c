#include "pp/oprofile/arrangement.h"

#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libimage/facts.h"
#include "pp/oprofile/classes.h"
#include "pp/oprofile/short_names.h"
#include "pp/symbolize/names.h"
#include "pp/symbolize/open_image.h"

#define LEFT_OUT UINT32_MAX

/* What a context and an image of one session come to. */
struct filing {
	uint32_t context, image;
	uint32_t program, class;
	bool is_selected;
};

struct gathering {
	struct op_view *view;
	struct op_session *session;
	SET(struct filing) filings;
	uint64_t outside;
};

unsigned op_choice_needs(const struct op_choice *choice)
{
	return NEED_APP | NEED_IMAGE | NEED_PID | NEED_TID | NEED_CPU |
	       (choice->by_symbol ? NEED_ADDRESS : 0U) | (choice->with_arcs ? NEED_STACKS : 0U);
}

static struct filing filing_of(struct gathering *g, uint32_t context, uint32_t image)
{
	size_t known = g->filings.len;
	uint32_t at =
		set_place(&g->filings, &((struct filing){ .context = context, .image = image }),
			  offsetof(struct filing, program));
	struct filing *filing = &g->filings.at[at];
	struct op_key key;

	if (at < known)
		return *filing;
	filing->is_selected = op_session_key(g->session, context, image, &key);
	scoped(free_pointer) const char *event = key.event;

	filing->program = strpool_add(&g->view->strings,
				      g->view->choice->merge & MERGE_LIB ? key.image : key.program);
	if (filing->is_selected)
		filing->class = classes_place(g->view, g->session->side, &key);
	return *filing;
}

static bool is_listed(const struct profile *profile, const struct texts *names,
		      const struct place *place, const char *lump)
{
	vec_each(name, names) {
		if (place->raw_name ? streq(*name, profile_text(profile, place->raw_name)) ||
					      streq(*name, profile_text(profile, place->name))
				    : streq(*name, lump))
			return true;
	}
	return false;
}

static void describe(struct gathering *g, const struct place *place, struct op_symbol *symbol)
{
	struct op_view *view = g->view;
	const char *name = profile_text(&g->session->profile,
					view->choice->demangling == DEMANGLE_NONE ? place->raw_name
										  : place->name);
	scoped(free_pointer) char *smart =
		view->choice->demangling == DEMANGLE_SMART ? smart_name(name) : NULL;
	const struct op_file *file = op_session_file(g->session, op_text(view, symbol->image));

	symbol->name =
		place->raw_name ? strpool_add(&view->strings, smart ? smart : name) : symbol->image;
	symbol->size = place->symbol_size;
	symbol->session = g->session;
	symbol->image_number = place->image;
	symbol->base = file ? file->base : 0;
}

/* Gives LEFT_OUT for one that is not wanted. */
static uint32_t symbol_of(struct gathering *g, struct filing filing, const struct place *place)
{
	struct op_view *view = g->view;
	const struct op_choice *choice = view->choice;
	const struct profile *profile = &g->session->profile;
	const char *image = op_session_image(g->session, place->image);
	struct op_symbol key = { .program = filing.program,
				 .image = strpool_add(&view->strings, image) };

	if ((choice->included.len && !is_listed(profile, &choice->included, place, image)) ||
	    is_listed(profile, &choice->excluded, place, image))
		return LEFT_OUT;
	key.raw_name = strpool_add(&view->strings, profile_text(profile, place->raw_name));
	/* Across builds, only names pair functions. */
	if (choice->by_symbol && !choice->is_diff) {
		key.content = strpool_add(
			&view->strings,
			profile_text(profile, profile->tables.images.at[place->image].id));
		key.start = place->symbol_start;
	}
	uint32_t at = set_place(&view->symbols, &key, offsetof(struct op_symbol, name));
	struct op_symbol *symbol = &view->symbols.at[at];

	if (!symbol->session) {
		describe(g, place, symbol);
		symbol->line.origin =
			(uint32_t)(place - profile->places.at); /* until it is settled */
	}
	symbol->is_selected |= filing.is_selected;
	return at;
}

/* OProfile leaves these out of its listings by symbol, and out of their totals. */
static bool is_outside(const struct gathering *g, const struct place *place)
{
	const struct profile *profile = &g->session->profile;

	return g->session->is_foreign && g->view->choice->by_symbol &&
	       (profile->tables.images.at[place->image].flags & DB_IMAGE_ALL_SYMBOLS) &&
	       (!place->raw_name || text_ends_with(profile_text(profile, place->raw_name), "@plt"));
}

static void add_arcs(struct gathering *g, const struct cell *cell)
{
	const struct profile *profile = &g->session->profile;
	const struct place *callee = &profile->places.at[cell->place];

	for (uint32_t at = cell->caller; at; at = profile->calls.at[at - 1].caller) {
		const struct place *caller = &profile->places.at[profile->calls.at[at - 1].place];

		if (profile->tables.images.at[caller->image].kind == DB_IMAGE_CUT)
			return;
		struct filing filing = filing_of(g, cell->context, caller->image);

		if (filing.is_selected && (caller->raw_name || !g->session->is_foreign) &&
		    !is_outside(g, caller) && !is_outside(g, callee)) {
			struct op_arc arc = { .class = filing.class,
					      .from = caller->address + 1,
					      .to = callee->address };

			arc.caller = symbol_of(g, filing, caller);
			arc.callee =
				symbol_of(g, filing_of(g, cell->context, callee->image), callee);
			if (arc.caller != LEFT_OUT && arc.callee != LEFT_OUT) {
				uint32_t place = set_place(&g->view->arcs, &arc,
							   offsetof(struct op_arc, samples));

				g->view->arcs.at[place].samples += cell->count.samples;
			}
		}
		callee = caller;
	}
}

static void add_cell(struct gathering *g, const struct cell *cell)
{
	const struct profile *profile = &g->session->profile;
	const struct place *place = &profile->places.at[cell->place];

	add_arcs(g, cell);
	if (text_ends_with(profile_text(profile, profile->tables.contexts.at[cell->context].event),
			   OP_ARCS))
		return;
	struct filing filing = filing_of(g, cell->context, place->image);

	if (!filing.is_selected)
		return;
	if (is_outside(g, place)) {
		g->outside += cell->count.samples;
		return;
	}
	struct op_hit hit = { .symbol = symbol_of(g, filing, place),
			      .class = filing.class,
			      .address = place->address };

	if (hit.symbol == LEFT_OUT)
		return;
	uint32_t at = set_place(&g->view->hits, &hit, offsetof(struct op_hit, samples));

	g->view->hits.at[at].samples += cell->count.samples;
}

static void gather(struct op_view *view, struct op_session *session)
{
	struct gathering g = { .view = view, .session = session };

	vec_each(cell, &session->profile.cells)
		add_cell(&g, cell);
	set_release(&g.filings);
	if (g.outside)
		texts_add(&view->notes,
			  "%s sample%s outside every symbol, as in stubs, and not in the totals",
			  show_count(g.outside).text, g.outside == 1 ? " is" : "s are");
}

static int by_symbol_and_address(const void *left, const void *right)
{
	const struct op_hit *a = left;
	const struct op_hit *b = right;

	return a->symbol != b->symbol ? COMPARE(a->symbol, b->symbol)
				      : COMPARE(a->address, b->address);
}

static void count(struct op_view *view)
{
	view->totals = op_counts_new(view);
	vec_each(symbol, &view->symbols) {
		symbol->counts = op_counts_new(view);
		symbol->start =
			symbol->session->profile.places.at[symbol->line.origin].symbol_start;
		symbol->line.origin = 0;
	}
	vec_each(hit, &view->hits) {
		view->symbols.at[hit->symbol].counts[hit->class] += hit->samples;
		view->totals[hit->class] += hit->samples;
	}
	hash_index_release(&view->hits.index);
	vec_sort(&view->hits, by_symbol_and_address);
}

struct wanted {
	uint64_t address;
	struct op_line *line;
};

static void find_lines(struct op_view *view, struct op_session *session, uint32_t image)
{
	struct profile *profile = &session->profile;
	struct opened_binary opened = { 0 };
	VEC(struct wanted) wanted = { 0 };

	if (binary_may_have_lines(profile, image))
		opened = binary_open(profile, image, false);
	if (!(opened.flags & IMAGE_HAS_LINES))
		return;
	vec_each(symbol, &view->symbols) {
		if (symbol->session != session || symbol->image_number != image)
			continue;
		symbol->built = opened.built;
		if (symbol->raw_name)
			vec_add(&wanted, { symbol->start, &symbol->line });
	}
	vec_each(hit, &view->hits) {
		const struct op_symbol *symbol = &view->symbols.at[hit->symbol];

		if (symbol->session == session && symbol->image_number == image &&
		    hit->address != DB_NO_ADDRESS)
			vec_add(&wanted, { hit->address, &hit->line });
	}
	sort_by_key(wanted.at, wanted.len, sizeof(*wanted.at));
	scoped(free_pointer) uint64_t *addresses = ecalloc(wanted.len, sizeof(*addresses));
	scoped(free_pointer) uint32_t *lines = ecalloc(wanted.len, sizeof(*lines));

	for (size_t i = 0; i < wanted.len; i++)
		addresses[i] = wanted.at[i].address;
	names_find_lines(profile, image, addresses, wanted.len, lines);
	for (size_t i = 0; i < wanted.len; i++) {
		const struct line *line = lines[i] ? &profile->lines.at[lines[i] - 1] : NULL;

		if (line)
			*wanted.at[i].line =
				(struct op_line){ strpool_add(&view->strings,
							      profile_text(profile, line->file)),
						  line->number, lines[i] };
	}
	vec_release(&wanted);
}

static void add_lines(struct op_view *view, struct op_session *session)
{
	scoped(free_pointer) bool *done = ecalloc(session->profile.tables.images.len, sizeof(bool));

	vec_each(symbol, &view->symbols) {
		if (symbol->session == session && !done[symbol->image_number]) {
			done[symbol->image_number] = true;
			find_lines(view, session, symbol->image_number);
		}
	}
}

struct error *op_view_build(struct op_view *view)
{
	vec_each(session, &view->sessions)
		gather(view, *session);
	TRY(classes_settle(view));
	count(view);
	if (!view->hits.len && view->choice->included.len)
		texts_add(
			&view->notes,
			"none of the included symbols has samples; 'opreport -l' lists those that have");
	for (size_t i = 0; view->choice->with_lines && i < view->sessions.len; i++)
		add_lines(view, view->sessions.at[i]);
	return NULL;
}

void op_view_release(struct op_view *view)
{
	vec_each(session, &view->sessions)
		op_session_free(*session);
	vec_each(symbol, &view->symbols)
		free(symbol->counts);
	vec_release(&view->sessions);
	strpool_release(&view->strings);
	set_release(&view->classes);
	set_release(&view->symbols);
	set_release(&view->hits);
	set_release(&view->arcs);
	free(TAKE(view->totals));
	texts_release(&view->notes);
}

const struct op_hit *op_view_hits(const struct op_view *view, const struct op_symbol *symbol,
				  size_t *count)
{
	uint32_t number = (uint32_t)(symbol - view->symbols.at);
	size_t first = FIRST_WHERE(i, view->hits.len, view->hits.at[i].symbol >= number);

	*count = FIRST_WHERE(i, view->hits.len, view->hits.at[i].symbol > number) - first;
	return *count ? &view->hits.at[first] : NULL;
}

const struct op_hit *op_view_next_address(const struct op_view *view, const struct op_hit **at,
					  const struct op_hit *end, uint64_t *counts)
{
	const struct op_hit *first = *at;

	memset(counts, 0, view->classes.len * sizeof(*counts));
	for (; *at < end && (*at)->address == first->address; ++*at)
		counts[(*at)->class] += (*at)->samples;
	return first;
}

bool op_view_reaches(const struct op_view *view, const uint64_t *counts, const uint64_t *totals,
		     double percent)
{
	for (size_t i = 0; i < view->columns; i++) {
		if (op_percent(counts[i], totals[i]) >= percent)
			return true;
	}
	return false;
}
