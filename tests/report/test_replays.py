import json

import numpy as np
import pandas as pd
import shapely
from bs4 import BeautifulSoup

from procab.report.replays import distinct_names


def test_each_frame_has_its_own_routes_from_the_vehicle_to_the_places(model, sample, tmp_path):
    model.report(tmp_path / "page.html", pd.read_csv(sample / "test.csv").head(200), trips=1)
    page = BeautifulSoup((tmp_path / "page.html").read_text(encoding="utf-8"), "html.parser")
    (trip,) = json.loads(page.find(id="report-data").string)["trips"]
    assert len(trip["frames"]) > 5
    for frame in trip["frames"]:
        names = [place[0] for place in frame["places"]]
        assert all(names)
        assert len(set(names)) == len(names)
        for _, _, at, (line,) in frame["places"]:
            assert shapely.Point(line[:2]).distance(shapely.Point(frame["at"])) < 60
            assert shapely.Point(line[-2:]).distance(shapely.Point(at)) < 700


def test_places_on_one_street_are_told_apart_by_the_compass():
    points = np.array([[900.0, 0], [0, 100], [400, 2000]])
    assert distinct_names(["A", "A", "B"], points) == ["A (east)", "A (west)", "B"]
    assert distinct_names(["A"] * 3, points) == ["A (south)", "A (middle)", "A (north)"]
