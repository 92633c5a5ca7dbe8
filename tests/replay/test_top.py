"""everprof top, in tmux."""

import re
import time

from support.histories import MARKUP, History, build
from support.simulator import START
from support.terminal import Terminal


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
    lab.machine.record(lab.compile("actor", "actor.c"))
    assert "everprof report" in lab.everprof("top", status=1).stderr


def test_the_title_spans_the_samples_that_are_shown(lab):
    lab.machine.start("-F", 10).launch(lab.compile("actor", "actor.c")).run(ms=120_000)
    lab.machine.stop()
    terminal = Terminal(lab)
    title = r"^PAST[^\n]*13:30 [^\n]*14:40[^\n]* \(70 s\)"
    terminal.shows(title + ".*700 samples", "g", f"@{START + 17}", "Enter")
    terminal.quit()
