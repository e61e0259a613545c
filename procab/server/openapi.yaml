openapi: 3.1.0
info:
  title: procab
  version: set by the server
  description: >-
    Routes, turns and destinations as a fleet really drives them. Each prediction is a GeoJSON
    FeatureCollection whose features are those of the command of the same purpose. A query that is
    well formed but has no answer gets status 200, and a feature with `error` and no geometry.
    The server also speaks OSRM's protocol under /route, /table, /match and /nearest.


    A server that listens only on loopback, and has no token, trusts every caller. Any other
    answers callers without the token from the shared part of the model, and refuses them whatever
    is personal or changes anything.
  license: {name: MIT, identifier: MIT}
servers:
  - url: ..
security: [{}, {token: []}]
paths:
  /api/route:
    get:
      operationId: getRoute
      summary: Predict the route between two points, as `procab predict-route` does
      parameters:
        - {name: from, in: query, required: true, schema: {$ref: "#/components/schemas/EndText"}}
        - {name: to, in: query, required: true, schema: {$ref: "#/components/schemas/EndText"}}
        - {name: time, in: query, schema: {$ref: "#/components/schemas/Departure"}}
        - {name: vehicle, in: query, schema: {$ref: "#/components/schemas/Vehicle"}}
        - name: context
          in: query
          description: NAME=VALUE, once for each of the model's context columns.
          schema: {type: array, items: {type: string}}
        - {name: alternatives, in: query, schema: {$ref: "#/components/schemas/Alternatives"}}
        - {name: legal, in: query, schema: {$ref: "#/components/schemas/Legal"}}
        - {name: fastest, in: query, schema: {$ref: "#/components/schemas/Fastest"}}
      responses: &routes
        "200":
          description: The best route, and then its alternatives.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Routes"}
        default: &refusal {$ref: "#/components/responses/Refusal"}
    post:
      operationId: postRoute
      summary: The same, with the points in the body, where no proxy logs them
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [from, to]
              additionalProperties: false
              properties:
                from: {$ref: "#/components/schemas/End"}
                to: {$ref: "#/components/schemas/End"}
                time: {$ref: "#/components/schemas/Departure"}
                vehicle: {$ref: "#/components/schemas/Vehicle"}
                context:
                  type: object
                  description: Values of the context columns that the model was fitted with.
                  additionalProperties: {type: string}
                alternatives: {$ref: "#/components/schemas/Alternatives"}
                legal: {$ref: "#/components/schemas/Legal"}
                fastest: {$ref: "#/components/schemas/Fastest"}
      responses: *routes
  /api/destination:
    post:
      operationId: predictDestination
      summary: Predict where and when trips under way will end, as `procab predict-destination` does
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [fixes]
              additionalProperties: false
              properties:
                fixes: {$ref: "#/components/schemas/Fixes"}
                estimate:
                  enum: [median, map, mean]
                  default: median
                  description: Which point stands for the posterior over destinations.
                legal: {$ref: "#/components/schemas/Legal"}
      responses:
        "200":
          description: A point for each trip, with `places`, `off_map` and the arrival.
          content: &forecasts
            application/json:
              schema: {$ref: "#/components/schemas/Forecasts"}
        default: *refusal
  /api/turn:
    post:
      operationId: predictTurn
      summary: Predict the next turn of trips under way, as `procab predict-turn` does
      requestBody: &trips
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [fixes]
              additionalProperties: false
              properties:
                fixes: {$ref: "#/components/schemas/Fixes"}
                to:
                  $ref: "#/components/schemas/End"
                  description: The destination, if it is known.
                legal: {$ref: "#/components/schemas/Legal"}
      responses:
        "200":
          description: The likeliest next road of each trip, with its `options`.
          content: *forecasts
        default: *refusal
  /api/continuation:
    post:
      operationId: predictContinuation
      summary: Predict the rest of trips under way, as `procab predict-route --partial` does
      requestBody: *trips
      responses:
        "200":
          description: >-
            The rest of each trip, with the properties of a route and of a destination, `positions`
            and `ahead`.
          content: *forecasts
        default: *refusal
  /api/track:
    post:
      operationId: track
      summary: Follow vehicles live, as `procab follow` does
      description: >-
        The server remembers each vehicle's trip, so post each fix once, and a vehicle's fixes in
        order. It tracks up to 10,000 vehicles.
      security: &trusted [{token: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [fixes]
              additionalProperties: false
              properties:
                fixes:
                  allOf:
                    - $ref: "#/components/schemas/Fixes"
                    - items: {required: [vehicle]}
      responses:
        "200":
          description: >-
            The matched position of each fix, with `status`, `options`, `places`, `off_map` and the
            arrival.
          content: *forecasts
        default: *refusal
  /api/incidents:
    get:
      operationId: listIncidents
      summary: List the incidents that were added while the server ran
      security: *trusted
      responses:
        "200":
          description: The incidents, oldest first.
          content:
            application/json:
              schema:
                type: object
                required: [incidents]
                properties:
                  incidents: {type: array, items: {$ref: "#/components/schemas/AddedIncident"}}
        default: *refusal
    post:
      operationId: addIncident
      summary: Add an incident, which holds until it is lifted or the server stops
      security: *trusted
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Incident", unevaluatedProperties: false}
      responses:
        "201":
          description: The incident, which every later request meets.
          content:
            application/json:
              schema:
                $ref: "#/components/schemas/AddedIncident"
                properties:
                  notes: {$ref: "#/components/schemas/Notes"}
        default: *refusal
  /api/incidents/{id}:
    delete:
      operationId: liftIncident
      summary: Lift an incident
      security: *trusted
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "204": {description: No later request meets it.}
        default: *refusal
  /api/model:
    get:
      operationId: describeModel
      summary: Describe the model that answers this caller
      responses:
        "200":
          description: The description.
          content:
            application/json:
              schema:
                type: object
                properties:
                  version: {type: string, description: The version of procab.}
                  trusted: {type: boolean, description: Whether this caller may track and change things.}
                  private: {type: boolean, description: Whether the answers use the model's private part.}
                  trips: {type: integer}
                  segments: {type: integer}
                  timezone: {type: string, description: The zone of times without an offset.}
                  bounds:
                    type: [array, "null"]
                    items: {type: number}
                    description: The map's west, south, east and north.
                  context:
                    type: object
                    description: The known values of each context column.
                    additionalProperties: {type: array, items: {type: string}}
                  periods: {type: array, items: {type: string}}
        default: *refusal
  /api/health:
    get:
      operationId: checkHealth
      summary: Tell whether the server answers
      responses:
        "200":
          description: It does.
          content:
            application/json:
              schema: {type: object, properties: {status: {const: ok}}}
        default: *refusal
  /api/openapi.json:
    get:
      operationId: describeApi
      summary: Give this description
      responses:
        "200":
          description: The description.
          content:
            application/json:
              schema: {type: object}
        default: *refusal
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    Refusal:
      description: >-
        400 for a malformed request, 401 or 403 for one that is not allowed, 404 for an unknown path
        or incident, 413 or 429 beyond a limit, and 503 with Retry-After under overload.
      content:
        application/json:
          schema:
            type: object
            required: [code, message]
            properties:
              code: {type: string, examples: [InvalidValue, TooBig, Unauthorized, Overloaded]}
              message: {type: string, description: The cause and the remedy.}
  schemas:
    Latitude: {type: number, minimum: -90, maximum: 90}
    Longitude: {type: number, minimum: -180, maximum: 180}
    EndText:
      type: string
      description: LAT,LON with the latitude first, or link:ID, or node:ID.
      examples: ["41.15,-8.61", "link:4781367"]
    End:
      oneOf:
        - type: object
          required: [lat, lon]
          additionalProperties: false
          properties:
            lat: {$ref: "#/components/schemas/Latitude"}
            lon: {$ref: "#/components/schemas/Longitude"}
        - $ref: "#/components/schemas/EndText"
    Time:
      type: [string, number]
      description: ISO 8601, which is local unless it has an offset, or Unix seconds.
      examples: ["2024-05-06T08:30"]
    Departure:
      $ref: "#/components/schemas/Time"
      description: Without it, the route is for any time, and meets no incident that has a start or an end.
    Id: {type: [string, integer]}
    Vehicle:
      $ref: "#/components/schemas/Id"
      description: A vehicle of the training logs, to use its habits. Only a trusted caller may give it.
    Alternatives: {type: integer, minimum: 0, maximum: 20, default: 0}
    Legal:
      type: boolean
      default: false
      description: Keep to the map as drawn. Set it for routes that are given to a driver.
    Fastest:
      type: boolean
      default: false
      description: Also give the route of the least travel time between the best route's ends.
    Fixes:
      type: array
      minItems: 1
      maxItems: 5000
      description: >-
        Rows of a GPS log, which may have any column that a log may have, such as the model's
        context. Other than for tracking, they may make up to 100 trips.
      items:
        type: object
        maxProperties: 40
        additionalProperties: {type: [string, number, boolean, "null"], maxLength: 200}
        properties:
          lat: {$ref: "#/components/schemas/Latitude"}
          lon: {$ref: "#/components/schemas/Longitude"}
          time:
            description: If it is null in all fixes, they are taken in their order, without a note.
            anyOf: [{$ref: "#/components/schemas/Time"}, {type: "null"}]
          vehicle: {$ref: "#/components/schemas/Id"}
          trip: {$ref: "#/components/schemas/Id"}
          to_lat: {$ref: "#/components/schemas/Latitude"}
          to_lon: {$ref: "#/components/schemas/Longitude"}
    Incident:
      type: object
      description: It is on a way, on the part of one between two nodes, or at a point.
      required: [kind]
      properties:
        kind: {type: string, examples: [accident, congestion, construction, lane closure, road closure]}
        way: {$ref: "#/components/schemas/Id"}
        from_node: {$ref: "#/components/schemas/Id"}
        to_node: {$ref: "#/components/schemas/Id"}
        lat: {$ref: "#/components/schemas/Latitude"}
        lon: {$ref: "#/components/schemas/Longitude"}
        heading: {type: number, description: "With a point, the direction that is affected, in degrees from north."}
        start: {$ref: "#/components/schemas/Time"}
        end: {$ref: "#/components/schemas/Time"}
    AddedIncident:
      $ref: "#/components/schemas/Incident"
      required: [id]
      properties:
        id: {type: string}
    Notes:
      type: array
      items: {type: string}
      description: What was assumed or left out, such as a vehicle that the model does not know.
    Number: {type: [number, "null"]}
    Objects: {type: [array, "null"], items: {type: object}}
    Feature:
      type: object
      required: [type, geometry, properties]
      properties:
        type: {const: Feature}
        geometry:
          type: [object, "null"]
          description: GeoJSON, so the longitude comes first.
          properties:
            type: {enum: [Point, LineString, MultiLineString]}
            coordinates: {type: array}
        properties:
          type: object
          properties:
            error: {type: string, description: Why there is no answer. It is absent if there is one.}
    Route:
      $ref: "#/components/schemas/Feature"
      properties:
        properties:
          properties:
            rank: {type: [integer, "null"], description: 1 for the best route.}
            probability: &number {$ref: "#/components/schemas/Number"}
            length_m: *number
            duration_s: {<<: *number, description: The median from door to door.}
            duration_low_s: {<<: *number, description: The start of its 80% interval.}
            duration_high_s: *number
            roads: {type: [array, "null"], items: {type: string}}
            ways: {type: [array, "null"], items: {$ref: "#/components/schemas/Id"}}
            repairs: {$ref: "#/components/schemas/Objects", description: The repairs of the map that it uses.}
            from_distance_m: {<<: *number, description: How far it begins from the given point.}
            to_distance_m: *number
    Routes:
      type: object
      required: [type, features, notes]
      properties:
        type: {const: FeatureCollection}
        features: {type: array, items: {$ref: "#/components/schemas/Route"}}
        fastest:
          description: Present if it was asked for.
          oneOf: [{$ref: "#/components/schemas/Route"}, {type: "null"}]
        notes: {$ref: "#/components/schemas/Notes"}
    Forecast:
      $ref: "#/components/schemas/Route"
      properties:
        properties:
          properties:
            vehicle: {type: [string, "null"]}
            status: {enum: [begins, under way, ends, parked, vacant]}
            options:
              type: [array, "null"]
              description: What the driver may do at the next junction, likeliest first.
              items:
                type: object
                properties:
                  turn: {type: string}
                  name: {type: [string, "null"]}
                  way: {type: [string, integer, "null"]}
                  probability: {type: number}
            places:
              type: [array, "null"]
              description: Up to five discs in which the trip may end, likeliest first.
              items:
                type: object
                properties:
                  lat: {type: number}
                  lon: {type: number}
                  radius_m: {type: number}
                  probability: {type: number}
                  name: {type: [string, "null"]}
            off_map: {<<: *number, description: The probability that the trip ends beyond the map.}
            eta_s: {<<: *number, description: The median of the seconds until the arrival.}
            eta_low_s: {<<: *number, description: The start of its 80% interval.}
            eta_high_s: *number
            positions: {$ref: "#/components/schemas/Objects", description: "Where the vehicle will be after 60, 120 and 300 s."}
            ahead: {$ref: "#/components/schemas/Objects", description: The segments that it may pass.}
            hazards: {$ref: "#/components/schemas/Objects", description: The incidents that it may meet. Present only while there are any.}
    Forecasts:
      type: object
      required: [type, features, notes]
      properties:
        type: {const: FeatureCollection}
        features: {type: array, items: {$ref: "#/components/schemas/Forecast"}}
        notes: {$ref: "#/components/schemas/Notes"}
