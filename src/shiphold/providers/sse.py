"""Finds the events in a server-sent stream, without changing a byte of it."""


class EventSplitter:
    __slots__ = ("_data", "_lines", "_partial", "held")

    def __init__(self) -> None:
        self.held = 0  # bytes of an event that has not ended yet
        self._partial: list[bytes] = []
        self._lines: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[tuple[bytes, bytes]]:
        """The events that `chunk` completes: each one's bytes, and the data in them."""
        self.held += len(chunk)
        if self._partial:
            self._partial.append(chunk)
            if not (b"\n" in chunk or b"\r" in chunk or self._partial[-2].endswith(b"\r")):
                return []
            chunk = b"".join(self._partial)
            self._partial = []
        lines = chunk.splitlines(keepends=True)
        # A last line that ends in CR waits too, since its LF may be in the next chunk.
        if lines and not chunk.endswith(b"\n"):
            self._partial.append(lines.pop())
        events = []
        for line in lines:
            self._lines.append(line)
            if line.startswith(b"data:"):
                self._data.append(line[5:])
            elif line[0] in b"\r\n":
                events.append(self._take())
        return events

    def finish(self) -> tuple[bytes, bytes]:
        """Whatever came after the last whole event."""
        rest = b"".join(self._partial)
        self._partial = []
        self._lines.append(rest)
        if rest.startswith(b"data:"):
            self._data.append(rest[5:])
        return self._take()

    def _take(self) -> tuple[bytes, bytes]:
        raw, data = b"".join(self._lines), b"".join(self._data)
        self._lines, self._data = [], []
        self.held -= len(raw)
        return raw, data.strip()
