"""Files of one JSON object a line, however they were compressed, encoded or ended."""

import bz2
import codecs
import gzip
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from typing import IO, Any, TypeVar

import orjson

from harness.errors import FileError

T = TypeVar("T")
Record = dict[str, Any]

MAX_LINE_BYTES = 64 * 2**20
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz")
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


class BadRecordError(ValueError):
    """What is wrong with a record and how to mend it. The reader adds the file and line."""


def encoding_of(start: bytes) -> str:
    """The Unicode encoding that the first four bytes of a file show, by their BOM or their zeros."""
    return json.detect_encoding(start)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[IO[bytes], IO[str]]]:
    """The file as stored, for its position, and as text."""
    with ExitStack() as stack:
        try:
            stored = stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise FileError(path, None, f"cannot be read ({error.strerror}). Check the path.") from error
        for magic, decompress in _DECOMPRESSORS.items():
            if stored.peek(8).startswith(magic):
                stream = stack.enter_context(decompress(stored))
                break
        # Escaping lets a wrong byte be reported at its own line, not where the decoder's buffer began.
        yield stored, io.TextIOWrapper(stream, encoding_of(stream.peek(4)[:4]), errors="surrogateescape")


def read_lines(path: Path, advance: Callable[[float], None] | None = None) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number. `advance` is told of the stored bytes consumed."""
    number = position = 0
    try:
        with _opened(path) as (stored, text):
            for number in count(1):
                line = text.readline(MAX_LINE_BYTES)
                if advance and (not line or number % 256 == 0):
                    advance(stored.tell() - position)
                    position = stored.tell()
                if not line:
                    return
                if len(line) == MAX_LINE_BYTES:
                    limit = f"{MAX_LINE_BYTES // 2**20} MiB"
                    raise FileError(path, number, f"the line is over {limit}. Put each record on its own line.")
                # Files joined with `cat` have a BOM at the start of each part.
                line = line.removeprefix(codecs.BOM_UTF8.decode())
                if line and not line.isspace():
                    yield number, line
    except (EOFError, zlib.error, lzma.LZMAError, OSError, UnicodeError) as error:
        problem = f"the file is cut short or damaged ({error}). Download or copy it again."
        raise FileError(path, number or None, problem) from error


def parse_record(line: str) -> Record:
    try:
        record = orjson.loads(line)
    except orjson.JSONDecodeError:
        record = _parse_leniently(line)
    if not isinstance(record, dict):
        raise BadRecordError(f"expected a JSON object, found {type(record).__name__}. Write one object a line.")
    return record


def _parse_leniently(line: str) -> Any:
    """Accept what Python writes but strict JSON forbids: NaN, and half of a surrogate pair."""
    try:
        line.encode()
    except UnicodeEncodeError as error:
        byte = ord(line[error.start]) & 0xFF
        raise BadRecordError(f"byte 0x{byte:02X} is not UTF-8. Save the file as UTF-8.") from error
    try:
        return json.loads(json.dumps(json.loads(line), ensure_ascii=False).encode(errors="replace"))
    except RecursionError as error:
        raise BadRecordError("the record is nested too deeply. Flatten it.") from error
    except ValueError as error:
        cause = f"{error.msg}, column {error.pos + 1}" if isinstance(error, json.JSONDecodeError) else error
        raise BadRecordError(
            f"not valid JSON ({cause}). Each line must be one whole object; was the file cut short or indented?"
        ) from error


def parse_line(path: Path, number: int, line: str, parse: Callable[[Record], T]) -> T:
    try:
        return parse(parse_record(line))
    except BadRecordError as error:
        raise FileError(path, number, str(error)) from error


def read_records(
    path: Path, parse: Callable[[Record], T], advance: Callable[[float], None] | None = None
) -> Iterator[tuple[int, T]]:
    """What `parse` makes of each record, with its line number."""
    for number, line in read_lines(path, advance):
        yield number, parse_line(path, number, line, parse)


def read_text(path: Path) -> str:
    """A small file as text, such as a config."""
    try:
        stored = path.read_bytes()
        return stored.decode(encoding_of(stored[:4]))
    except OSError as error:
        raise FileError(path, None, f"cannot be read ({error.strerror}). Check the path.") from error
    except UnicodeDecodeError as error:
        line = stored.count(b"\n", 0, error.start) + 1
        raise FileError(path, line, f"byte 0x{stored[error.start]:02X} is not UTF-8. Save it as UTF-8.") from error
