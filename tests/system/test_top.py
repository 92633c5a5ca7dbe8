"""everprof top, in tmux."""

import re
import time

from histories import MARKUP, History, build
from support import wait_until


class Terminal:
    def __init__(self, lab, *words):
        self.lab = lab
        script = '"$@"; echo "exit $?"; stty -a | grep -o " echo "; read line'
        self.tmux(
            "new-session",
            "-d",
            "-x",
            120,
            "-y",
            30,
            "sh",
            "-c",
            script,
            "-",
            lab.program,
            "top",
            *words,
        )
        lab.exits.callback(self.tmux, "kill-server")

    def tmux(self, *words):
        return self.lab.call(
            "tmux", "-f", "/dev/null", "-S", "tmux", *words, env={"LANG": "C.UTF-8"}
        ).stdout

    def shows(self, pattern, *keys):
        for key in keys:
            self.tmux("send-keys", key)
        try:
            wait_until(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.S), pattern)
        except TimeoutError:
            raise AssertionError(self.tmux("capture-pane", "-p")) from None
        return self.tmux("capture-pane", "-p")

    def quit(self):
        self.shows("exit 0\n echo", "q")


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


def test_it_steps_through_the_past(lab):
    history = History(lab)
    history.start(build(lab))
    start = history.live(3, {"f1": 1}).live(3, {"f2": 1}).live(80, {"f3": 1}, samples=10).store()
    terminal = Terminal(lab, "--since", f"@{start + 3.01:.2f}", "--until", f"@{start + 5.99:.2f}")
    terminal.shows(r"^PAST.*3,000 +100.00")
    assert " f1" not in terminal.shows(r" f2\n", "Enter")
    assert " f2" not in terminal.shows(r" f1\n", "Left")
    terminal.shows(r" f2\n", "Right")
    terminal.shows(re.escape(MARKUP), "Enter")
    terminal.shows(r"symbol\n", "BSpace")
    terminal.shows(r"neither a time nor a mark", "g", "nonsense", "Enter")
    clock = time.strftime("%F %T", time.gmtime(start + 10))
    assert " f2" not in terminal.shows(rf"^PAST  {clock}.* f3\n", "g", clock, "Enter")
    terminal.shows(r"\(5 min\).* f1\n", "+")
    terminal.shows("Any key", "?")
    terminal.shows("^PAST", "x")
    terminal.quit()


def test_without_a_terminal_it_says_what_to_use(lab):
    lab.record(lab.compile("actor", "actor.c"), "burn", 0.05)
    assert "everprof report" in lab.everprof("top", status=1).stderr
