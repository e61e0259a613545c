from .cells import iso_text
from .formats import (
    MATRIX_FORMATS,
    SPATIAL_FORMATS,
    STATISTICS_SUFFIXES,
    TABLE_FORMATS,
    OutputFormat,
    check_suffix,
    choose_format,
    image_format,
)
from .geojson import encoded_coordinates, geojson_features
from .json_columns import to_json
from .kinds import FileKind
from .omx import encode_omx
from .osm import osm_write_errors
from .replacing import check_replaceable, holds_data
from .terminal import TableView, printable, render_table
from .write import write_blocks, write_frames

__all__ = [
    "MATRIX_FORMATS",
    "SPATIAL_FORMATS",
    "STATISTICS_SUFFIXES",
    "TABLE_FORMATS",
    "FileKind",
    "OutputFormat",
    "TableView",
    "check_replaceable",
    "check_suffix",
    "choose_format",
    "encode_omx",
    "encoded_coordinates",
    "geojson_features",
    "holds_data",
    "image_format",
    "iso_text",
    "osm_write_errors",
    "printable",
    "render_table",
    "to_json",
    "write_blocks",
    "write_frames",
]
