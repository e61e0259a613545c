"""A program that reads a workbook from standard input, and pickles its sheets to standard output.

calamine allocates the whole rectangle between a sheet's furthest cells, and aborts if it cannot.
So it gets a process of its own, with limits. The argument is the bytes that the tables may take.
"""

import contextlib
import gc
import io
import pickle
import sys
from datetime import date, datetime, time

# calamine and Python hold a cell in this many times the bytes that a table does.
MEMORY_FACTOR = 6
MIN_BYTES_PER_SECOND = 2**22


def main(limit: int) -> None:
    """Write (title, row and column of the first cell, columns) for each sheet that has cells."""
    from python_calamine import CalamineWorkbook

    # Windows has no such limits, but refuses a vast allocation by itself.
    with contextlib.suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (10 + limit // MIN_BYTES_PER_SECOND,) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (2**27 + MEMORY_FACTOR * limit,) * 2)
    gc.disable()  # It would search the rows again and again.
    book = CalamineWorkbook.from_filelike(io.BytesIO(sys.stdin.buffer.read()))
    sheets = []
    for title in book.sheet_names:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        if (limit := limit - 8 * sheet.height * sheet.width) < 0:
            raise MemoryError
        if columns := list(zip(*sheet.to_python(empty_as_none=True), strict=True)):
            sheets.append((title, sheet.start, list(map(_spell_times, columns))))
    pickler = pickle.Pickler(sys.stdout.buffer)
    pickler.fast = True  # No cell occurs twice, so none need be remembered.
    pickler.dump(sheets)


def _spell_times(cells: tuple[object, ...]) -> list[object]:
    """Write a column's dates and times in ISO 8601, which is also far quicker to pickle."""
    if datetime in map(type, cells):  # calamine gives midnight as a date.
        cells = tuple(datetime.combine(c, time()) if type(c) is date else c for c in cells)
    return [c.isoformat() if isinstance(c, (date, time)) else c for c in cells]


if __name__ == "__main__":
    main(int(sys.argv[1]))
