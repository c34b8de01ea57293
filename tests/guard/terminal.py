"""Types at an interactive shell that runs `pawl guard`. With the argument `agent`, it is the guarded program."""

import fcntl
import os
import pty
import select
import signal
import struct
import sys
import termios

TIMEOUT_SECONDS = 240


def agent() -> None:
    signal.signal(signal.SIGINT, lambda *_: os.write(1, b"<interrupted>"))
    signal.signal(signal.SIGWINCH, lambda *_: os.write(1, b"<%d columns>" % os.get_terminal_size().columns))
    signal.signal(signal.SIGCONT, lambda *_: os.write(1, b"<continued>"))
    with open("/dev/tty", "w") as terminal:
        terminal.write("<ready>")
    while (word := input()) != "quit":
        if word == "suspend":
            # As a full-screen program does, which reads Ctrl-Z itself.
            os.kill(0, signal.SIGTSTP)
        os.write(1, f"<read {word}>".encode())
    sys.exit(5)


class Shell:
    def __init__(self) -> None:
        self.pid, self.terminal = pty.fork()
        if self.pid == 0:
            for number in [signal.SIGINT, signal.SIGTSTP, signal.SIGHUP]:
                signal.signal(number, signal.SIG_DFL)
            env = os.environ | {"PS1": "<prompt>", "PYTHON": sys.executable, "DRIVER": __file__}
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], env)
        self.seen, self.place = b"", 0

    def type(self, keys: str, *expected: str) -> None:
        os.write(self.terminal, keys.encode())
        for words in expected:
            while (found := self.seen.find(words.encode(), self.place)) < 0:
                assert select.select([self.terminal], [], [], TIMEOUT_SECONDS)[0], f"no {words} in {self.seen!r}"
                self.seen += os.read(self.terminal, 4096)
            self.place = found + len(words)


def main() -> None:
    shell, guard = Shell(), '"$PAWL" guard -- "$PYTHON" "$DRIVER" agent'
    shell.type("", "<prompt>")
    # The second has a wrapper in the same job, as `npx` is.
    for columns, command in [(111, guard), (122, f"sh -c '{guard}; exit $?'")]:
        shell.type(command + "\n", "<ready>")
        shell.type("one\n", "<read one>")
        fcntl.ioctl(shell.terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 30, columns, 0, 0))
        shell.type("", f"<{columns} columns>")
        if command == guard:
            shell.type("\x03", "<interrupted>")
            shell.type("\x1a", "Stopped", "<prompt>")
            shell.type("fg\n", "<continued>")
        shell.type("suspend\n", "Stopped", "<prompt>")
        shell.type("fg\n", "<read suspend>")
        shell.type("quit\n", "<prompt>")
        shell.type('echo "<status $?>"\n', "<status 5>")
    assert shell.seen.count(b"<interrupted>") == 1, f"Ctrl-C came twice: {shell.seen!r}"

    shell.type('"$PAWL" guard -- sh -c \'echo "<$((1+1))>"; exec sleep 600\'\n', "<2>")
    shell.type("\x03", "<prompt>")
    shell.type('echo "<status $?>"\n', "<status 130>")
    os.close(shell.terminal)
    os.waitpid(shell.pid, 0)


if __name__ == "__main__":
    agent() if sys.argv[1:] == ["agent"] else main()
