// The page's script, which starts its parts and switches between its two modes.

import { byId } from "../../report/page/dom.js";
import { RoadMap } from "../../report/page/map.js";
import { Roads } from "../../report/page/roads.js";
import { StreetSearch } from "../../report/page/search.js";
import { Access } from "./access.js";
import { Api } from "./api.js";
import { Options } from "./options.js";
import { Positions } from "./positions.js";
import { RouteMode } from "./route-mode.js";
import { TripMode } from "./trip-mode.js";

function startPage(shapes) {
  const map = new RoadMap(byId("map"), new Roads(shapes));
  const api = new Api();
  const options = new Options(() => map.layer.update());
  const parts = { map, api, options, positions: new Positions(shapes.centre) };
  const modes = { route: new RouteMode(parts), trip: new TripMode(parts) };

  function showMode() {
    const chosen = modes[byId("modes").querySelector(":checked").value];
    for (const mode of Object.values(modes)) mode.panel.hidden = mode !== chosen;
    map.show(chosen);
    chosen.update();
  }

  byId("modes").onchange = showMode;
  showMode();
  new StreetSearch(byId("map"), map);
  new Access(api, (model) => {
    options.offer(model);
    map.layer.update();
  });
}

startPage(JSON.parse(byId("shapes").textContent));
