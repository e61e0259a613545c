// The options of a question. Which there are depends on the model, and on the token.

import { byId, element } from "../../report/page/dom.js";

function contextField([column, values], chosen) {
  const option = (value) =>
    element("option", { value, selected: value === chosen[column] }, value || "any");
  const select = element(
    "select",
    { name: column, autocomplete: "off" },
    ...["", ...values].map(option),
  );
  return element("label", { className: "field" }, column, " ", select);
}

export class Options {
  constructor(onchange) {
    byId("options").onchange = onchange;
  }

  /** Offer what a model takes, given the answer of `/api/model`. */
  offer(model) {
    const chosen = this.values.context;
    byId("context").replaceChildren(
      ...Object.entries(model.context).map((column) => contextField(column, chosen)),
    );
    byId("vehicle-choice").hidden = !(model.trusted && model.private);
    byId("time-note").textContent = `Local time (${model.timezone}), or empty for any.`;
  }

  /** The options as fields of `/api/route`. An empty value of the context stands for any. */
  get values() {
    const selects = [...byId("context").querySelectorAll("select")];
    return {
      time: byId("time").value || undefined,
      vehicle: (!byId("vehicle-choice").hidden && byId("vehicle").value.trim()) || undefined,
      context: Object.fromEntries(selects.map((select) => [select.name, select.value])),
      legal: byId("legal").checked,
    };
  }
}
