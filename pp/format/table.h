/* Text in aligned columns. Add the columns, then the cells row by row. All zeroes is empty. */
#pragma once

#include "pp/format/style.h"

enum alignment {
	ALIGN_LEFT,
	ALIGN_RIGHT
};

struct table {
	VEC(struct table_column) columns;
	VEC(struct table_cell) cells;
	struct buf texts;
};

/* Where no column has a title, there is no row of titles. */
void table_column(struct table *table, const char *title, enum alignment alignment);
/* Escapes the text. */
void table_cell(struct table *table, enum style style, const char *text);
/* Adds a line that is not divided into columns. Call it only between rows. */
void table_line(struct table *table, enum style style, const char *text);
void table_render(struct table *table, struct page *page);
void table_release(struct table *table);
