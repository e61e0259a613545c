"""The subcommands, one to a module. Each parses its options, calls the API and prints."""

from procab.cli.commands import (
    compare,
    demand,
    download,
    evaluate,
    explain,
    fit,
    flows,
    follow,
    match,
    matrix,
    places,
    predict_destination,
    predict_route,
    predict_turn,
    repairs,
    report,
    rules,
    score,
    segment,
    serve,
    simulate,
    speeds,
    update,
    walk,
)

# The headings of `procab --help`. Each module defines a click command named `command`.
MAIN_COMMANDS = (fit, predict_route, predict_destination)
COMMAND_GROUPS = {
    "Main commands": MAIN_COMMANDS,
    "More predictions": (predict_turn, follow, serve),
    "Look into a model": (report, explain, evaluate, repairs),
    "For fleet analysts": (speeds, score, places, rules),
    "For transport modellers": (demand, flows, matrix, compare),
    "Maps and logs": (update, download, segment, match, simulate),
    "Pedestrians": (walk,),
}
