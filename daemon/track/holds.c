#include "daemon/track/holds.h"

#include "daemon/threads/budget.h"

void holds_begin(struct holds *holds, uint32_t pid, int64_t now, bool is_suspect)
{
	struct hold *hold = ecalloc(1, sizeof(*hold));

	*hold = (struct hold){ .pid = pid, .since = now, .is_suspect = is_suspect };
	intmap_put(&holds->by_pid, pid, hold);
}

static bool is_new_process(const struct record *record)
{
	return record->kind == RECORD_FORK && record->pid != record->parent.pid;
}

struct hold *holds_find(const struct holds *holds, const struct record *record)
{
	if (!holds->by_pid.len)
		return NULL;
	if (record->kind == RECORD_ON_CPU)
		return intmap_get(&holds->by_task, record->away.task);
	struct hold *own = intmap_get(&holds->by_pid, record->pid);

	return own || !is_new_process(record) ? own
					      : intmap_get(&holds->by_pid, record->parent.pid);
}

static struct held_record *copy_record(const struct record *record)
{
	struct record copy = *record;
	struct cursor text = cursor_over(copy.text, copy.text ? strlen(copy.text) + 1 : 0);
	struct cursor *parts[] = { &text,
				   &copy.sample.chain,
				   &copy.sample.registers,
				   &copy.sample.copy,
				   &copy.sample.pieces,
				   &copy.sample.packets,
				   &copy.sample.language,
				   &copy.sample.sighting };
	size_t count =
		copy.kind == RECORD_SAMPLE || copy.kind == RECORD_SIGHTING ? ARRAY_LEN(parts) : 1;
	size_t size = sizeof(struct held_record);

	for (size_t i = 0; i < count; i++)
		size += parts[i]->len;
	struct held_record *held = erealloc(NULL, size, 1);

	for (size_t i = 0, at = 0; i < count; at += parts[i++]->len) {
		if (parts[i]->len)
			parts[i]->data = memcpy(held->bytes + at, parts[i]->data, parts[i]->len);
	}
	copy.text = copy.text ? (const char *)text.data : NULL;
	if (copy.kind == RECORD_SAMPLE)
		copy.sample.is_in_ring = false;
	held->record = copy;
	held->size = size;
	return held;
}

void holds_add(struct holds *holds, struct hold *hold, struct raw_slice *slice,
	       const struct record *record)
{
	struct held_record *held = *vec_add(&hold->records, copy_record(record));

	held->slice = slice;
	slice->waiting++;
	budget_set(BUDGET_HELD, holds->bytes += held->size);
	if (record->kind == RECORD_SAMPLE && record->sample.factor)
		intmap_put(&holds->by_task, record->sample.task, hold);
	if (!is_new_process(record))
		return;
	/* A child that is held by itself must not inherit from its parent at some later time. It is
	 * read from /proc instead, as if its records had been lost. */
	if (intmap_put(&holds->by_pid, record->pid, hold))
		held->record.kind = RECORD_LOST;
	else
		vec_add(&hold->children, record->pid);
}

struct hold *holds_find_overdue(const struct holds *holds, int64_t cutoff)
{
	if (!holds->bytes)
		return NULL;
	intmap_each(slot, &holds->by_pid) {
		struct hold *hold = slot->value;

		if (hold->records.len &&
		    MAX(hold->since, hold->records.at[0]->record.time) < cutoff)
			return hold;
	}
	return NULL;
}

void holds_end(struct holds *holds, struct hold *hold)
{
	intmap_remove(&holds->by_pid, hold->pid);
	vec_each(child, &hold->children)
		intmap_remove(&holds->by_pid, *child);
	vec_each(held, &hold->records) {
		const struct record *record = &(*held)->record;

		if (record->kind == RECORD_SAMPLE && record->sample.factor)
			intmap_remove(&holds->by_task, record->sample.task);
		holds->bytes -= (*held)->size;
	}
	budget_set(BUDGET_HELD, holds->bytes);
}

void hold_free(struct hold *hold)
{
	vec_each(held, &hold->records) {
		(*held)->slice->waiting--;
		free(*held);
	}
	vec_release(&hold->records);
	pids_release(&hold->children);
	free(hold);
}

void holds_release(struct holds *holds)
{
	VEC(struct hold *) all = { 0 };

	intmap_each(slot, &holds->by_pid) {
		if (((struct hold *)slot->value)->pid == slot->key)
			vec_add(&all, slot->value);
	}
	vec_each(hold, &all)
		hold_free(*hold);
	vec_release(&all);
	intmap_release(&holds->by_pid);
	intmap_release(&holds->by_task);
}
