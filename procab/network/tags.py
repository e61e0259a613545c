"""What OSM tags mean for a car. Each rule names its page at https://wiki.openstreetmap.org/wiki/."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from procab.network.roads import ROAD_CLASSES

Tags = Mapping[str, str]

KMH_PER_MPH = 1.609344
# Key:highway. The speeds stand in where a way has no limit of its own.
USUAL_KMH = {
    "motorway": 100,
    "trunk": 80,
    "primary": 50,
    "secondary": 45,
    "tertiary": 40,
    "unclassified": 30,
    "residential": 30,
    "living_street": 15,
    "service": 15,
    "motorway_link": 60,
    "trunk_link": 50,
    "primary_link": 40,
    "secondary_link": 40,
    "tertiary_link": 30,
    "road": 30,
    "busway": 30,
}
CLASS_ALIASES = {"road": "unclassified", "busway": "service"}
# Key:service. These lead nowhere, and would cut every street into many pieces.
IGNORED_SERVICES = {"driveway", "parking_aisle", "drive-through"}
# Key:access, from the most specific key to the least.
ACCESS_KEYS = ("motorcar", "motor_vehicle", "vehicle", "access")
CLOSED = {"no", "private", "permit", "agricultural", "forestry", "emergency", "psv", "bus"}


class Attributes(NamedTuple):
    """A way's columns of `Roads`. Pairs are forward, then backward."""

    road_class: int
    name: str
    public: bool
    roundabout: bool
    with_traffic: tuple[bool, bool]
    kmh: tuple[float, float]
    lanes: tuple[int, int]


def attributes(tags: Tags) -> Attributes | None:
    """None for a way that cars do not drive along."""
    highway = tags.get("highway", "")
    if highway not in USUAL_KMH or tags.get("area") == "yes":
        return None
    if highway == "service" and tags.get("service") in IGNORED_SERVICES:
        return None
    road_class = "link" if highway.endswith("_link") else CLASS_ALIASES.get(highway, highway)
    roundabout = tags.get("junction") in {"roundabout", "circular"}
    with_traffic = _directions(tags, implied_one_way=roundabout or highway == "motorway")
    return Attributes(
        road_class=ROAD_CLASSES.index(road_class),
        name=tags.get("name") or tags.get("ref", ""),
        public=_is_public(tags),
        roundabout=roundabout,
        with_traffic=with_traffic,
        kmh=(_kmh(tags, "forward"), _kmh(tags, "backward")),
        lanes=(_lanes(tags, "forward", with_traffic), _lanes(tags, "backward", with_traffic)),
    )


def _directions(tags: Tags, *, implied_one_way: bool) -> tuple[bool, bool]:
    """Key:oneway. A reversible road cannot be relied on in either direction."""
    match tags.get("oneway"):
        case "yes" | "true" | "1":
            return True, False
        case "-1" | "reverse":
            return False, True
        case "no" | "false" | "0" | "alternating":
            return True, True
        case "reversible":
            return False, False
        case _:
            return True, not implied_one_way


def _is_public(tags: Tags) -> bool:
    for key in ACCESS_KEYS:
        if key in tags:
            return not CLOSED.issuperset(value.strip() for value in tags[key].split(";"))
    return tags["highway"] != "busway" and tags.get("service") != "emergency_access"


def _kmh(tags: Tags, direction: str) -> float:
    """Key:maxspeed."""
    limit = tags.get(f"maxspeed:{direction}") or tags.get("maxspeed", "")
    number = _leading_number(limit) * (KMH_PER_MPH if "mph" in limit else 1)
    return number if 5 <= number <= 200 else USUAL_KMH[tags["highway"]]


def _lanes(tags: Tags, direction: str, with_traffic: tuple[bool, bool]) -> int:
    """Key:lanes counts both directions together."""
    shared = _leading_number(tags.get("lanes", "")) / (2 if all(with_traffic) else 1)
    return min(max(int(_leading_number(tags.get(f"lanes:{direction}", "")) or shared), 1), 20)


def _leading_number(text: str) -> float:
    found = re.match(r"\s*(\d{1,4}(\.\d+)?)", text)
    return float(found[1]) if found else 0.0
