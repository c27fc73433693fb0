"""Turns bytes into text. Every file, and every name in a zip, that a user gives us is decoded here."""

import json
import re
import tokenize
from typing import Literal

# The code pages in which Windows and macOS save each kind of file.
_CANDIDATES = {
    "table": "mac_roman cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256 cp1257 cp932 cp949 cp950 gb18030",
    "zip": "cp850 cp852 cp866 cp932 cp949 cp950 gb18030",
}
# Names are weak evidence: Spanish ones pass for Czech, and Chinese ones for Korean. These weights settle
# a near tie, and the floor lets them do so where every confidence is near 0.
_WEIGHTS = {"cp1252": 1.6, "cp850": 1.6, "cp949": 0.4}
_FLOOR = 0.005
_CLEAR_LEAD = 2  # how many times likelier than the next the best reading must be, over all of its words
# Codecs such as unicode-escape and punycode change these bytes. They are not for files, and some are slow.
_PLAIN_ASCII = "#+-\\u0041\n"


def unicode_text(data: bytes) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32. Bytes that do not decode become U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


def as_utf8(data: bytes) -> bytes:
    """A file in UTF-16 or UTF-32, or with a byte-order mark, as plain UTF-8. Any other is not copied."""
    return data if json.detect_encoding(data) == "utf-8" else unicode_text(data).encode()


def script_text(data: bytes) -> str:
    """The text of a script, by its coding line as Python reads it. Raises ValueError if that is unusable."""
    if json.detect_encoding(data) != "utf-8":
        return unicode_text(data)
    # Only the coding line is wanted: tokenize would also refuse a NUL, or a comment in a local code page.
    lines = data[:1000].decode("ascii", "ignore").encode().replace(b"\0", b"").splitlines(keepends=True)
    try:
        encoding, _ = tokenize.detect_encoding(iter(lines).__next__)
        if _PLAIN_ASCII.encode().decode(encoding) != _PLAIN_ASCII:
            raise ValueError(f"{encoding} is not an encoding for files")
    except (SyntaxError, LookupError) as error:
        raise ValueError(str(error)) from error
    return data.decode(encoding, "replace")


def name_text(name: bytes, encoding: str = "utf-8") -> str:
    """The name of a file. A byte that does not decode is written as %E9, so that two names stay two."""
    text = name.decode(encoding, "surrogateescape")
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:X}", text)


def likely_encodings(data: bytes, kind: Literal["table", "zip"]) -> list[str]:
    """The encoding of bytes that declare none, or the two likeliest if they are too few to tell.

    It is empty if they are not text. Only staff install the detector.
    """
    if _decoded(data, unicode := json.detect_encoding(data)) is not None:
        return [unicode]
    if unicode != "utf-8":  # it begins as Unicode, and then is not
        return []
    import chardet

    # Only the words beyond ASCII tell code pages apart: the rest, such as emails, would drown them.
    words = [word for word in re.findall(rb"[0-9@-\xff]+", data) if not word.isascii()]
    guesses = chardet.detect_all(
        b" ".join(words),
        ignore_threshold=True,
        include_encodings=_CANDIDATES[kind].split(),
        compat_names=False,
    )
    scores = {
        name: (guess["confidence"] + _FLOOR) * _WEIGHTS.get(name, 1)
        for guess in guesses
        if (name := guess["encoding"])
    }
    # Code pages that give the same text are one reading.
    readings = {_decoded(data, name): name for name in sorted(scores, key=scores.__getitem__)}
    readings.pop(None, None)
    best = sorted(readings.values(), key=scores.__getitem__, reverse=True)[:2]
    is_close = len(best) > 1 and scores[best[0]] / scores[best[1]] < _CLEAR_LEAD ** (1 / len(set(words)))
    return best if is_close else best[:1]


def _decoded(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeError:
        return None
