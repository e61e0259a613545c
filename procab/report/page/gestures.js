// What the mouse, fingers and keys do to a map.

const KEY_DIRECTIONS = {
  ArrowLeft: [1, 0],
  ArrowRight: [-1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};
const KEY_ZOOMS = { "+": 2, "=": 2, "-": 0.5 };
const KEY_STEP_PX = 60;
const FINE_KEY_STEP_PX = 10;
// A press that moves less than this is a click.
const MAX_CLICK_PX = 6;

const pixelsApart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

/** Let pointers read, pan and pinch the map, pick a point, and drag what its layer lets them. */
export function listenToPointers(map) {
  const { surface, readout } = map;
  const pressed = new Map();
  // This is the press that may yet be a click.
  let click = null;
  let dragTo = null;

  surface.onpointerdown = (event) => {
    if (event.button) return;
    surface.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, event);
    click = pressed.size === 1 ? event : null;
    dragTo = click && map.layer.grab?.(map.pointAt(event), map.view.scale);
  };
  surface.onpointermove = (event) => {
    const before = pressed.get(event.pointerId);
    if (!before) return readout.follow(event);
    if (click && pixelsApart(event, click) < MAX_CLICK_PX) return;
    click = null;
    readout.hide();
    pressed.set(event.pointerId, event);
    const other = [...pressed.values()].find((pointer) => pointer !== event);
    const spread = (pointer) => pixelsApart(pointer, other) || 1;
    if (other) map.zoom(spread(event) / spread(before), map.pointAt(other));
    else if (dragTo) dragTo(map.pointAt(event));
    else map.pan(event.clientX - before.clientX, event.clientY - before.clientY);
  };
  surface.onpointerup = (event) => {
    if (!pressed.delete(event.pointerId) || !click) return;
    if (map.layer.pick) map.layer.pick(map.pointAt(event));
    else readout.follow(event);
  };
  surface.onpointercancel = (event) => pressed.delete(event.pointerId);
  // A finger leaves as it lifts, and what it tapped must stay to be read.
  surface.onpointerleave = (event) => {
    if (event.pointerType !== "touch") readout.hide();
  };
  surface.ondblclick = (event) => {
    if (!map.layer.pick) map.zoom(2, map.pointAt(event));
  };
  surface.onwheel = (event) => {
    // Until a map is clicked, the wheel scrolls the page past it.
    const pageScrolls = document.documentElement.scrollHeight > innerHeight;
    const hasFocus = surface.parentNode.contains(document.activeElement);
    if (pageScrolls && !hasFocus && !event.ctrlKey) return;
    event.preventDefault();
    map.zoom(2 ** (-event.deltaY / (event.deltaMode ? 10 : 300)), map.pointAt(event));
  };
}

/** Let keys move the map under its crosshair, which reads streets and picks points. */
export function listenToKeys(map) {
  const { surface, readout } = map;
  surface.onfocus = () => {
    if (surface.matches(":focus-visible")) readout.followCentre();
  };
  surface.onblur = () => readout.hide();
  surface.onkeydown = (event) => {
    const { key } = event;
    const step = event.shiftKey ? FINE_KEY_STEP_PX : KEY_STEP_PX;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key === "Escape") return readout.hide();
    if (key in KEY_DIRECTIONS) map.pan(...KEY_DIRECTIONS[key].map((sign) => sign * step));
    else if (key in KEY_ZOOMS) map.zoom(KEY_ZOOMS[key]);
    else if (key === "Home") map.fit(map.home);
    else if (key === "Enter" || key === " ") map.layer.pick?.(map.centre);
    else return;
    event.preventDefault();
    readout.followCentre();
  };
}
