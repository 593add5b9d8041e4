"""A stream as lines, however it was typed or saved, without waiting for more than one."""

import codecs
import io
import re
import sys
from collections.abc import Iterator

MAX_TEXT = 1000  # characters in a line, and so in a position or a move
_CHUNK = 1 << 16


def _text(source: object) -> Iterator[str]:
    if not isinstance(source, io.BufferedIOBase):
        return
    chunk = source.read1(_CHUNK)
    wide = chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    decoder = codecs.getincrementaldecoder("utf-16" if wide else "utf-8-sig")("replace")
    while chunk:
        yield decoder.decode(chunk)
        chunk = source.read1(_CHUNK)
    yield decoder.decode(b"", final=True)


def waiting_lines(source: object = None, limit: int = MAX_TEXT) -> Iterator[list[str]]:
    """Batches of the lines that have arrived in a binary file, by default standard input.

    An oversized line is handed over at once, cut just past the limit, and its rest is dropped.
    """
    partial, dropping, after_return = "", False, False
    for text in _text(source or getattr(sys.stdin, "buffer", None)):
        fresh = text.removeprefix("\n") if after_return else text
        after_return = text.endswith("\r")
        *lines, partial = re.split(r"\r\n|\r|\n", partial + fresh)
        if dropping:
            lines, partial, dropping = lines[1:], partial if lines else "", not lines
        if len(partial) > limit:
            lines, partial, dropping = [*lines, partial[: limit + 1]], "", True
        if lines:
            yield lines
    if partial:
        yield [partial]
