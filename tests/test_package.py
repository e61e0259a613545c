from importlib.resources import files
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "procab"


def test_the_installed_package_has_its_types_and_its_page():
    needed = [path for pattern in ("py.typed", "*.pyi", "page/*") for path in SOURCE.rglob(pattern)]
    needed = list(filter(Path.is_file, needed))
    assert {".typed", ".pyi", ".js"} <= {path.suffix for path in needed}
    for path in needed:
        assert files("procab").joinpath(*path.relative_to(SOURCE).parts).is_file()
