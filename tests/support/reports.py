"""Write a report, and read it back."""

import json

import numpy as np
import pandas as pd
from bs4 import BeautifulSoup


def report_of(model, folder, *traces, **options):
    """Write a report, and return its parsed page and the data of its maps."""
    path = folder / "report.html"
    model.report(path, *traces, **options)
    page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    return page, json.loads(page.find(id="report-data").string)


def layer_of(data, name):
    """Tabulate a layer: a row for each road by its street and kind, and a column by period."""
    figures = data["figures"]
    shapes = data["shapes"]
    (layer,) = (layer for layer in figures["layers"] if layer["name"] == name)
    rows = [row or layer["values"][0] for row in layer["values"]]
    index = [np.array(shapes[f"{key}s"])[shapes[key]][figures["roads"]] for key in ("name", "kind")]
    return pd.DataFrame(dict(zip(figures["periods"], rows, strict=False)), index, dtype=float)


def words_of(element):
    return " ".join(element.get_text().split())
