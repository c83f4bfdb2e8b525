"""Text files in the encodings that editors and spreadsheets save."""

import io
from pathlib import Path
from typing import TextIO

# The first that fits is taken. Ranked by likeness to a language, a short file with two accents passes for Thai.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_EXAMINED = 2**20  # bytes


def check_size(path: Path, size: int, most: int, what: str) -> None:
    if size > most:
        raise ValueError(f"{path} is past the limit of {most // 2**20} MiB for {what}")


class TextFile:
    """A file of at most `most` bytes, which can be read many times. `what` it holds is for messages."""

    def __init__(self, path: Path, most: int, what: str, encoding: str | None = None, advice: str = "") -> None:
        from charset_normalizer import from_bytes

        check_size(path, path.stat().st_size, most, what)
        with path.open("rb") as file:
            start = file.read(_EXAMINED if path.is_file() else most + 1)
        check_size(path, len(start), most, what)
        self.path, self._piped = path, None if path.is_file() else start
        if len(start) >= _EXAMINED:
            start = start[: (max(map(start.rfind, b"\r\n")) + 1) // 2 * 2]  # at a line's end, to cut no character
        is_given = encoding is not None
        if encoding is None:
            wide = b"\0" in start  # any even number of bytes would pass for UTF-16
            known = _ENCODINGS + ["utf_16_le", "utf_16_be"] * wide
            found = from_bytes(start, 1, 4096, threshold=2, cp_isolation=known, preemptive_behaviour=False)
            if not found:
                raise ValueError(
                    f"{path} is not text in UTF-8, UTF-16 or Windows-1252, so it cannot be read as {what}; "
                    f"save it as text in one of them{advice}"
                )
            encoding = min(found, key=lambda match: (wide * match.chaos, known.index(match.encoding))).encoding
        else:
            try:
                start.decode(encoding), "".encode(encoding)
            except LookupError:
                raise ValueError(f"unknown encoding {encoding!r}; examples are cp1251, gbk and shift_jis") from None
            except UnicodeError as error:
                raise ValueError(f"{path} is not in the encoding {encoding!r}: {error}") from None
        self.encoding, self.is_in_doubt = encoding, encoding == "cp1252" and not is_given

    def open(self) -> TextIO:
        binary = self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
        stream = io.TextIOWrapper(binary, self.encoding, errors="replace")
        if stream.read(1) != "\N{BYTE ORDER MARK}":
            stream.seek(0)
        return stream
