#include "pp/scan/scan_segment.h"

#include "libdb/format/position.h"
#include "libimage/naming.h"
#include "pp/scan/coverage.h"
#include "pp/symbolize/open_image.h"

void scanner_release(struct scanner *scanner)
{
	vec_release(&scanner->may_name_more);
}

void scan_release(struct scan *scan)
{
	free(scan->contexts);
	free(scan->stacks);
	free(scan->is_below_wanted);
	framing_release(&scan->framing);
}

bool scan_has_context(struct scan *scan, uint32_t number)
{
	if (scan->contexts[number] == UNSEEN)
		scan->contexts[number] =
			scan_context(scan, scan->segment->tables.contexts.at[number]);
	return scan->contexts[number] != LEFT_OUT;
}

bool scan_needs_image(const struct scan *scan, uint32_t image)
{
	const struct query *query = scan->scanner->profile->query;
	const struct db_tables *from = &scan->segment->tables;

	if (scan->moves_samples || scan->is_below_wanted)
		return true;
	if (query->wanted)
		return wanted_in(query->wanted, from, &from->images.at[image]).next;
	return (query->needs.call_sites && from->frame_count) ||
	       selects_image(&query->selection, from, &from->images.at[image]);
}

/* Called on a context's first use, because a short range touches few of an epoch's contexts. */
uint32_t scan_context(struct scan *scan, struct db_context context)
{
	const struct db_tables *from = &scan->segment->tables;

	return selects_context(&scan->scanner->profile->query->selection, from, &context)
		       ? coverage_context(scan->scanner->profile, from, context,
					  scan->scanner->keys)
		       : LEFT_OUT;
}

bool scanner_may_name_more(struct scanner *scanner, uint32_t image)
{
	while (scanner->may_name_more.len <= image) {
		bool may = binary_may_name_more(scanner->profile,
						(uint32_t)scanner->may_name_more.len);

		vec_add(&scanner->may_name_more, may);
	}
	return scanner->may_name_more.at[image];
}

struct locator locator_for(struct scan *scan, uint32_t image, const struct symtab *symbols)
{
	struct profile *profile = scan->scanner->profile;
	const struct db_tables *from = &scan->segment->tables;
	struct locator locator = { .scan = scan, .symbols = symbols, .location = LEFT_OUT };

	locator.role = frame_role_of(from, &from->images.at[image]);
	locator.image = db_copy_image(&profile->tables, from,
				      framing_image(profile, from->images.at[image]));
	locator.keeps_unnamed = symbols && scanner_may_name_more(scan->scanner, locator.image);
	locator.wants_all = !profile->query->wanted || scan->moves_samples;
	if (!locator.wants_all)
		locator.wanted = wanted_in(profile->query->wanted, from, &from->images.at[image]);
	return locator;
}

bool locator_skip(struct locator *locator, struct row_reader *reader)
{
	const struct wanted_range *next = locator->wanted.next;

	if (locator->wants_all || locator->scan->is_below_wanted)
		return true;
	if (next != locator->wanted.end && next != locator->skipped_to)
		row_reader_skip(reader, next->start);
	locator->skipped_to = next;
	return next != locator->wanted.end;
}

static bool keeps_addresses(struct locator *locator, const struct symbol *symbol)
{
	const struct strpool *detailed = locator->scan->scanner->profile->query->detailed;

	if (!(locator->scan->scanner->keys & BY_ADDRESS))
		return false;
	if (detailed && symbol && symbol != locator->symbol) {
		const char *text = symtab_name(locator->symbols, symbol);
		scoped(free_pointer) char *name = estrndup(text, symbol_name_length(text));

		locator->is_detailed = strpool_find(detailed, name);
	}
	return !detailed || (symbol && locator->is_detailed);
}

/* Addresses mostly ascend, so they mostly lie before or in the first symbol that is still ahead. */
static const struct symbol *find_symbol(struct locator *locator, uint64_t address)
{
	const struct symbol *all = locator->symbols->symbols.at;
	size_t count = locator->symbols->symbols.len;
	size_t at = locator->ahead;

	at += at < count && all[at].start + all[at].size <= address;
	if ((at < count && all[at].start + all[at].size <= address) ||
	    (at && all[at - 1].start + all[at - 1].size > address))
		at = FIRST_WHERE(i, count, all[i].start + all[i].size > address);
	locator->ahead = at;
	return at < count && all[at].start <= address ? &all[at] : NULL;
}

uint32_t locator_find(struct locator *locator, uint64_t address)
{
	struct profile *profile = locator->scan->scanner->profile;
	const struct symbol *symbol = locator->symbols ? locator->symbol : NULL;

	if (locator->symbols && !(symbol && symbol_covers(symbol, address)))
		symbol = find_symbol(locator, address);
	if (!keeps_addresses(locator, symbol))
		address = symbol ? symbol->start : locator->keeps_unnamed ? address : DB_NO_ADDRESS;
	if (locator->location != LEFT_OUT && locator->address == address)
		return locator->location;
	struct location key = { .address = address, .image = locator->image };
	uint32_t known = symbol && symbol == locator->symbol
				 ? profile->locations.at[locator->location].raw_name
				 : 0;

	locator->location =
		set_find_or_add(&profile->locations, &key, offsetof(struct location, line));
	locator->symbol = symbol;
	locator->address = address;
	if (symbol && !profile->locations.at[locator->location].raw_name)
		location_name(&profile->locations.at[locator->location], symbol,
			      known ? known
				    : strpool_add(&profile->tables.strings,
						  symtab_name(locator->symbols, symbol)));
	return locator->location;
}

struct call locator_place(struct locator *locator, uint64_t address, uint32_t caller)
{
	struct scan *scan = locator->scan;
	struct call place = { 0 };

	if (scan->stacks &&
	    framing_moves(&scan->framing, scan->stacks[caller], locator->role, &place))
		return place;
	place.location = locator_find(locator, address);
	if (scan->stacks)
		place.caller = framing_caller(&scan->framing, scan->stacks[caller], locator->role,
					      place.location);
	return place;
}

void scan_note_damage(struct scanner *scanner, struct error *err)
{
	struct profile *profile = scanner->profile;

	if (!err)
		return;
	profile->coverage.partial = true;
	scanner->damages++;
	texts_add_once(scanner->notes,
		       "%s/%s; it is left out, so the totals are partial; see 'everprof check'",
		       profile->query->selection.database, err->text);
	error_free(err);
}

static bool moves_samples(const struct scan *scan)
{
	if (!framing_moves_samples(scan->scanner->profile, scan->scanner->keys))
		return false;
	vec_each(image, &scan->segment->tables.images) {
		if (image->kind == DB_IMAGE_LANGUAGE)
			return true;
	}
	return false;
}

/* Finds the locations of frames that are all in one image, and in order of address. */
static struct error *locate_frames(struct scan *scan, const struct db_position *frames,
				   size_t count, uint32_t *locations)
{
	struct db_image_reader reader;
	struct error *err = db_segment_open_symbols(scan->segment, frames->image, &reader);
	struct locator locator = locator_for(scan, frames->image, err ? NULL : reader.symbols);

	for (size_t i = 0; i < count; i++)
		locations[frames[i].index] = locator_find(&locator, frames[i].address);
	return err ? err : db_segment_close_image(scan->segment, frames->image, &reader);
}

/* `sorted` are the frames in order of image and address. */
static void find_below_wanted(struct scan *scan, const struct db_position *sorted)
{
	const struct wanted *wanted = scan->scanner->profile->query->wanted;
	const struct db_tables *from = &scan->segment->tables;
	scoped(free_pointer) bool *is_below = ecalloc(from->frames.len + 1, sizeof(bool));
	struct wanted_ahead ahead = { 0 };
	bool has_any = false;

	for (size_t i = 0; i < from->frames.len; i++) {
		if (!i || sorted[i].image != sorted[i - 1].image)
			ahead = wanted_in(wanted, from, &from->images.at[sorted[i].image]);
		has_any |= is_below[sorted[i].index + 1] = wanted_has(&ahead, sorted[i].address);
	}
	for (size_t i = 0; i < from->frames.len; i++)
		is_below[i + 1] |= is_below[from->frames.at[i].caller];
	scan->is_below_wanted = has_any ? TAKE(is_below) : NULL;
}

struct error *scan_frames(struct scan *scan)
{
	const struct db_tables *from = &scan->segment->tables;
	const struct query *query = scan->scanner->profile->query;

	scan->framing = (struct framing){ .profile = scan->scanner->profile,
					  .is_flat = !(scan->scanner->keys & BY_STACK) };
	scan->moves_samples = moves_samples(scan);
	if (scan->framing.is_flat && !scan->moves_samples)
		return NULL;
	scan->stacks = ecalloc((size_t)from->frame_count + 1, sizeof(*scan->stacks));
	TRY(db_segment_load_frames(scan->segment));
	scoped(free_pointer) struct db_position *sorted = db_frames_by_address(from);
	scoped(free_pointer) uint32_t *locations = ecalloc(from->frames.len, sizeof(uint32_t));
	scoped(free_pointer) enum frame_role *roles = ecalloc(from->images.len, sizeof(*roles));

	if (query->wanted && query->needs.call_sites)
		find_below_wanted(scan, sorted);
	for (size_t first = 0, end = 0; first < from->frames.len; first = end) {
		uint32_t image = sorted[first].image;

		while (end < from->frames.len && sorted[end].image == image)
			end++;
		roles[image] = frame_role_of(from, &from->images.at[image]);
		if (framing_uses(&scan->framing, roles[image]))
			scan_note_damage(scan->scanner, locate_frames(scan, sorted + first,
								      end - first, locations));
	}
	for (size_t i = 0; i < from->frames.len; i++) {
		const struct db_frame *frame = &from->frames.at[i];

		scan->stacks[i + 1] = framing_append(&scan->framing, scan->stacks[frame->caller],
						     roles[frame->image], locations[i]);
	}
	return NULL;
}

void scan_begin_contexts(struct scan *scan)
{
	size_t count = scan->segment->tables.contexts.len;

	scan->contexts = ecalloc(count, sizeof(uint32_t));
	for (size_t i = 0; i < count; i++)
		scan->contexts[i] = UNSEEN;
}

bool scan_selects_any_context(const struct scan *scan)
{
	const struct db_tables *from = &scan->segment->tables;

	vec_each(context, &from->contexts) {
		if (selects_context(&scan->scanner->profile->query->selection, from, context))
			return true;
	}
	return false;
}

struct error *scan_open(struct profile *profile, struct db_range range, struct db_snapshot **out)
{
	TRY(db_snapshot_open(profile->query->selection.directory, range, out));
	profile->last_run = db_snapshot_manifest(*out)->last_run;
	vec_each(epoch, &db_snapshot_manifest(*out)->epochs)
		profile->has_daemon_history |= epoch->run == DB_DAEMON_RUN;
	return NULL;
}
