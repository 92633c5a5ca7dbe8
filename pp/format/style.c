#include "pp/format/style.h"

#include "libbase/text/escape.h"
#include "libbase/text/text.h"

/* Each colour has a contrast of 3.5 or more against both black and white. */
static const char *const codes[] = { [STYLE_HEADING] = "1",
				     [STYLE_HOT] = "1;38;5;160",
				     [STYLE_WARM] = "38;5;166",
				     [STYLE_ASIDE] = "38;5;32" };

enum style style_of_share(double percent)
{
	return percent >= 10 ? STYLE_HOT : percent >= 1 ? STYLE_WARM : STYLE_PLAIN;
}

void page_put(struct page *page, enum style style, const char *text)
{
	if (page->colour && style != STYLE_PLAIN && *text)
		buf_printf(&page->text, "\033[%sm%s\033[0m", codes[style], text);
	else
		buf_puts(&page->text, text);
}

const char *style_take(const char *text, enum style *out)
{
	if (*text != '\033')
		return text;
	const char *end = strchrnul(text, 'm');

	*out = STYLE_PLAIN;
	for (enum style style = STYLE_HEADING; style < ARRAY_LEN(codes); style++)
		*out = text[1] && text_after(text + 2, codes[style]) == end ? style : *out;
	return end + (*end != 0);
}

void page_line(struct page *page, enum style style, const char *format, ...)
{
	scoped(buf_release) struct buf escaped = { 0 };
	scoped(free_pointer) char *text = FORMATTED(format);

	escape_terminal(&escaped, text);
	page_put(page, style, buf_text(&escaped));
	buf_byte(&page->text, '\n');
}

void page_release(struct page *page)
{
	buf_release(&page->text);
}
