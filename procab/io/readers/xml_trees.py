"""Parsing XML as loggers write it, a piece at a time, and taking columns from the trees."""

import html
import re
from collections.abc import Iterator, Mapping
from functools import cache

from lxml import etree

from procab._util import InputError
from procab.io.files import MAX_UNPACKED_BYTES, check_unpacked_size
from procab.io.readers.text import MAX_NESTING_DEPTH, decode, without_byte_order_mark

Element = etree._Element

# The tree of a piece of this size fits in the processor's cache.
PIECE_BYTES = 2**18
# A piece ends before a point, so that none is divided.
POINT_START = re.compile(rb"<(?:[\w.-]++:)?(?:trkpt|rtept|wpt|Trackpoint)\b")
DECLARATION = b"<?xml "
# A cell that is repeated for each point is cut to this length, so that tables stay small.
MAX_NAME_CHARACTERS = 500
# This root may hold several documents. Within it no entity can be defined.
ROOT = b"<file>"
# This element is put after each piece. Its ancestors are those that are still open.
END = "end-of-piece"
# Declarations, prefixes and default namespaces are removed, so that names are plain.
REMOVED = {
    re.compile(rb"<\?xml\s[^<>]*>"): b"",
    re.compile(rb"<!DOCTYPE[^<>]*>"): b"",
    re.compile(rb"<[\w.-]++:"): b"<",
    re.compile(rb"</[\w.-]++:"): b"</",
    re.compile(rb"xmlns\s*=(?=\s*[\"'][^<>]*>)"): b"namespace=",
}
# It lies between cells, since it is one of the control characters that become spaces.
SEPARATOR = "\x7f"
CONTROLS = bytes([*range(1, 9), 11, 12, *range(14, 32), ord(SEPARATOR)])
WITHOUT_CONTROLS = bytes.maketrans(CONTROLS, b" " * len(CONTROLS))
REFERENCE_OR_CDATA = re.compile(rb"(&(?:#?\w{1,32};)?)|<!\[CDATA\[.*?(?:]]>|\Z)", re.DOTALL)
TOO_DEEP = etree.XPath("/file" + "/*" * (MAX_NESTING_DEPTH + 1))
# The errors that only say that the text ends early. After any other, points may be lost.
UNFINISHED = {f"ERR_{part}_NOT_FINISHED" for part in ("TAG", "CDATA", "COMMENT")}


def parse_pieces(blocks: Iterator[bytes], name: str) -> Iterator[Element]:
    """Yield a tree for each piece of a file, in which the open elements are `continued`."""
    opening = ROOT
    held = bytearray()
    lines_before = 0
    can_divide = True
    for text in _slices(blocks):
        # A logger that starts again may have left the document before this one unfinished.
        if text.startswith(DECLARATION) and b">" in held:
            yield _parse_last(opening + held, name, lines_before)
            lines_before += held.count(b"\n")
            opening = ROOT
            held.clear()
        if len(held) > PIECE_BYTES // 2 and can_divide and (point := POINT_START.search(text)):
            piece = held + text[: point.start()]
            root, end = _parse(opening + piece, name, lines_before)
            # A point in a comment is no place to divide.
            if can_divide := end is not None:
                opening = b"".join(map(_reopen, reversed(list(end.iterancestors()))))
                lines_before += piece.count(b"\n")
                held = bytearray(text[point.start() :])
                yield root
                continue
        held += text
        check_unpacked_size(name, len(held), MAX_UNPACKED_BYTES)
    yield _parse_last(opening + held, name, lines_before)


def select(element: Element, points: str, fields: Mapping[str, str]) -> dict[str, list[str]]:
    """Evaluate the XPath of each field at each of the points, without a Python step for each."""
    cells = str(_stylesheet(points, *fields.values())(element)).split(SEPARATOR)[:-1]
    return {name: cells[place :: len(fields)] for place, name in enumerate(fields)}


@cache
def _stylesheet(points: str, *fields: str) -> etree.XSLT:
    cells = "".join(f'<value-of select="{field}"/><text>{SEPARATOR}</text>' for field in fields)
    source = f"""<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
        <output method="text" encoding="utf-8"/>
        <template match="/*"><for-each select="{points}">{cells}</for-each></template>
    </stylesheet>"""
    return etree.XSLT(etree.XML(source))


def _slices(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """Yield short runs of bytes that lie within one document. UTF-16 becomes UTF-8."""
    for block in without_byte_order_mark(blocks):
        first, *later = block.split(DECLARATION)
        for text in (first, *(DECLARATION + document for document in later)):
            yield from (text[i : i + PIECE_BYTES] for i in range(0, len(text), PIECE_BYTES))


def _parse_last(text: bytes, name: str, lines_before: int) -> Element:
    """Parse the last piece of a document. If that is cut off, mark the root as `cut_off`."""
    if (padding := text.find(b"\0", text.rfind(b">"))) >= 0:
        text = text[:padding]
    # A partial tag or number at the end is left out.
    in_tag = text.rfind(b"<") > text.rfind(b">")
    length = text.rfind(b"<") if in_tag else max(map(text.rfind, b"> \n")) + 1
    root, end = _parse(text[:length], name, lines_before)
    if end is None or end.getparent() is not root:
        root.set("cut_off", "yes")
    if end is not None:
        for partial in end.iterancestors("trkpt", "rtept", "wpt", "Trackpoint", "Point", "coord"):
            partial.tag = "partial"
    return root


def _parse(text: bytes, name: str, lines_before: int) -> tuple[Element, Element | None]:
    """Return the root, and the element `END` unless the text ends in a comment or the like."""
    if b"<!ENTITY" in text:
        raise InputError(f"{name} defines XML entities, which a log has no use for. Remove them.")
    # The declared encoding is ignored, since it is often wrong.
    text = decode(text).encode().translate(WITHOUT_CONTROLS)
    for pattern, rest in REMOVED.items():
        text = pattern.sub(rest, text)
    if b"&" in text:
        text = REFERENCE_OR_CDATA.sub(_mend_reference, text)
    parser = etree.XMLParser(recover=True, remove_blank_text=True, huge_tree=True)
    root = etree.fromstring(text + f"<{END}/>".encode(), parser)
    if TOO_DEEP(root):
        raise InputError(
            f"{name} nests elements more than {MAX_NESTING_DEPTH} deep, as no log does."
        )
    for error in parser.error_log.filter_from_fatals():
        if error.type_name not in UNFINISHED:
            raise InputError(
                f"{name}, line {lines_before + error.line}: the XML is damaged "
                f"({error.message.strip()[:80]}). Mend it, or delete all from there on."
            )
    return root, next(root.iter(END), None)


def _mend_reference(match: re.Match[bytes]) -> bytes:
    """Escape a bare "&", and resolve HTML's entities."""
    return html.escape(html.unescape(match[1].decode())).encode() if match[1] else match[0]


def _reopen(element: Element) -> bytes:
    """Begin an element again in the next piece, with the children that apply to its points."""
    children = map(etree.tostring, element.xpath("name[1]|extensions[1]"))
    return f'<{element.tag!s} continued="yes">'.encode() + b"".join(children)
