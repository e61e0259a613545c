// The report's script, which starts its parts.

import { byId } from "./dom.js";
import { Explorer } from "./explorer.js";
import { keepInHistory } from "./history.js";
import { Roads } from "./roads.js";
import { startTables } from "./tables.js";
import { TripViewer } from "./viewer.js";

function startReport(data) {
  const roads = new Roads(data.shapes);
  const explorer = new Explorer(roads, data);
  startTables();
  for (const link of document.querySelectorAll("[data-street]")) {
    link.onclick = () => explorer.visitStreet(link.dataset.street);
  }
  keepInHistory(data.trips.length ? [explorer, new TripViewer(roads, data)] : [explorer]);
}

startReport(JSON.parse(byId("report-data").textContent));
