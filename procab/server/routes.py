"""The handler of the JSON API that predicts routes."""

from typing import NamedTuple

from aiohttp import web

from procab._util import Ledger, rows_by_value
from procab.api import MAX_ALTERNATIVES, Model, answer_routes, fastest_route, make_query
from procab.io.writers import geojson_features
from procab.server.calls import CALL, READING
from procab.server.fields import End, Fields
from procab.server.responses import feature_collection, json_response
from procab.traces import Queries, Reading

ROUTES = web.RouteTableDef()
FIELDS = ("from", "to", "time", "vehicle", "context", "alternatives", "legal", "fastest")


class _Question(NamedTuple):
    origin: End
    destination: End
    time: str | None
    vehicle: str | None
    context: dict[str, str]
    reading: Reading | None = None

    def to_query(self, model: Model, ledger: Ledger) -> Queries:
        return make_query(
            model,
            self.origin,
            self.destination,
            time=self.time,
            vehicle=self.vehicle,
            context=self.context,
            reading=self.reading,
            ledger=ledger,
        )


@ROUTES.get("/api/route")
@ROUTES.post("/api/route")
async def route(request: web.Request) -> web.Response:
    call = request[CALL]
    fields = await Fields.read(request, FIELDS)
    if "vehicle" in fields:
        call.require_trust("A vehicle's route")
    question = _Question(
        fields.end("from"),
        fields.end("to"),
        fields.text("time"),
        fields.text("vehicle"),
        fields.labels("context"),
        request.app[READING],
    )
    settings = call.model, fields.count("alternatives", MAX_ALTERNATIVES), fields.flag("legal")
    if fields.flag("fastest"):
        return json_response(await call.run(_answer_with_fastest, question, *settings))
    return json_response(await call.run_batched(_answer_together, question, *settings))


def _answer_together(
    questions: list[_Question], model: Model, alternatives: int, legal: bool
) -> list[bytes]:
    """Answer the questions that copy the same columns to their answers as one batch."""
    ledgers = [Ledger() for _ in questions]
    queries = [each.to_query(model, notes) for each, notes in zip(questions, ledgers, strict=True)]
    features: list[list[bytes]] = [[] for _ in questions]
    common = Ledger()
    for rows in rows_by_value(tuple(query.extra_columns) for query in queries).values():
        batch = Queries.join([queries[row] for row in rows])
        table = answer_routes(
            model, batch, alternatives=alternatives, legal=legal, ledger=common
        ).table
        for row, feature in zip(rows[table.index].tolist(), geojson_features(table), strict=True):
            features[row].append(feature)
    return [
        feature_collection(found, ledger.notes + common.notes)
        for found, ledger in zip(features, ledgers, strict=True)
    ]


def _answer_with_fastest(
    question: _Question, model: Model, alternatives: int, legal: bool
) -> bytes:
    ledger = Ledger()
    query = question.to_query(model, ledger)
    answers = answer_routes(model, query, alternatives=alternatives, legal=legal, ledger=ledger)
    fastest = fastest_route(model, query, answers, legal=legal)
    feature = geojson_features(fastest)[0] if fastest else b"null"
    return feature_collection(geojson_features(answers.table), ledger.notes, fastest=feature)
