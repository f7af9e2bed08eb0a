"""The line that long work shows on a terminal or in a notebook."""

import os
import sys


class Line:
    def __init__(self) -> None:
        is_terminal = sys.stderr is not None and sys.stderr.isatty() and os.environ.get("TERM") != "dumb"
        self._is_seen = is_terminal or type(sys.stderr).__module__.startswith("ipykernel")
        self._text = ""

    def show(self, status: str, seconds: int) -> None:
        self._draw(f"{status[:70]}, {seconds} s")

    def erase(self) -> None:
        self._draw("", end="\r")

    def _draw(self, text: str, end: str = "") -> None:
        if self._is_seen and text != self._text:
            # Notebooks know no code that erases a line.
            print(f"\r{text:{len(self._text)}}", end=end, file=sys.stderr, flush=True)
            self._text = text
