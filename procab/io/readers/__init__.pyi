from .delimited import split_rows
from .dispatch import read_batches
from .input_file import InputFile
from .json import is_json, json_documents, parse_json_line, table_from_documents
from .ragged import RowFitter
from .text import SNIFF_BYTES, decode, line_blocks
from .xml import OWN_FIELDS, OWN_NAMESPACE

__all__ = [
    "OWN_FIELDS",
    "OWN_NAMESPACE",
    "SNIFF_BYTES",
    "InputFile",
    "RowFitter",
    "decode",
    "is_json",
    "json_documents",
    "line_blocks",
    "parse_json_line",
    "read_batches",
    "split_rows",
    "table_from_documents",
]
