"""How near the predicted routes come to test paths on a link table, in edit distance.

python benchmarks/paths.py LINKS TRAIN [--test PATHS]

The paths have the columns `trip` and `link`, in driving order, and each link runs one way. Without
--test, every fourth trip is set aside. A route's distance is the Levenshtein distance, in links, to
the nearest test path with the same first and last link, over that path's length. It is at most 1.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

import procab
from procab.predict.routing import EndpointPairs, RoutePredictor, RouteQueries
from procab.predict.snap import SnapCandidates


def edit_distance(first, second):
    """Compute the Levenshtein distance, by the Wagner-Fischer algorithm."""
    previous = range(len(second) + 1)
    for row, link in enumerate(first, 1):
        current = [row]
        for column, other in enumerate(second):
            substituted = previous[column] + (link != other)
            current.append(min(substituted, previous[column + 1] + 1, current[column] + 1))
        previous = current
    return previous[-1]


def mean_distance(routes, paths):
    """Average each route's distance to the nearest path with the same ends as its own path."""
    by_ends = defaultdict(set)
    for path in paths:
        by_ends[path[0], path[-1]].add(path)
    distances = [
        min(edit_distance(route, other) / len(other) for other in by_ends[path[0], path[-1]])
        for route, path in zip(routes, paths, strict=True)
    ]
    return np.minimum(distances, 1).mean()


def link_of_segments(network):
    return np.array(network.links.link_ids)[network.links.segment_link]


def end_states(network, paths):
    """Find the states of the paths' first links, and those of their last links."""
    links = link_of_segments(network)[network.state_segment]
    state_of = {link: state for state, link in enumerate(links)}
    return np.array([(state_of[path[0]], state_of[path[-1]]) for path in paths]).T


def middles(network, states):
    """Return the position halfway along each state, and its point on the map's plane."""
    segment = network.state_segment[states]
    offset = network.shapes.length[segment] / 2
    zeros = np.zeros(len(states))
    return SnapCandidates(states, offset, zeros, zeros), network.shapes.point_at(segment, offset)


def routes_between_links(fitted, paths):
    """Predict a route between each path's end links. Return the routes and their probabilities."""
    network = fitted.network
    (start, origin), (stop, destination) = (middles(network, s) for s in end_states(network, paths))
    count = len(paths)
    no_heading = np.full(count, np.nan)
    no_vehicle = np.full(count, "", object)
    queries = RouteQueries(np.arange(count), origin, destination, no_heading, no_vehicle)
    zeros = np.zeros(count)
    is_circuit = np.zeros(count, bool)
    endpoints = EndpointPairs(queries, np.arange(count + 1), start, stop, is_circuit, zeros, zeros)
    by_row = RoutePredictor(fitted).predict_between(endpoints, fitted.walks)
    routes = [by_row[row][0] for row in range(count)]
    link = link_of_segments(network)
    return [tuple(link[r.segment]) for r in routes], [r.probability for r in routes]


def routes_between_points(model, paths):
    """Ask as a user would: from the middle of the first link, along it, to that of the last."""
    network = model.fitted.network
    (start, origin), (_, destination) = (middles(network, s) for s in end_states(network, paths))
    points = np.hstack([network.shapes.unproject(origin), network.shapes.unproject(destination)])
    queries = pd.DataFrame(points, columns=["from_lon", "from_lat", "to_lon", "to_lat"])
    segment = network.state_segment[start.state]
    queries["from_heading"] = network.shapes.bearing(segment, start.offset - 1, start.offset + 1)
    routes = model.predict_routes(queries)
    return [tuple(map(str, links)) for links in routes["ways"]], routes["probability"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("links")
    parser.add_argument("train")
    parser.add_argument("--test", help="The paths to score.")
    options = parser.parse_args()
    train = pd.read_csv(options.train, dtype={"link": str})
    if options.test:
        test = pd.read_csv(options.test, dtype={"link": str})
    else:
        is_set_aside = train.groupby("trip").ngroup() % 4 == 3
        test = train[is_set_aside]
        train = train[~is_set_aside]
    paths = test.groupby("trip")["link"].agg(tuple).tolist()

    model = procab.fit(train, options.links)
    fitted = model.fitted
    without_turn_count = fitted.rerank_weights and fitted.rerank_weights | {"usual_turn_count": 0}
    answers = {
        "between links": routes_between_links(fitted, paths),
        "  without the usual turn count": routes_between_links(
            replace(fitted, rerank_weights=without_turn_count), paths
        ),
        "  by the costs alone": routes_between_links(replace(fitted, rerank_weights={}), paths),
        "between points": routes_between_points(model, paths),
    }
    print(f"{len(paths):,} test paths")
    for name, (routes, probabilities) in answers.items():
        is_exact = [route == path for route, path in zip(routes, paths, strict=True)]
        print(
            f"{name:32} edit distance {mean_distance(routes, paths):.3f}   "
            f"exact {np.mean(is_exact):.1%}   mean probability {np.mean(probabilities):.1%}"
        )


if __name__ == "__main__":
    main()
