"""What to say of a file that procab does not read."""

SUPPORTED_FORMATS_HINT = (
    "procab reads CSV, xlsx, Parquet, JSON, GeoJSON, GeoPackage, GPX, NMEA, FIT and GeoLife PLT."
)
