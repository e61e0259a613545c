// The trip viewer, which replays one held-out trip at a time, with the forecast at each moment.

import { byId } from "./dom.js";
import { listPlaces } from "./forecast.js";
import { formatDistance, formatPercent } from "./format.js";
import { boundingBox, distance } from "./geometry.js";
import { showLegend } from "./legend.js";
import { RoadMap } from "./map.js";
import { TRIP_LEGEND, tripLayer } from "./trip-layer.js";

const FRAME_MS = 350;

/** List a frame's places, each marked where its route ends. */
function placesOf({ places = [] }) {
  return places.map(([name, probability, at, route]) => ({
    name,
    probability,
    route,
    at: route.at(-1)?.slice(-2) ?? at,
  }));
}

export class TripViewer {
  constructor(roads, { trips, square }) {
    this.trips = trips;
    this.square = square;
    this.map = new RoadMap(byId("trip-map"), roads);
    this.choice = byId("trip");
    this.slider = byId("frame");
    this.bothEnds = byId("both-ends");
    this.choice.onchange = () => this.showTrip();
    this.bothEnds.onchange = () => this.showFrame();
    this.slider.oninput = () => {
      this.pause();
      this.showFrame();
    };
    byId("play").onclick = () => (this.timer ? this.pause() : this.play());
    showLegend(byId("trip-legend"), TRIP_LEGEND);
    this.showTrip();
  }

  get trip() {
    return this.trips[this.choice.selectedIndex];
  }

  get state() {
    const { choice, slider, bothEnds, map } = this;
    return {
      trip: choice.selectedIndex,
      frame: slider.value,
      withBothEnds: bothEnds.checked,
      view: map.view,
    };
  }

  restore({ trip, frame, withBothEnds, view }) {
    this.choice.selectedIndex = trip;
    this.bothEnds.checked = withBothEnds;
    this.showTrip(frame);
    this.map.jump(view);
  }

  showTrip(frame = 0) {
    const { trip, map } = this;
    this.pause();
    this.slider.max = trip.frames.length - 1;
    this.slider.value = frame;
    byId("covered").textContent = formatPercent(trip.share);
    const likeliest = trip.frames.map((frame) => placesOf(frame)[0]?.at ?? []);
    map.home = boundingBox([trip.fixes, ...trip.matched, ...trip.predicted, ...likeliest]);
    map.fit(map.home);
    this.showFrame();
  }

  showFrame() {
    const { trip, square } = this;
    const frame = trip.frames[this.slider.value];
    const places = placesOf(frame);
    const end = trip.fixes.slice(-2);
    const seen = `${formatPercent(frame.share)} of the trip seen.`;
    const error = frame.estimate
      ? `The estimate is ${formatDistance(distance(frame.estimate, end))} from the true end.`
      : "The trip is not yet on the map.";
    const likeliest = places.length
      ? `Likeliest: ${places[0].name}, ${formatPercent(places[0].probability)}.`
      : "";
    byId("seen").textContent = seen;
    byId("error").textContent = error;
    this.slider.ariaValueText = `${seen} ${error} ${likeliest}`.trim();
    listPlaces(byId("expected"), places, frame.offMap);
    this.map.keepInView(boundingBox([frame.at]));
    this.map.show(tripLayer(trip, frame, places, { square, withBothEnds: this.bothEnds.checked }));
  }

  play() {
    const { slider } = this;
    if (slider.value === slider.max) slider.value = 0;
    byId("play").textContent = "Pause";
    this.timer = setInterval(() => {
      slider.stepUp();
      if (slider.value === slider.max) this.pause();
      this.showFrame();
    }, FRAME_MS);
    this.showFrame();
  }

  pause() {
    clearInterval(this.timer);
    this.timer = null;
    byId("play").textContent = "Play";
  }
}
