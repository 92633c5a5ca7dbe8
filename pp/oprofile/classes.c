#include "pp/oprofile/classes.h"

#include "libbase/text/escape.h"
#include "libbase/text/text.h"

uint32_t classes_find_or_add(struct op_arrangement *arrangement, enum op_side side,
			     const struct op_key *key)
{
	unsigned merge = arrangement->choice->merge;
	struct op_class class = { .side = side,
				  .cpu = merge & MERGE_CPU ? OP_ALL : key->cpu,
				  .tgid = merge & MERGE_TGID ? OP_ALL : key->tgid,
				  .tid = merge & (MERGE_TID | MERGE_TGID) ? OP_ALL : key->tid,
				  .mask = merge & MERGE_MASK ? OP_ALL : key->mask,
				  .count = key->count,
				  .event = strpool_add(&arrangement->strings, key->event) };

	return set_intern(&arrangement->classes, &class);
}

static int in_order(const void *left, const void *right, void *context)
{
	const struct op_class *a = left;
	const struct op_class *b = right;
	const int orders[] = { COMPARE(a->side, b->side),
			       COMPARE(a->cpu, b->cpu),
			       COMPARE(a->tgid, b->tgid),
			       COMPARE(a->tid, b->tid),
			       strcmp(op_text(context, a->event), op_text(context, b->event)),
			       COMPARE(a->mask, b->mask),
			       COMPARE(a->count, b->count) };

	for (size_t i = 0; i < ARRAY_LEN(orders); i++) {
		if (orders[i])
			return orders[i];
	}
	return 0;
}

static void sort(struct op_arrangement *arrangement)
{
	scoped(free_pointer) uint32_t *moved = ecalloc(arrangement->classes.len, sizeof(*moved));

	for (uint32_t i = 0; i < arrangement->classes.len; i++)
		arrangement->classes.at[i].zero = i;
	qsort_r(arrangement->classes.at, arrangement->classes.len, sizeof(*arrangement->classes.at),
		in_order, arrangement);
	for (uint32_t i = 0; i < arrangement->classes.len; i++) {
		moved[arrangement->classes.at[i].zero] = i;
		arrangement->columns += arrangement->classes.at[i].side == SIDE_NEW;
	}
	vec_each(hit, &arrangement->hits)
		hit->class = moved[hit->class];
	vec_each(arc, &arrangement->arcs)
		arc->class = moved[arc->class];
}

bool classes_share_event(const struct op_class *a, const struct op_class *b)
{
	return a->event == b->event && a->count == b->count && a->mask == b->mask;
}

/* Returns a mask of the axes along which the classes differ. */
static unsigned axes_of(const struct op_class *classes, size_t count)
{
	bool has_threads = false;
	unsigned axes = 0;

	for (const struct op_class *class = classes; class < classes + count; class ++) {
		has_threads |= class->tid != class->tgid && class->tid != OP_ALL;
		axes |= (unsigned)(class->event != classes->event || class->count != classes->count)
				<< AXIS_EVENT |
			(unsigned)(class->mask != classes->mask) << AXIS_MASK |
			(unsigned)(class->tgid != classes->tgid) << AXIS_TGID |
			(unsigned)(class->tid != classes->tid) << AXIS_TID |
			(unsigned)(class->cpu != classes->cpu) << AXIS_CPU;
	}
	if (axes & 1U << AXIS_EVENT)
		axes &= ~(1U << AXIS_MASK);
	return has_threads ? axes : axes & ~(1U << AXIS_TID);
}

static struct error *check_axes(unsigned axes)
{
	static const char *const tags[] = { "event", "unit-mask", "tgid", "tid", "cpu" };
	static const char *const merges[] = { "", "unitmask", "tgid", "tid", "cpu" };
	int first = __builtin_ctz(axes | 1U << AXIS_CPU);
	int second = __builtin_ctz((axes & (axes - 1)) | 1U << AXIS_CPU);

	if (__builtin_popcount(axes) < 2)
		return NULL;
	return error_remedy(
		error_failed(
			"the samples differ both by %s and by %s, and columns can show only one",
			tags[first], tags[second]),
		"choose one with %s: or %s:, or add --merge %s", tags[first], tags[second],
		merges[first ? first : second]);
}

struct error *classes_settle(struct op_arrangement *arrangement)
{
	if (arrangement->classes.len)
		sort(arrangement);
	size_t old = arrangement->classes.len - arrangement->columns;

	if (!arrangement->columns || (arrangement->choice->is_diff && !old))
		return error_remedy(
			error_failed(
				"no sample files found: the profile specification matches nothing"),
			"a glob must match the whole path, as '*/libc.so*' does; without a specification, opreport shows what there is");
	unsigned axes = axes_of(arrangement->classes.at, arrangement->columns);

	arrangement->axis = axes ? (enum op_axis)__builtin_ctz(axes) : AXIS_EVENT;
	if (!arrangement->choice->allows_axes)
		TRY(check_axes(axes));
	if (arrangement->choice->is_diff &&
	    (old != arrangement->columns || axes != axes_of(arrangement->classes.at + old, old)))
		return error_remedy(
			error_failed(
				"the old profile has %zu column%s and the new one %zu, or they differ in kind",
				old, plural(old), arrangement->columns),
			"choose one event: for both, or add --merge all");
	return NULL;
}

static void put_number(struct buf *out, const char *lead, int64_t number)
{
	if (number == OP_ALL)
		buf_printf(out, "%sall", lead);
	else
		buf_printf(out, "%s%" PRId64, lead, number);
}

static int64_t value_on_axis(const struct op_arrangement *arrangement, const struct op_class *class)
{
	const int64_t values[] = { class->count, class->mask, class->tgid, class->tid, class->cpu };

	return values[arrangement->axis];
}

void classes_put_label(const struct op_arrangement *arrangement, size_t column, struct buf *out)
{
	static const char *const leads[] = { ":", "unitmask:", "tgid:", "tid:", "cpu:" };
	const struct op_class *class = &arrangement->classes.at[column];

	if (arrangement->axis == AXIS_EVENT)
		escape_terminal(out, op_text(arrangement, class->event));
	put_number(out, leads[arrangement->axis], value_on_axis(arrangement, class));
}

static void put_event(const struct op_arrangement *arrangement, const struct op_class *class,
		      struct buf *out)
{
	const char *name = op_text(arrangement, class->event);
	const char *meaning =
		strcasestr(name, "CLK") || strcasestr(name, "CYCLES") ? "clock cycles"
		: strcasestr(name, "INST") && strcasestr(name, "RETIRED") && !strchr(name, 'B')
			? "completed instructions"
			: "see ophelp";

	if (streq(name, OP_TIMER)) {
		buf_puts(out, "Profiling through timer interrupt\n");
		return;
	}
	buf_puts(out, "Counted ");
	escape_terminal(out, name);
	buf_printf(out, " events (%s) ", meaning);
	if (class->mask != OP_ALL)
		buf_printf(out, "with a unit mask of 0x%02" PRIx64 " (%s) ", (uint64_t) class->mask,
			   class->mask ? "see ophelp" : "No unit mask");
	buf_printf(out, "count %" PRId64 "\n", class->count);
}

void classes_put_preamble(const struct op_arrangement *arrangement, const char *lead,
			  struct buf *out)
{
	static const char *const columns[] = { [AXIS_TGID] = "Processes with a thread group ID of ",
					       [AXIS_TID] = "Processes with a thread ID of ",
					       [AXIS_CPU] = "Samples on CPU " };
	const struct op_machine *machine = &arrangement->sessions.at[0]->machine;

	buf_printf(out, "%sCPU: ", lead);
	escape_terminal(out, machine->name);
	if (machine->mhz > 0)
		buf_printf(out, ", speed %g MHz (estimated)", machine->mhz);
	buf_byte(out, '\n');
	for (size_t i = 0; i < (columns[arrangement->axis] ? 1 : arrangement->columns); i++) {
		buf_puts(out, lead);
		put_event(arrangement, &arrangement->classes.at[i], out);
	}
	for (size_t i = 0; columns[arrangement->axis] && i < arrangement->columns; i++) {
		buf_puts(out, lead);
		put_number(out, columns[arrangement->axis],
			   value_on_axis(arrangement, &arrangement->classes.at[i]));
		buf_byte(out, '\n');
	}
}
