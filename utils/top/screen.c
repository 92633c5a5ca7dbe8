#include "utils/top/screen.h"

#ifndef HAVE_NCURSES

struct error *screen_run(struct browser *browser, bool has_colour)
{
	(void)browser, (void)has_colour;
	return error_remedy(error_failed("this Everprof was built without ncurses"),
			    "install libncurses-dev, and build it again");
}

#else

#include <curses.h>
#include <locale.h>
#include <poll.h>
#include <sys/inotify.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "pp/time/format.h"

#define ESCAPE 27
#define REFRESH_PAUSE (250 * MILLISECOND)

static const char *const help[] = {
	"Left, Right    the window before, or after      g   go to a time or a mark",
	"+, -           a longer or shorter window       l   back to the present",
	"Up, Down       choose a row, or scroll          /   filter the rows",
	"Enter          into its symbols, or its code    b   by image, app, unit, pod and so on",
	"Esc            back out                         q   quit",
	"a              source, or instructions too      c   callers",
	"i              the next incident",
	"",
	"Any key closes this.",
};

struct screen {
	struct browser *browser;
	bool has_colour;
	int rows;   /* the height of the list */
	char *said; /* a message that is shown until the next key */
};

static attr_t attribute_of(const struct screen *screen, enum style style)
{
	attr_t bold = style == STYLE_HEADING || style == STYLE_HOT ? A_BOLD : A_NORMAL;

	return bold | (screen->has_colour && style != STYLE_HEADING ? COLOR_PAIR(style) : 0);
}

/* The line is already escaped, so its only control sequences are a page's colours. */
static void put_line(const struct screen *screen, int row, const char *line, attr_t whole)
{
	enum style style = STYLE_PLAIN;

	move(row, 0);
	for (size_t len; *line && getcury(stdscr) == row; line += len) {
		line = style_take(line, &style);
		len = strcspn(line, "\033");
		attrset((int)(whole ? whole : attribute_of(screen, style)));
		for (size_t i = 0; i < len && getcury(stdscr) == row && getcurx(stdscr) < COLS - 1;
		     i++)
			addch((unsigned char)line[i]);
	}
	attrset((int)whole);
	while (whole && getcury(stdscr) == row && getcurx(stdscr) < COLS - 1)
		addch(' ');
	attrset(A_NORMAL);
}

static void put_text(const struct screen *screen, int row, const char *text, attr_t whole)
{
	scoped(buf_release) struct buf escaped = { 0 };

	escape_terminal(&escaped, text);
	put_line(screen, row, buf_text(&escaped), whole);
}

static void put_title(const struct screen *screen)
{
	const struct browser *browser = screen->browser;
	const char *filter = browser->levels[browser->depth].filter;
	scoped(buf_release) struct buf line = { 0 };

	buf_puts(&line, browser->is_live ? "LIVE  " : "PAST  ");
	put_time_range(&line, browser->shown_since, browser->shown_until);
	buf_printf(&line, " (%s)  ",
		   show_duration(browser->shown_until - browser->shown_since).text);
	browser_put_trail(browser, &line);
	if (*filter)
		buf_printf(&line, "  filter: %s", filter);
	put_text(screen, 0, buf_text(&line), A_REVERSE);
}

static void put_list(struct screen *screen, int top)
{
	struct browser *browser = screen->browser;
	struct level *level = &browser->levels[browser->depth];
	size_t rows = (size_t)(screen->rows = MAX(LINES - 2 - top, 1));
	size_t count = browser->lines.len;

	/* In a code listing, the cursor is the first visible line. */
	level->cursor = MIN(level->cursor, count - MIN(count, browser->titles ? 1 : rows));
	level->scroll = browser->titles ? MIN(level->scroll, level->cursor) : level->cursor;
	level->scroll = MAX(level->scroll + rows, level->cursor + 1) - rows;
	for (size_t i = level->scroll; i < MIN(count, level->scroll + rows); i++)
		put_line(screen, top++, browser->lines.at[i],
			 browser->titles && i == level->cursor ? A_REVERSE : 0);
}

static void draw(struct screen *screen)
{
	const struct browser *browser = screen->browser;
	int row = 1;

	erase();
	put_title(screen);
	for (size_t i = 1; i < browser->header.len; i++)
		put_line(screen, row++, browser->header.at[i], 0);
	row++;
	if (browser->titles)
		put_line(screen, row++, browser->titles, 0);
	put_list(screen, row);
	put_text(screen, LINES - 2, screen->said ?: browser->trouble ?: "", attribute_of(screen, STYLE_WARM));
	put_text(
		screen, LINES - 1,
		browser->depth == AT_CODE
			? "a assembly  c callers  Esc back  Left/Right time  / filter  ? help  q quit"
			: "Enter open  Left/Right time  g go to  i incident  b group  ? help  q quit",
		A_REVERSE);
	refresh();
}

/* Waits for a key. Returns ERR if `news` reports a new slice first, and 'q' if the terminal is
 * gone. */
static int next_key(int news)
{
	struct pollfd awaited[] = { { STDIN_FILENO, POLLIN, 0 }, { news, POLLIN, 0 } };
	char events[4096];
	int key;

	while ((key = getch()) == ERR) {
		if (awaited[0].revents & (POLLHUP | POLLERR | POLLNVAL))
			return 'q';
		if (awaited[1].revents) {
			poll(awaited, 1, REFRESH_PAUSE / MILLISECOND);
			while (read(news, events, sizeof(events)) > 0)
				continue;
			return ERR;
		}
		poll(awaited, ARRAY_LEN(awaited), -1);
	}
	return key;
}

static bool is_enter(int key)
{
	return key == '\n' || key == '\r' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == '\b' || key == 127;
}

/* Prompts for a line of text. Returns false if the user cancels. */
static bool ask(struct screen *screen, const char *question, char *answer, size_t size)
{
	for (size_t len = 0;; answer[len] = 0) {
		scoped(free_pointer) char *line = eformat("%s: %.*s_", question, (int)len, answer);

		put_text(screen, LINES - 1, line, A_BOLD);
		int key = next_key(-1);

		answer[len] = 0;
		if (is_enter(key) || key == ESCAPE || !isatty(STDIN_FILENO))
			return is_enter(key);
		if (is_backspace(key))
			while (len && ((unsigned char)answer[--len] & 0xc0) == 0x80)
				continue;
		else if (key >= ' ' && key <= UINT8_MAX && len + 1 < size)
			answer[len++] = (char)key;
	}
}

static void say_trouble(struct screen *screen, struct error *err)
{
	if (err)
		screen->said = eformat("%s%s%s", text_after(err->text, "--since: ") ?: err->text,
				       err->remedy ? "; " : "", err->remedy ?: "");
	error_free(err);
}

static void go_to(struct screen *screen)
{
	char when[128] = "";

	if (!ask(screen, "Go to (03:10, yesterday 15:00, -2h or a mark)", when, sizeof(when)) ||
	    !*when)
		return;
	say_trouble(screen, browser_go_to(screen->browser, when));
}

static void show_help(const struct screen *screen)
{
	erase();
	for (size_t i = 0; i < ARRAY_LEN(help); i++)
		put_line(screen, (int)i, help[i], 0);
	next_key(-1);
}

static bool moves_cursor(const struct screen *screen, int key, size_t *cursor)
{
	size_t page = (size_t)screen->rows;

	if (key == KEY_UP || key == 'k' || key == KEY_PPAGE)
		*cursor -= MIN(*cursor, key == KEY_PPAGE ? page : 1);
	else if (key == KEY_DOWN || key == 'j' || key == KEY_NPAGE || key == ' ')
		*cursor += key == KEY_NPAGE || key == ' ' ? page : 1;
	else if (key == KEY_HOME || key == KEY_END)
		*cursor = key == KEY_HOME ? 0 : screen->browser->lines.len;
	else
		return false;
	return true;
}

/* Handles a key. Returns true if the browser needs to reload. */
static bool handle_key(struct screen *screen, int key)
{
	struct browser *browser = screen->browser;
	struct level *level = &browser->levels[browser->depth];
	enum code_form form = key == 'a' ? SHOWS_ASSEMBLY : SHOWS_CALLERS;

	if (moves_cursor(screen, key, &level->cursor))
		return false;
	if (is_enter(key))
		return browser_enter(browser);
	if ((key == ESCAPE || is_backspace(key)) && !*level->filter)
		return browser_leave(browser);
	switch (is_backspace(key) ? ESCAPE : key) {
	case '/':
	case ESCAPE:
		if (key != '/' || !ask(screen, "Filter", level->filter, sizeof(level->filter)))
			*level->filter = 0;
		level->cursor = 0;
		return true;
	case KEY_LEFT:
	case KEY_RIGHT:
		browser_step(browser, key == KEY_LEFT ? -1 : 1);
		return true;
	case '+':
	case '=':
	case '-':
		browser_resize(browser, key != '-');
		return true;
	case 'l':
		return browser->is_live = true;
	case 'g':
		go_to(screen);
		return true;
	case 'i':
		say_trouble(screen, browser_go_to_incident(browser));
		return true;
	case 'b':
		browser_regroup(browser);
		return true;
	case 'a':
	case 'c':
		browser->form =
			browser->form == form && browser->depth == AT_CODE ? SHOWS_SOURCE : form;
		browser->levels[AT_CODE].cursor = 0;
		return browser->depth == AT_CODE ||
		       (browser->depth == AT_SYMBOLS && browser_enter(browser));
	case '?':
	case 'h':
		show_help(screen);
		return false;
	default:
		return key == ERR && browser->is_live;
	}
}

static void prepare_terminal(struct screen *screen)
{
	cbreak();
	noecho();
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(50);
	curs_set(0);
	screen->has_colour = screen->has_colour && has_colors() && start_color() == OK &&
			     use_default_colors() == OK;
	if (!screen->has_colour)
		return;
	init_pair(STYLE_HOT, COLORS > 166 ? 160 : COLOR_RED, -1);
	init_pair(STYLE_WARM, COLORS > 166 ? 166 : COLOR_MAGENTA, -1);
	init_pair(STYLE_ASIDE, COLORS > 166 ? 32 : COLOR_CYAN, -1);
}

struct error *screen_run(struct browser *browser, bool has_colour)
{
	struct screen screen = { .browser = browser, .has_colour = has_colour };
	scoped(free_pointer) char *log = eformat("%s/log", browser->query->selection.directory);
	scoped(fd_close) int news = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);

	setlocale(LC_CTYPE, "");
	SCREEN *terminal = newterm(NULL, stdout, stdin);

	if (!terminal)
		return error_remedy(
			error_failed("the terminal '%s' is not known here", getenv("TERM") ?: ""),
			"set TERM, for example to xterm-256color");
	prepare_terminal(&screen);
	if (inotify_add_watch(news, log, IN_MODIFY | IN_CREATE) < 0 && browser->is_live)
		screen.said =
			estrdup("new slices cannot be watched for here; press l to fetch them");
	browser_load(browser);
	for (int key; draw(&screen), (key = next_key(browser->is_live ? news : -1)) != 'q';) {
		if (key != ERR)
			free(TAKE(screen.said));
		if (handle_key(&screen, key))
			browser_load(browser);
	}
	free(screen.said);
	endwin();
	delscreen(terminal);
	return NULL;
}

#endif
