// What the reader had chosen, kept so that the Back button returns to it.
//
// The controls have autocomplete="off". Otherwise the browser would restore them by itself, after
// the maps have been drawn and without telling them.

// Browsers limit how often the history may be written.
const SAVE_DELAY_MS = 350;

/** Restore each part after Back or Forward, and keep its `state` in the history from then on. */
export function keepInHistory(parts) {
  const [navigation] = performance.getEntriesByType("navigation");
  let timer = null;

  function save() {
    const states = parts.map((part) => part.state);
    history.replaceState(states, "");
  }

  function saveSoon() {
    clearTimeout(timer);
    timer = setTimeout(save, SAVE_DELAY_MS);
  }

  function restore() {
    const states = history.state ?? [];
    for (const [index, state] of states.entries()) parts[index].restore(state);
  }

  if (navigation?.type === "back_forward") restore();
  for (const part of parts) part.map.ondraw = saveSoon;
  // A browser that has kept the page alive may yet have reset its controls.
  addEventListener("pageshow", (event) => event.persisted && setTimeout(restore));
  addEventListener("popstate", saveSoon);
  // A control or a link may be the last thing used before the reader leaves.
  addEventListener("change", save);
  addEventListener("click", save);
}
