"""Results as tables, text formats and GIS files. Import the modules themselves: some are heavy."""
