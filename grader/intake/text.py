"""Turns bytes into text. Every file, and every name in a zip, that a user gives us is decoded here."""

import json
import re
import tokenize
from typing import Literal

# The encodings that each kind of program saves in. A few names are too little text to choose among more.
_CANDIDATES = {
    "table": "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be cp1252 mac_roman gb18030 cp932 cp949 cp1250 cp1251",
    "zip": "utf-8 cp850 cp852 cp866 cp932 cp949 gb18030",
}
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
    # Only the coding line is wanted: tokenize would also refuse a comment in a local code page.
    lines = data[:1000].decode("ascii", "ignore").encode().splitlines(keepends=True)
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


def detect_encoding(data: bytes, kind: Literal["table", "zip"]) -> str:
    """The likeliest encoding of bytes that do not declare one. Only staff install the detector."""
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_CANDIDATES[kind].split())
    return found["encoding"] or "utf-8"
