"""Decoding bytes of an unknown encoding."""

import codecs
import itertools
import json
import logging
from collections.abc import Iterable, Iterator

from procab._util import InputError
from procab.io.files import check_unpacked_size

MAX_NESTING_DEPTH = 32  # of JSON objects and XML elements
# This many bytes at the start of a file are enough to tell its format.
SNIFF_BYTES = 4096

logging.getLogger("bs4.dammit").setLevel(logging.ERROR)


def decode(content: bytes) -> str:
    """Decode by the byte order mark if there is one, else as UTF-8 or failing that Windows-1252."""
    if content.isascii():  # Most logs are, and are spared a slow import.
        return content.decode()
    from bs4.dammit import UnicodeDammit

    # Latin-1 has the five bytes that Windows-1252 lacks, so two names never become one.
    encodings = ["utf-8", "windows-1252", "latin-1"]
    return UnicodeDammit(content, user_encodings=encodings).unicode_markup or ""


def without_byte_order_mark(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Drop the mark, and convert UTF-16 and UTF-32 to UTF-8, in which a byte can end a line."""
    head = next(blocks, b"")
    blocks = itertools.chain([head.removeprefix(codecs.BOM_UTF8)], blocks)
    if (encoding := json.detect_encoding(head)) in ("utf-16", "utf-32"):
        return map(str.encode, codecs.iterdecode(blocks, encoding, "replace"))
    return blocks


def line_blocks(blocks: Iterable[bytes], name: str, live_limit: int = 0) -> Iterator[bytes]:
    """Convert blocks of bytes to blocks of whole lines in UTF-8, each ended by a line feed.

    A live stream has a `live_limit`: the bytes to keep of an overlong line. Its lines are
    yielded as soon as they end, and decoded one by one, so that none depends on the next.
    """
    unfinished = bytearray()
    follows_return = False
    for raw in without_byte_order_mark(iter(blocks)):
        block = raw.removeprefix(b"\n") if follows_return else raw
        follows_return = raw.endswith(b"\r")
        if b"\r" in block:
            block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if end := block.rfind(b"\n") + 1:
            lines = b"".join([unfinished, memoryview(block)[:end]])
            yield b"".join(map(_to_utf8, lines.splitlines(True) if live_limit else [lines]))
            unfinished.clear()
        unfinished += block[end:]
        if live_limit:
            del unfinished[live_limit:]
        check_unpacked_size(name, len(unfinished), limit=len(unfinished))
    # A logger that loses power may leave NULs at the end of its file.
    if last_line := bytes(unfinished).rstrip(b"\0"):
        yield _to_utf8(last_line + b"\n")


def _to_utf8(lines: bytes) -> bytes:
    # Files that were joined have a byte order mark in the middle.
    return lines if lines.isascii() else decode(lines).replace("\ufeff", "").encode()


def checked_text(content: bytes, name: str) -> str:
    """Decode a file, and refuse one that is binary."""
    # A logger that loses power may leave NULs at the end of its file.
    text = decode(content).rstrip("\0")
    refuse_binary("\0" in text, name)
    return text


def refuse_binary(has_nul: bool, name: str) -> None:
    if has_nul:
        raise InputError(f"{name} is not a text file: it holds NUL bytes. Save it as CSV in UTF-8.")
