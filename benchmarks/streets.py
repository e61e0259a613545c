"""How often `explain` lists a street that is not special, and finds one that is. All is simulated.

python benchmarks/streets.py [--towns 10] [--trips 400]
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))

from special_streets import fit_town

# What a kilometre of each costs beyond its kind. A kilometre of such roads costs 6 to 11.
PLANTED = {"Laurel Avenue": 3.0, "Maple Street": -4.0}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--towns", type=int, default=10)
    parser.add_argument("--trips", type=int, default=400)
    arguments = parser.parse_args()
    for planted in ({}, PLANTED):
        right = {(name, "avoided" if cost > 0 else "sought") for name, cost in planted.items()}
        tested = 0
        listed = []
        for seed in range(arguments.towns):
            with tempfile.TemporaryDirectory() as folder:
                explanation = fit_town(Path(folder), seed, planted, trips=arguments.trips).explain()
            tested += explanation["streets_tested"]
            for heading, streets in explanation["streets"].items():
                listed += [(street["name"], heading) for street in streets]
        print(
            f"{arguments.towns} towns with {len(planted)} special streets; {tested} tested in all"
        )
        for street in sorted(right):
            print(f"  {' '.join(street)}: found in {listed.count(street)}")
        print(f"  listed wrongly: {sum(street not in right for street in listed)}")


if __name__ == "__main__":
    main()
