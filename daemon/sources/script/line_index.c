#include "daemon/sources/script/line_index.h"

#include "daemon/proc/memory.h"
#include "daemon/threads/budget.h"
#include "events/record/language_stack.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

#define LARGEST_TEXT (64 << 20)
#define PIECE 32768
/* Each user may have 2 MB of text read in a second, and may save that up for two minutes. */
#define TIME_FOR_BYTE 500
#define LONGEST_SAVING (2 * MINUTE)
#define USER_SLOTS 16

static _Atomic size_t all_indexes;

bool line_index_may_read(const struct mapped_file *source)
{
	static _Atomic int64_t spent_until[USER_SLOTS];
	_Atomic int64_t *until = &spent_until[source->script.uid % USER_SLOTS];
	uint64_t size = source->mapping.end - source->mapping.start;
	int64_t now = clock_monotonic();
	int64_t from = *until && *until > now - LONGEST_SAVING ? *until : now - LONGEST_SAVING;

	if (size > LARGEST_TEXT || from > now)
		return false;
	*until = from + (int64_t)size * TIME_FOR_BYTE;
	return true;
}

void line_index_release(struct line_index *index)
{
	budget_set(BUDGET_LINES, atomic_fetch_sub(&all_indexes, index->charged) - index->charged);
	vec_release(&index->starts);
	*index = (struct line_index){ 0 };
}

/* A line ends in LF, CR LF or CR, as it does for annotate. */
static inline void add_character(struct line_index *index, uint32_t character)
{
	if (index->last == '\n' || (index->last == '\r' && character != '\n'))
		vec_add(&index->starts, index->length);
	index->last = character;
	index->length++;
}

static bool has_room(struct line_index *index)
{
	size_t size = index->starts.cap * sizeof(*index->starts.at);
	size_t more = size - index->charged;
	size_t all = atomic_fetch_add(&all_indexes, more) + more;

	index->charged = size;
	budget_set(BUDGET_LINES, all);
	return all <= budget_limit(BUDGET_LINES) && index->starts.len < DB_NO_LINE;
}

static bool finish(const struct mapped_file *source, bool is_read, struct line_index *index)
{
	uint64_t size = source->mapping.end - source->mapping.start;

	if (is_read && (uint64_t)index->length * source->script.width == size)
		return true;
	line_index_release(index);
	return false;
}

/* The collector may have moved the text since the sample. */
static bool is_still_there(uint32_t pid, const struct mapping *text)
{
	uint64_t words[3];

	return memory_read(pid, text->start, &words[0], 8) &&
	       memory_read(pid, text->start + (text->end - text->start - 8) / 2, &words[1], 8) &&
	       memory_read(pid, text->end - 8, &words[2], 8) &&
	       text_fingerprint(words[0], words[1], words[2]) == text->offset;
}

bool line_index_of_memory(const struct mapped_file *source, struct line_index *out)
{
	const struct mapping *text = &source->mapping;
	uint32_t pid = source->candidate_pids[CANDIDATE_PROCESS];
	bool is_wide = source->script.width == 2;
	bool is_read = true;
	uint8_t piece[PIECE];

	out->last = '\n';
	for (uint64_t at = text->start; is_read && at < text->end; at += PIECE) {
		size_t size = MIN(PIECE, text->end - at);

		is_read = memory_read(pid, at, piece, size);
		for (size_t i = 0; is_read && i + is_wide < size; i += 1U + is_wide)
			add_character(out,
				      is_wide ? piece[i] | (uint32_t)piece[i + 1] << 8 : piece[i]);
		is_read = is_read && has_room(out);
	}
	return finish(source, is_read && is_still_there(pid, text), out);
}

static bool index_file(const struct mapped_file *source, int fd, off_t at, struct line_index *out)
{
	uint8_t piece[PIECE];
	ssize_t size;

	out->last = '\n';
	for (; (size = pread(fd, piece, PIECE, at)) > 0 && at < LARGEST_TEXT; at += size) {
		for (ssize_t i = 0; i < size; i++) {
			/* Only a character's first byte counts. One of four bytes takes two units.
			 */
			if (piece[i] >> 6 != 2)
				add_character(out, piece[i]);
			out->length += piece[i] >= 0xf0;
		}
		if (!has_room(out))
			break;
	}
	return finish(source, !size, out);
}

/* node drops the byte order mark of an ES module, but not that of other scripts. */
bool line_index_of_file(const struct mapped_file *source, int fd, struct line_index *out)
{
	char start[3];

	return index_file(source, fd, 0, out) ||
	       (pread(fd, start, 3, 0) == 3 && memcmp(start, "\xef\xbb\xbf", 3) == 0 &&
		index_file(source, fd, 3, out));
}

bool line_index_equals(const struct line_index *a, const struct line_index *b)
{
	return a->starts.len && a->starts.len == b->starts.len &&
	       memcmp(a->starts.at, b->starts.at, a->starts.len * sizeof(*a->starts.at)) == 0;
}

uint32_t line_index_find(const struct line_index *index, uint64_t place)
{
	size_t low = 0;

	for (size_t high = index->starts.len; low < high;) {
		size_t middle = (low + high) / 2;

		if (index->starts.at[middle] <= place)
			low = middle + 1;
		else
			high = middle;
	}
	return low && place <= index->length ? (uint32_t)low : DB_NO_LINE;
}
