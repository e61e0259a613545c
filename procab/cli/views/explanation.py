"""The tables of `procab explain`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from procab._util import short_list
from procab.io.writers import printable, render_table

# The result of `Model.explain`, or one of the objects nested in it.
JsonObject = Mapping[str, Any]

MAX_VEHICLES_SHOWN = 10
MAX_STREETS_SHOWN = 10
MAX_NAMES_PER_CELL = 3


class _Table(NamedTuple):
    title: str
    headings: Sequence[str]
    rows: list[list[str]]
    notes: Iterable[str] = ()


def format_explanation(explanation: JsonObject, *, for_file: bool) -> str:
    """Format the result of `Model.explain` as titled tables, leaving out the empty ones."""
    parts = [
        f"{table.title}\n{render_table(table.headings, table.rows, for_file=for_file)}"
        + "".join(f"{printable(note)}\n" for note in table.notes)
        for table in _tables(explanation)
        if table.rows
    ]
    rare = [row["kind"] for row in (*explanation["roads"], *explanation["turns"]) if row["rare"]]
    if rare:
        names = printable(", ".join(rare).replace("_", " "))
        parts.append(f"Too rarely driven to show a cost: {names}.\n")
    if tested := explanation["streets_tested"]:
        listed = sum(map(len, explanation["streets"].values()))
        parts.append(
            f"Streets that stand out from chance: {listed:,} of the {tested:,} with enough trips.\n"
        )
    elif not explanation["logit"]:
        parts.append(
            "No street can be tested: that needs names, enough trips and the private file.\n"
        )
    if counted := explanation["counted_trips"]:
        parts.append(
            f"Distances, counts and streets are of a random sample: {explanation['trips']:,} of "
            f"the model's {explanation['trips'] + counted:,} trips.\n"
        )
    if not explanation["converged"]:
        parts.append("The fit did not converge, so these figures are not reliable.\n")
    if explanation["weekend"] != ["Saturday", "Sunday"]:
        parts.append(f"Days of the weekend: {', '.join(explanation['weekend']) or 'none'}.\n")
    gains = explanation["validation"]["gains"]
    without_effect = [printable(factor) for factor, gain in gains.items() if not gain]
    if without_effect:
        factors = " or the ".join(without_effect)
        parts.append(f"Validation shows no effect on routes of the {factors}.\n")
    return "\n".join(parts)


def _tables(explanation: JsonObject) -> Iterator[_Table]:
    unit = explanation["unit"]
    decimals = 1 if unit == "links" else 0
    if explanation["logit"]:
        yield _logit_table(explanation["logit"])
        yield _ratio_table(explanation["logit"]["ratios"])
    # A model of the user's own columns may give distance no cost of its own.
    if any(road[f"{unit}_per_km"] for road in explanation["roads"]):
        yield _road_table(explanation)
    for is_column, subject, headings in (
        (False, "a junction", ["turn", "feels like", "times"]),
        (True, "one unit of a column", ["column", "feels like", "total"]),
    ):
        yield _Table(
            f"What {subject} costs, in {unit}",
            headings,
            [
                [turn["kind"], f"{turn[unit]:z.{decimals}f}", f"{turn['times']:,}"]
                for turn in explanation["turns"]
                if turn["column"] == is_column and not turn["rare"]
            ],
        )
    yield _Table(
        "What one unit of an attribute costs over a kilometre",
        ["attribute", unit],
        [[row["name"], f"{row[unit + '_per_km']:g}"] for row in explanation["attributes"]],
    )
    yield _Table(
        "What passing an incident costs",
        ["incident", unit],
        [[row["kind"], f"{row[unit]:.0f}"] for row in explanation["incidents"]],
    )
    for factor in explanation["validation"]["gains"]:
        levels = [level for level in explanation["context"] if level["factor"] == factor]
        yield _context_table(factor, levels, unit)
    for preference, streets in explanation["streets"].items():
        yield _Table(
            f"Streets most {preference}: km in 1,000 trips, against an ordinary road of their kind",
            ["street", "km", "otherwise"],
            [
                [street["name"], f"{street['km']:,.0f}", f"{street['otherwise_km']:,.0f}"]
                for street in streets[:MAX_STREETS_SHOWN]
            ],
            [f"The JSON has all {len(streets):,}."] if len(streets) > MAX_STREETS_SHOWN else [],
        )


def _road_table(explanation: JsonObject) -> _Table:
    """Tabulate the cost of each kind of road, beside its travel time if there is one."""
    unit = explanation["unit"]
    columns = {"feels like": f"{unit}_per_km"}
    if unit == "metres":
        basis = "as they are long"
    elif explanation["timed"]:
        columns["takes"] = "driving_seconds_per_km"
        basis = "as they took"
    else:
        columns["at the limit"] = "driving_seconds_per_km"
        basis = "as they need at the speed limits"
    columns["km driven"] = "km_driven"
    note = f"With their turns, the {explanation['trips']:,} trips cost as many {unit} {basis}."
    if not any(road["km_driven"] for road in explanation["roads"]):
        note = "The model's file counts no traffic, so these are means over the map."
    return _Table(
        f"What a kilometre costs, in {unit}",
        ["road", *columns],
        [
            [road["kind"].replace("_", " "), *(f"{road[key]:,.0f}" for key in columns.values())]
            for road in explanation["roads"]
            if not road["rare"]
        ],
        [note],
    )


def _context_table(factor: str, levels: list[JsonObject], unit: str) -> _Table:
    """Tabulate the largest changes in cost for each level of a context factor."""

    def largest_changes(changes: Mapping[str, float]) -> str:
        kinds = sorted(changes, key=lambda kind: -abs(changes[kind]))[:MAX_NAMES_PER_CELL]
        return ", ".join(
            f"{kind} {changes[kind]:+.0f}" for kind in kinds if abs(changes[kind]) >= 1
        )

    def streets(level: JsonObject, preference: str) -> str:
        listed = level.get("streets", {}).get(preference, [])
        return short_list(street["name"] for street in listed) or "-"

    title = f"Changes by {printable(factor)}: the largest, in {unit}"
    rows = [
        [level["value"], largest_changes(level["roads"]), largest_changes(level["turns"])]
        for level in levels
    ]
    if factor != "vehicle":
        for row, level in zip(rows, levels, strict=True):
            row += [streets(level, "sought"), streets(level, "avoided")]
        return _Table(title, ["", "a km", "a junction", "more on", "less on"], rows)
    # A driver's streets are private, so a row may have no change to show.
    rows = [[name, km or "-", turn or "-"] for name, km, turn in rows[:MAX_VEHICLES_SHOWN]]
    notes = ["A vehicle may also have streets of its own, which are not shown."]
    omitted = len(levels) - len(rows)
    if omitted:
        notes.append(f"The JSON has {omitted:,} more vehicles.")
    return _Table(title, ["", "a km", "a junction"], rows, notes)


def _logit_table(logit: JsonObject) -> _Table:
    specs = {
        "estimate": ".4g",
        "std_error": ".3g",
        "t": ".1f",
        "p": ".3f",
        "low": ".4g",
        "high": ".4g",
        "variance_inflation": ".1f",
    }
    return _Table(
        "Recursive logit: costs, so that a positive coefficient deters",
        ["feature", "estimate", "std. error", "t", "p", "95% from", "to", "VIF"],
        [
            [
                row["feature"].replace("_", " ") + (" (fixed)" if row["fixed"] else ""),
                *(_format_number(row[key], spec) for key, spec in specs.items()),
            ]
            for row in logit["coefficients"]
        ],
        [
            f"Log-likelihood {logit['log_likelihood']:,.2f}; AIC {logit['aic']:,.2f}; "
            f"{_describe_sample(logit)}.",
            f"Standard errors are clustered by {logit['clustered_by']} ({logit['clusters']:,})."
            if logit["converged"]
            else "There are no standard errors, because the fit did not reach its maximum.",
            *(f"{name}: {remark}." for name, remark in logit["collinearity"].items()),
        ],
    )


def _ratio_table(ratios: list[JsonObject]) -> _Table:
    specs = {"estimate": ".4g", "std_error": ".3g", "low": ".4g", "high": ".4g"}
    return _Table(
        "Ratios of coefficients, with Fieller's intervals",
        ["ratio", "estimate", "std. error", "95% from", "to"],
        [
            [row["ratio"], *(_format_number(row[key], spec) for key, spec in specs.items())]
            for row in ratios
        ],
        [f"{row['ratio']}: {row['remark']}." for row in ratios if row["remark"]],
    )


def _format_number(value: float | None, spec: str) -> str:
    return "-" if value is None else format(value, spec)


def _describe_sample(logit: JsonObject) -> str:
    trips = f"{logit['trips']:,} trips"
    if logit["stretches"] is None:
        return trips
    return f"{trips} in {logit['stretches']:,} paths, with {logit['decisions']:,} decisions"
