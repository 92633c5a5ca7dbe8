"""everprof top, following a daemon."""

from support.terminal import Terminal


def test_it_follows_the_daemon_down_to_the_code(lab):
    program = lab.compile("service", "service.c")
    lab.start("--slice", "500ms")
    terminal = Terminal(lab)
    assert "service" not in terminal.shows("^LIVE").split("samples ")[-1]
    lab.spawn(program, 600)
    terminal.shows(r"image\n[^\n]*/service\n")
    terminal.shows(r"by image > service.* validate\n", "Enter")
    terminal.shows(r"filter: valid.*symbol\n[^\n]* validate\n\n", "/", "valid", "Enter")
    terminal.shows(r"\d+\.\d\d[^\n]*BURNER\(validate\)", "Enter")
    terminal.shows(r"0x\w+ +(mov|add)", "a")
    terminal.shows(r"validate\n[^\n]* main\n", "c")
    terminal.shows(r"by app", "b")
    terminal.tmux("resize-window", "-x", 20, "-y", 4)
    terminal.shows("^LIVE")
    terminal.quit()
