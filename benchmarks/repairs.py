"""How much of the damage to a map is repaired from GPS logs, and how many repairs are invented.

    python benchmarks/repairs.py LOGS MAP [--maps 3] [--thin 4]

MAP is an OpenStreetMap extract. In each of several copies, streets that the trips drove are
deleted, made one-way against them or closed, and turns are banned. The logs are then matched to the
copy, and it is repaired as `fit` does. A repair is invented if it is neither at a damaged place nor
at one that is also repaired in the intact map. `--thin N` keeps every Nth fix.
"""

import argparse
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import osmium
import pandas as pd
import shapely

from procab import Ledger
from procab._util import group_ids, group_sums, indptr_from_sizes
from procab.learn import repair_map
from procab.matching import Matcher, Matches
from procab.network import RepairKind, read_network
from procab.traces import Trips, read_trips

KINDS = ("deleted", "deleted", "deleted", "reversed", "closed", "banned")
TRIP_BANDS = [1, 3, 6, 11, 31, np.inf]
PLACES_PER_BAND = 24
MIN_STREET_M = 50
# Damaged places are this far apart, and as far from the repairs of the intact map.
SEPARATION_M = 150
# A street is back if this share of it is within this distance of an added road.
MIN_COVERED_SHARE = 0.75
NEAR_M = 20


class Damage(NamedTuple):
    """A change to the map. `segments` are those of the street, or the two of the turn."""

    kind: str
    segments: np.ndarray
    trips: int
    shape: shapely.Geometry


def thin(trips, step):
    is_kept = (np.arange(len(trips.fixes)) - trips.indptr[group_ids(trips.indptr)]) % step == 0
    sizes = group_sums(is_kept, trips.indptr).astype(int)
    return Trips(trips.table, trips.fixes[is_kept], indptr_from_sizes(sizes))


def match(trips, network):
    return Matches.join(list(Matcher(network).stream(trips)))


def shape_of(network, segments, plane):
    """Draw segments in the projection of another network's shapes."""
    indptr = network.roads.shape_indptr
    points = (network.roads.shape_points[indptr[r] : indptr[r + 1]] / 1e7 for r in segments >> 1)
    return shapely.MultiLineString([plane.project(p[:, 1], p[:, 0]) for p in points])


def repair_shapes(network, plane):
    provenance = network.provenance
    for index, repair in enumerate(network.repairs):
        segments = np.flatnonzero(provenance.segment_repair == index)
        if repair.kind == RepairKind.TURN_ALLOWED:
            segments = network.turn_segments[1][provenance.turn_repair == index]
        yield shape_of(network, segments, plane)


def street_from(network, segment):
    """Follow a segment to the next junction that is also the end of a way."""
    street = [segment]
    moves = network.all_turns
    while len(street) < 100:
        onward = moves.target[moves.arcs_from(street[-1])]
        onward = onward[onward != street[-1] ^ 1]
        if len(onward) != 1:
            onward = onward[network.way_ids[onward] == network.way_ids[street[-1]]]
        if len(onward) != 1:
            break
        street.append(onward[0])
    return street


def list_damages(network, matches, rng):
    """Yield possible damages in random order, each with the trips that drove through it."""
    segment = matches.piece("segment")
    trip = group_ids(matches.indptr)
    is_inner = matches.follows_a_turn & np.roll(matches.follows_a_turn, -1)
    trips_on = pd.Series(trip[is_inner]).groupby(segment[is_inner]).agg(set).to_dict()
    for start in rng.permutation(list(trips_on)):
        kind = rng.choice(KINDS)
        before = np.array(street_from(network, start ^ 1))[::-1] ^ 1
        street = np.append(before, street_from(network, start)[1:]).astype(int)
        if (network.segment_state[street] < 0).any():
            continue
        through = set.intersection(*(trips_on.get(each, set()) for each in street))
        if kind == "banned":
            rows = np.flatnonzero(is_inner & (np.roll(segment, 1) == street[-1]))
            if not len(rows) or segment[rows[0]] == street[-1] ^ 1:
                continue
            street = np.array([street[-1], segment[rows[0]]])
            through = set(trip[rows[segment[rows] == street[1]]])
        elif network.shapes.length[street].sum() < MIN_STREET_M:
            continue
        elif kind != "reversed":
            through |= set.intersection(*(trips_on.get(each, set()) for each in street ^ 1))
        if through:
            yield Damage(kind, street, len(through), shape_of(network, street, network.shapes))


def choose_damages(network, matches, taken, rng):
    chosen = []
    counts = np.zeros(len(TRIP_BANDS), int)
    for damage in list_damages(network, matches, rng):
        band = np.digitize(damage.trips, TRIP_BANDS)
        others = [*taken, *(each.shape for each in chosen)]
        if (
            counts[band] < PLACES_PER_BAND
            and not shapely.dwithin(others, damage.shape, SEPARATION_M).any()
        ):
            chosen.append(damage)
            counts[band] += 1
    return chosen


def write_damaged_map(source, path, network, damages):
    new_tags = {}
    relations = []
    for kind, segments, _, _ in damages:
        ways = network.way_ids[segments].tolist()
        if kind == "banned":
            via = int(network.start_node_ids[segments[1]])
            members = [("w", ways[0], "from"), ("n", via, "via"), ("w", ways[1], "to")]
            tags = {"type": "restriction", "restriction": "no_entry"}
            relations.append(
                osmium.osm.mutable.Relation(id=10**9 + len(relations), members=members, tags=tags)
            )
            continue
        for way, is_backward in zip(ways, segments & 1, strict=True):
            new_tags[way] = {
                "deleted": {"highway": "razed"},
                "reversed": {"oneway": "yes" if is_backward else "-1"},
                "closed": {"motorcar": "no"},
            }[kind]
    with osmium.SimpleWriter(path) as writer:
        for item in osmium.FileProcessor(source):
            is_changed = item.is_way() and item.id in new_tags
            writer.add(
                item.replace(tags=dict(item.tags) | new_tags[item.id]) if is_changed else item
            )
        for relation in relations:
            writer.add_relation(relation)


def points_on(shape):
    return shapely.points(shapely.get_coordinates(shapely.segmentize(shape, 5)))


def has_parallel_road(damage, network):
    """Tell whether another road runs beside a street, as on a dual carriageway."""
    points = shapely.get_coordinates(points_on(damage.shape))
    near = network.spatial_index.near(points, NEAR_M)
    is_other = ~np.isin(network.roads.way[near.road], network.way_ids[damage.segments])
    return damage.kind != "banned" and (group_sums(is_other, near.indptr) > 0).mean() > 0.9


def assess(damage, repairs, shapes):
    """Tell whether a damage is undone, and how far the added roads lie from a deleted street."""
    wanted = {
        "deleted": RepairKind.ROAD_ADDED,
        "reversed": RepairKind.DIRECTION_OPENED,
        "closed": RepairKind.WAY_OPENED,
        "banned": RepairKind.TURN_ALLOWED,
    }[damage.kind]
    is_near = shapely.dwithin(shapes, damage.shape, NEAR_M)
    found = [
        s for r, s, near in zip(repairs, shapes, is_near, strict=True) if near and r.kind == wanted
    ]
    row = {"kind": damage.kind, "trips": damage.trips, "any repair": is_near.any(), "back": False}
    if found:
        repaired = shapely.union_all(found)
        covered = np.mean(shapely.dwithin(points_on(damage.shape), repaired, NEAR_M))
        row["back"] = damage.kind == "banned" or covered >= MIN_COVERED_SHARE
        if row["back"] and damage.kind == "deleted":
            row["error_m"] = shapely.distance(points_on(repaired), damage.shape).mean()
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("logs")
    parser.add_argument("map")
    parser.add_argument("--maps", type=int, default=3, help="the number of damaged copies")
    parser.add_argument("--thin", type=int, default=1, help="keep every Nth fix")
    arguments = parser.parse_args()

    network = read_network(arguments.map)
    plane = network.shapes
    trips = read_trips(arguments.logs, None, Ledger())
    matches = match(trips, network)
    known = list(repair_shapes(repair_map(matches, network, Ledger()), plane))
    print(f"The intact map gets {len(known)} repairs.")
    trips = thin(trips, arguments.thin)
    rows = []
    invented = 0
    for seed in range(arguments.maps):
        damages = choose_damages(network, matches, known, np.random.default_rng(seed))
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "damaged.osm.pbf")
            write_damaged_map(arguments.map, path, network, damages)
            damaged = read_network(path)
        repaired = repair_map(match(trips, damaged), damaged, Ledger())
        shapes = list(repair_shapes(repaired, plane))
        rows += [
            assess(damage, repaired.repairs, shapes)
            | {"parallel": has_parallel_road(damage, network)}
            for damage in damages
        ]
        expected = [*known, *(damage.shape for damage in damages)]
        invented += sum(not shapely.dwithin(expected, shape, NEAR_M).any() for shape in shapes)

    table = pd.DataFrame(
        rows, columns=["kind", "trips", "any repair", "back", "error_m", "parallel"]
    )
    table.loc[table["parallel"], "kind"] = "any, beside a parallel road"
    band = pd.cut(
        table["trips"], TRIP_BANDS, right=False, labels=["1-2", "3-5", "6-10", "11-30", "31+"]
    )
    summary = table.groupby(["kind", band], observed=True).agg(
        damaged=("back", "size"),
        back=("back", "sum"),
        any_repair=("any repair", "sum"),
        median_error_m=("error_m", "median"),
    )
    print(summary.round(1).to_string(na_rep=""))
    print(f"{invented} repairs are invented, in {arguments.maps} maps with {len(table)} damages.")


if __name__ == "__main__":
    main()
