import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from procab.learn.repairs import _curves


def test_resampled_points_lie_at_even_distances_along_the_line():
    line = np.random.default_rng(0).normal(0, 40, (9, 2)).cumsum(axis=0)
    even = _curves.resample(np.repeat(line, 2, axis=0), 10, 300)
    shares = np.linspace(0, 1, len(even))
    expected = shapely.line_interpolate_point(shapely.LineString(line), shares, normalized=True)
    assert len(even) == shapely.LineString(line).length // 10 + 1
    assert_allclose(even, shapely.get_coordinates(expected), atol=1e-3)
    assert_array_equal(_curves.resample(line[:1], 10, 300), line[[0, 0, 0]])


def test_nearest_points_agree_with_a_tree():
    points, others = np.random.default_rng(0).random((2, 50, 2))
    assert_allclose(_curves.nearest_points(points, others), KDTree(others).query(points))
    assert np.isinf(_curves.nearest_points(points, others[:0])[0]).all()


def test_points_count_as_along_a_line_if_they_are_close_and_parallel():
    line = np.column_stack([np.arange(0.0, 101, 10), np.zeros(11)])
    points = np.array([[50.0, 5], [50, 5], [50, 15], [50, 25]])
    headings = np.array([[-1.0, 0], [0, 1], [1, 0], [1, 0]])
    found, is_along = _curves.points_along(line, points, headings, 10, 20, 0.5)
    assert found.tolist() == [0, 1, 2]
    assert is_along.tolist() == [True, False, False]


def test_smoothing_moves_a_line_onto_its_points():
    east = np.arange(0.0, 201, 10)
    points = np.column_stack([np.linspace(0, 200, 400), np.linspace(2, 8, 400)])
    smoothed = _curves.smooth(np.column_stack([east, 0 * east]), points, 25, 10, 1.5)
    assert_allclose(smoothed, np.column_stack([east, 2 + 0.03 * east]), atol=0.05)


def test_the_cheapest_path_agrees_with_scipy():
    graph = sparse.random_array((40, 40), density=0.15, format="csr", rng=0)
    arrays = graph.indptr.astype(np.int64), graph.indices.astype(np.int64), graph.data
    for end, least in enumerate(dijkstra(graph, indices=0)):
        path = _curves.cheapest_path(*arrays, 0, end)
        assert graph.toarray()[path[:-1], path[1:]].sum() == pytest.approx(least)
    with pytest.raises(ValueError, match="no path"):
        _curves.cheapest_path(np.zeros(3, np.int64), arrays[1], arrays[2], 0, 1)
