"""Types at the debugger's prompt in Wine's console: completion, the arrow keys, history and colour. Its argument is oclemu.exe."""

import os
import pty
import re
import sys
import termios
import time
import tty
from pathlib import Path

KERNEL = Path(__file__).resolve().parents[2] / "kernels/saxpy.cl"
LEFT, UP = "\x1b[D", "\x1b[A"
# What is typed, and what must follow on the screen.
STEPS = [
    ("", r"\(oclemu\)"),
    ("ru\t\r", r"(?s)\x1b\[91merror\[out-of-bounds\].*\(oclemu\)"),
    (f"print 1+3{LEFT}{LEFT}0\r", r"(?s)\$1\S* = 13.*\(oclemu\)"),
    (f"{UP}00\r", r"(?s)\$2\S* = 310.*\(oclemu\)"),
]

child, terminal = pty.fork()
if child == 0:
    os.environ.pop("NO_COLOR", None)
    words = ["timeout", "--foreground", "100", "wine", sys.argv[1], "debug", str(KERNEL), "--global", "8", "--arg", "x=zeros:7"]
    os.execvpe(words[0], words, os.environ | {"TERM": "xterm"})
termios.tcsetwinsize(terminal, (40, 120))
for typed, wanted in STEPS:
    # Wine takes the terminal over only when the program first reads.
    while typed and termios.tcgetattr(terminal)[tty.LFLAG] & termios.ICANON and os.waitpid(child, os.WNOHANG) == (0, 0):
        time.sleep(0.05)
    os.write(terminal, typed.encode())
    screen = b""
    while not re.search(wanted, screen.decode(errors="replace")):
        try:
            screen += os.read(terminal, 4096)
        except OSError:
            sys.exit(f"after {typed!r}, expected {wanted!r} in {screen!r}")
os.write(terminal, b"quit\r")
os.waitpid(child, 0)
print("ok: colour and line editing")
