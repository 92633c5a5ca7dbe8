#include "pp/oprofile/arrangement.h"

#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libimage/facts.h"
#include "pp/oprofile/classes.h"
#include "pp/oprofile/short_names.h"
#include "pp/symbolize/names.h"
#include "pp/symbolize/open_image.h"

#define LEFT_OUT UINT32_MAX

/* The program and class under which a session's samples of one context and image are filed. */
struct filing {
	uint32_t context, image;
	uint32_t program, class;
	bool is_selected;
};

struct gathering {
	struct op_arrangement *arrangement;
	struct op_session *session;
	SET(struct filing) filings;
	uint64_t outside;
};

unsigned op_choice_keys(const struct op_choice *choice)
{
	return BY_APP | BY_IMAGE | BY_PID | BY_TID | BY_CPU |
	       (choice->by_symbol ? BY_ADDRESS : 0U) | (choice->with_arcs ? BY_STACK : 0U);
}

static struct filing filing_of(struct gathering *g, uint32_t context, uint32_t image)
{
	size_t known = g->filings.len;
	uint32_t at = set_find_or_add(&g->filings,
				      &((struct filing){ .context = context, .image = image }),
				      offsetof(struct filing, program));
	struct filing *filing = &g->filings.at[at];
	struct op_key key;

	if (at < known)
		return *filing;
	filing->is_selected = op_session_key(g->session, context, image, &key);
	scoped(free_pointer) const char *event = key.event;

	filing->program =
		strpool_add(&g->arrangement->strings,
			    g->arrangement->choice->merge & MERGE_LIB ? key.image : key.program);
	if (filing->is_selected)
		filing->class = classes_find_or_add(g->arrangement, g->session->side, &key);
	return *filing;
}

static bool is_listed(const struct profile *profile, const struct texts *names,
		      const struct location *location, const char *lump)
{
	vec_each(name, names) {
		if (location->raw_name ? streq(*name, profile_text(profile, location->raw_name)) ||
						 streq(*name, profile_text(profile, location->name))
				       : streq(*name, lump))
			return true;
	}
	return false;
}

static void describe(struct gathering *g, const struct location *location, struct op_symbol *symbol)
{
	struct op_arrangement *arrangement = g->arrangement;
	const char *name =
		profile_text(&g->session->profile, arrangement->choice->demangling == DEMANGLE_NONE
							   ? location->raw_name
							   : location->name);
	scoped(free_pointer) char *smart =
		arrangement->choice->demangling == DEMANGLE_SMART ? smart_name(name) : NULL;
	const struct op_file *file =
		op_session_file(g->session, op_text(arrangement, symbol->image));

	symbol->name = location->raw_name ? strpool_add(&arrangement->strings, smart ? smart : name)
					  : symbol->image;
	symbol->size = location->symbol_size;
	symbol->session = g->session;
	symbol->image_number = location->image;
	symbol->base = file ? file->base : 0;
}

/* Returns the index of the location's symbol, or LEFT_OUT if the user has filtered it out. */
static uint32_t symbol_of(struct gathering *g, struct filing filing,
			  const struct location *location)
{
	struct op_arrangement *arrangement = g->arrangement;
	const struct op_choice *choice = arrangement->choice;
	const struct profile *profile = &g->session->profile;
	const char *image = op_session_image(g->session, location->image);
	struct op_symbol key = { .program = filing.program,
				 .image = strpool_add(&arrangement->strings, image) };

	if ((choice->included.len && !is_listed(profile, &choice->included, location, image)) ||
	    is_listed(profile, &choice->excluded, location, image))
		return LEFT_OUT;
	key.raw_name =
		strpool_add(&arrangement->strings, profile_text(profile, location->raw_name));
	/* A differential profile matches functions across builds by name alone. */
	if (choice->by_symbol && !choice->is_diff) {
		key.content = strpool_add(
			&arrangement->strings,
			profile_text(profile, profile->tables.images.at[location->image].id));
		key.start = location->symbol_start;
	}
	uint32_t at =
		set_find_or_add(&arrangement->symbols, &key, offsetof(struct op_symbol, name));
	struct op_symbol *symbol = &arrangement->symbols.at[at];

	if (!symbol->session) {
		describe(g, location, symbol);
		/* `start` is part of the key, so count() sets it later, from this location. */
		symbol->line.origin = (uint32_t)(location - profile->locations.at);
	}
	symbol->is_selected |= filing.is_selected;
	return at;
}

/* Whether the location is outside every symbol or in a PLT stub. OProfile leaves such samples out
 * of its listings by symbol, and out of their totals. */
static bool is_outside(const struct gathering *g, const struct location *location)
{
	const struct profile *profile = &g->session->profile;

	return g->session->is_foreign && g->arrangement->choice->by_symbol &&
	       (profile->tables.images.at[location->image].flags & DB_IMAGE_ALL_SYMBOLS) &&
	       (!location->raw_name ||
		text_ends_with(profile_text(profile, location->raw_name), "@plt"));
}

static void add_arcs(struct gathering *g, const struct bucket *bucket)
{
	const struct profile *profile = &g->session->profile;
	const struct location *callee = &profile->locations.at[bucket->location];

	for (uint32_t at = bucket->caller; at; at = profile->calls.at[at - 1].caller) {
		const struct location *caller =
			&profile->locations.at[profile->calls.at[at - 1].location];

		if (profile->tables.images.at[caller->image].kind == DB_IMAGE_CUT)
			return;
		struct filing filing = filing_of(g, bucket->context, caller->image);

		if (filing.is_selected && (caller->raw_name || !g->session->is_foreign) &&
		    !is_outside(g, caller) && !is_outside(g, callee)) {
			struct op_arc arc = { .class = filing.class,
					      .from = caller->address + 1,
					      .to = callee->address };

			arc.caller = symbol_of(g, filing, caller);
			arc.callee =
				symbol_of(g, filing_of(g, bucket->context, callee->image), callee);
			if (arc.caller != LEFT_OUT && arc.callee != LEFT_OUT)
				set_entry(&g->arrangement->arcs, &arc, samples)->samples +=
					bucket->count.samples;
		}
		callee = caller;
	}
}

static void add_bucket(struct gathering *g, const struct bucket *bucket)
{
	const struct profile *profile = &g->session->profile;
	const struct location *location = &profile->locations.at[bucket->location];

	add_arcs(g, bucket);
	if (text_ends_with(
		    profile_text(profile, profile->tables.contexts.at[bucket->context].event),
		    OP_ARCS))
		return;
	struct filing filing = filing_of(g, bucket->context, location->image);

	if (!filing.is_selected)
		return;
	if (is_outside(g, location)) {
		g->outside += bucket->count.samples;
		return;
	}
	struct op_hit hit = { .symbol = symbol_of(g, filing, location),
			      .class = filing.class,
			      .address = location->address };

	if (hit.symbol == LEFT_OUT)
		return;
	set_entry(&g->arrangement->hits, &hit, samples)->samples += bucket->count.samples;
}

static void gather(struct op_arrangement *arrangement, struct op_session *session)
{
	struct gathering g = { .arrangement = arrangement, .session = session };

	vec_each(bucket, &session->profile.buckets)
		add_bucket(&g, bucket);
	set_release(&g.filings);
	if (g.outside)
		texts_add(&arrangement->notes,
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

static void count(struct op_arrangement *arrangement)
{
	arrangement->totals = op_counts_new(arrangement);
	vec_each(symbol, &arrangement->symbols) {
		symbol->counts = op_counts_new(arrangement);
		symbol->start =
			symbol->session->profile.locations.at[symbol->line.origin].symbol_start;
		symbol->line.origin = 0;
	}
	hash_index_release(&arrangement->hits.index);
	vec_sort(&arrangement->hits, by_symbol_and_address);
	vec_each(hit, &arrangement->hits) {
		struct op_symbol *symbol = &arrangement->symbols.at[hit->symbol];

		if (!symbol->hit_count++)
			symbol->hits = hit;
		symbol->counts[hit->class] += hit->samples;
		arrangement->totals[hit->class] += hit->samples;
	}
}

struct wanted {
	uint64_t address;
	struct op_line *line;
};

static void find_lines(struct op_arrangement *arrangement, struct op_session *session,
		       uint32_t image)
{
	struct profile *profile = &session->profile;
	struct opened_binary opened = { 0 };
	scoped(vec_free) VEC(struct wanted) wanted = { 0 };

	if (binary_may_have_lines(profile, image))
		opened = binary_open(session->symbolizer, profile, image, false);
	if (!(opened.flags & IMAGE_HAS_LINES))
		return;
	vec_each(symbol, &arrangement->symbols) {
		if (symbol->session != session || symbol->image_number != image)
			continue;
		symbol->built = opened.built;
		if (symbol->raw_name)
			vec_add(&wanted, { symbol->start, &symbol->line });
		for (size_t i = 0; i < symbol->hit_count; i++) {
			if (symbol->hits[i].address != DB_NO_ADDRESS)
				vec_add(&wanted,
					{ symbol->hits[i].address, &symbol->hits[i].line });
		}
	}
	sort_by_key(wanted.at, wanted.len, sizeof(*wanted.at));
	scoped(free_pointer) uint64_t *addresses = ecalloc(wanted.len, sizeof(*addresses));
	scoped(free_pointer) uint32_t *lines = ecalloc(wanted.len, sizeof(*lines));

	for (size_t i = 0; i < wanted.len; i++)
		addresses[i] = wanted.at[i].address;
	names_find_lines(session->symbolizer, profile, image, addresses, wanted.len, lines);
	for (size_t i = 0; i < wanted.len; i++) {
		const struct line *line = lines[i] ? &profile->lines.at[lines[i] - 1] : NULL;

		if (line)
			*wanted.at[i].line =
				(struct op_line){ strpool_add(&arrangement->strings,
							      profile_text(profile, line->file)),
						  line->number, lines[i] };
	}
}

static void add_lines(struct op_arrangement *arrangement, struct op_session *session)
{
	scoped(free_pointer) bool *done = ecalloc(session->profile.tables.images.len, sizeof(bool));

	vec_each(symbol, &arrangement->symbols) {
		if (symbol->session == session && !done[symbol->image_number]) {
			done[symbol->image_number] = true;
			find_lines(arrangement, session, symbol->image_number);
		}
	}
}

struct error *op_arrangement_build(struct op_arrangement *arrangement)
{
	vec_each(session, &arrangement->sessions)
		gather(arrangement, *session);
	TRY(classes_settle(arrangement));
	count(arrangement);
	if (!arrangement->hits.len && arrangement->choice->included.len)
		texts_add(
			&arrangement->notes,
			"none of the included symbols has samples; 'opreport -l' lists those that have");
	for (size_t i = 0; arrangement->choice->with_lines && i < arrangement->sessions.len; i++)
		add_lines(arrangement, arrangement->sessions.at[i]);
	return NULL;
}

void op_arrangement_release(struct op_arrangement *arrangement)
{
	vec_each(session, &arrangement->sessions)
		op_session_free(*session);
	vec_each(symbol, &arrangement->symbols)
		free(symbol->counts);
	vec_release(&arrangement->sessions);
	strpool_release(&arrangement->strings);
	set_release(&arrangement->classes);
	set_release(&arrangement->symbols);
	set_release(&arrangement->hits);
	set_release(&arrangement->arcs);
	free(TAKE(arrangement->totals));
	texts_release(&arrangement->notes);
}

const struct op_hit *op_arrangement_next_address(const struct op_arrangement *arrangement,
						 const struct op_symbol *symbol, size_t *at,
						 uint64_t *counts)
{
	const struct op_hit *first = *at < symbol->hit_count ? &symbol->hits[*at] : NULL;

	memset(counts, 0, arrangement->classes.len * sizeof(*counts));
	for (; *at < symbol->hit_count && symbol->hits[*at].address == first->address; ++*at)
		counts[symbol->hits[*at].class] += symbol->hits[*at].samples;
	return first;
}

bool op_arrangement_reaches(const struct op_arrangement *arrangement, const uint64_t *counts,
			    const uint64_t *totals, double percent)
{
	for (size_t i = 0; i < arrangement->columns; i++) {
		if (op_percent(counts[i], totals[i]) >= percent)
			return true;
	}
	return false;
}
