"""everprof top in a terminal of tmux's."""

import re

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
        self.shows("^(LIVE|PAST)")  # until then, the terminal would echo what is typed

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
