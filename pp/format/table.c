#include "pp/format/table.h"

#include "libbase/text/escape.h"

/* A wider cell does not widen its column. It only shifts the rest of its own row. */
#define WIDEST_COLUMN 90
#define GUTTER 2

struct table_column {
	char *title;
	enum alignment alignment;
	size_t width;
};

struct table_cell {
	size_t text;
	uint32_t width;
	uint8_t style;
	bool whole_line;
};

void table_column(struct table *table, const char *title, enum alignment alignment)
{
	struct buf text = { 0 };

	escape_terminal(&text, title);
	char *escaped = buf_text(&text);

	vec_add(&table->columns, { escaped, alignment, escaped_width(escaped) });
}

void table_cell(struct table *table, enum style style, const char *text)
{
	size_t start = table->texts.len;

	escape_terminal(&table->texts, text);
	buf_byte(&table->texts, 0);
	vec_add(&table->cells, { start, (uint32_t)escaped_width((char *)table->texts.data + start),
				 (uint8_t)style, false });
}

void table_line(struct table *table, enum style style, const char *text)
{
	table_cell(table, style, text);
	table->cells.at[table->cells.len - 1].whole_line = true;
}

/* `owed` counts blanks that are written only once text follows, so that no line ends in blanks. */
static void put_cell(const struct table *table, size_t column, struct table_cell cell,
		     const char *text, size_t *owed, struct page *page)
{
	const struct table_column *layout = &table->columns.at[column];
	size_t padding = layout->width - MIN(layout->width, cell.width);

	*owed = (column ? *owed + GUTTER : 0) + (layout->alignment == ALIGN_RIGHT ? padding : 0);
	if (*text) {
		memset(buf_room(&page->text, *owed), ' ', *owed);
		page->text.len += *owed;
		page_put(page, cell.style, text);
		*owed = 0;
	}
	*owed += layout->alignment == ALIGN_LEFT ? padding : 0;
	if (column + 1 == table->columns.len)
		buf_byte(&page->text, '\n');
}

void table_render(struct table *table, struct page *page)
{
	size_t column = 0;
	size_t owed = 0;
	bool titled = false;

	if (!table->columns.len)
		return;
	vec_each(cell, &table->cells) {
		if (cell->whole_line)
			continue;
		if (cell->width <= WIDEST_COLUMN)
			table->columns.at[column].width =
				MAX(table->columns.at[column].width, cell->width);
		column = (column + 1) % table->columns.len;
	}
	vec_each(layout, &table->columns)
		titled = titled || *layout->title;
	for (column = 0; titled && column < table->columns.len; column++) {
		const char *title = table->columns.at[column].title;

		put_cell(table, column,
			 (struct table_cell){ .width = (uint32_t)escaped_width(title),
					      .style = STYLE_HEADING },
			 title, &owed, page);
	}
	column = 0;
	vec_each(cell, &table->cells) {
		const char *text = (char *)table->texts.data + cell->text;

		if (cell->whole_line) {
			page_put(page, cell->style, text);
			buf_byte(&page->text, '\n');
		} else {
			put_cell(table, column, *cell, text, &owed, page);
			column = (column + 1) % table->columns.len;
		}
	}
}

void table_release(struct table *table)
{
	vec_each(column, &table->columns)
		free(column->title);
	vec_release(&table->columns);
	vec_release(&table->cells);
	buf_release(&table->texts);
}
