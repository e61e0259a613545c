import "./map.js";
import "./layers.js";
import "./viewer.js";

const data = JSON.parse(document.querySelector("#report-data").textContent);
const roads = unpackRoads(data.shapes);
startLayers(document.querySelector("#map"), roads, data);
if (data.trips.length) startViewer(document.querySelector("#trips"), roads, data);
