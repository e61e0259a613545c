// The report's main map, with its choice of layers, its search and its list of places.

import { destinationLayer } from "./destination-layer.js";
import { byId, element } from "./dom.js";
import { errorLayer } from "./error-layer.js";
import { boundingBox } from "./geometry.js";
import { showLegend } from "./legend.js";
import { RoadMap } from "./map.js";
import { PlaceList } from "./place-list.js";
import { roadLayer } from "./road-layer.js";
import { StreetSearch } from "./search.js";

function layerChoice([name], row) {
  const radio = element("input", {
    type: "radio",
    name: "layer",
    checked: row === 0,
    autocomplete: "off",
  });
  return element("label", {}, radio, name);
}

export class Explorer {
  constructor(roads, data) {
    const driven = data.figures.roads.map((road) => roads.all[road]);
    this.period = byId("period");
    this.period.append(...data.figures.periods.map((name) => element("option", {}, name)));
    this.layers = [
      ...data.figures.layers.map((figure) => [
        figure.name,
        () => roadLayer(driven, figure, this.period.selectedIndex),
      ]),
      ["Destinations", () => destinationLayer(data)],
      ["Likely map errors", () => errorLayer(data)],
    ];
    byId("layers").append(...this.layers.map(layerChoice));
    this.map = new RoadMap(byId("main-map"), roads);
    this.search = new StreetSearch(byId("main-map"), this.map, () => this.places.choose(null));
    this.places = new PlaceList(byId("listed"), (entry) => this.visitPlace(entry));
    if (driven.length) this.map.home = boundingBox(driven.map((road) => road.box));
    this.map.fit(this.map.home);
    byId("layers").onchange = () => this.showLayer();
    this.period.onchange = () => this.showLayer();
    this.showLayer();
  }

  get state() {
    return {
      layer: [...byId("layers").elements].findIndex((radio) => radio.checked),
      period: this.period.selectedIndex,
      place: this.places.chosen,
      street: this.map.marked.name,
      view: this.map.view,
    };
  }

  restore({ layer, period, place, street, view }) {
    byId("layers").elements[layer].checked = true;
    this.period.selectedIndex = period;
    this.showLayer(place);
    this.search.visit(street);
    this.map.jump(view);
  }

  showLayer(chosenPlace = null) {
    const [, buildLayer] = this.layers[this.state.layer];
    const layer = buildLayer();
    byId("period-choice").hidden = !layer.hasPeriods;
    byId("caption").textContent = layer.caption;
    showLegend(byId("legend"), layer.legend);
    // A street stays marked, so that its layers can be compared. A place goes with its list.
    if (!this.map.marked.name) this.map.mark([]);
    this.places.show(layer.list, chosenPlace);
    this.map.show(layer);
  }

  visitPlace({ lines }) {
    this.search.input.value = "";
    this.map.visit(lines);
    this.map.surface.scrollIntoView({ block: "nearest" });
  }

  /** Go to a street from elsewhere on the page, as a link would, so that Back returns there. */
  visitStreet(name) {
    history.pushState(history.state, "", "#map");
    byId("map").scrollIntoView();
    this.search.visit(name);
  }
}
