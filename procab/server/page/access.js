// Who the server takes the reader for: the field for its token, and what model the reader is shown.

import { byId } from "../../report/page/dom.js";
import { formatCount } from "../../report/page/format.js";

// A header can hold no other characters, and neither can a token.
const TOKEN_PATTERN = /^[!-~]*$/;

export class Access {
  /** `onmodel` is given the answer of `/api/model`, at first and after each change of the token. */
  constructor(api, onmodel) {
    Object.assign(this, { api, onmodel });
    byId("token-form").onsubmit = (event) => {
      event.preventDefault();
      this.useToken();
    };
    addEventListener("tokenneeded", () =>
      Object.assign(byId("access"), { hidden: false, open: true }),
    );
    api.call("model").then(
      (model) => this.showModel(model),
      (error) => byId("about").replaceChildren(error.message),
    );
  }

  showModel(model) {
    if (!model.trusted) byId("access").hidden = false;
    byId("about").textContent = `Learned from ${formatCount(model.trips, "trip")}.`;
    this.onmodel(model);
  }

  /** Take up the token in the field, if the server accepts it. */
  async useToken() {
    const token = byId("token").value.trim();
    const say = (words) => byId("token-status").replaceChildren(words);
    this.tried = token;
    if (!TOKEN_PATTERN.test(token)) return say("The token is wrong.");
    const { model, error } = await this.api.call("model", undefined, token).then(
      (model) => ({ model }),
      (error) => ({ error }),
    );
    if (token !== this.tried) return;
    if (error) return say(error.message);
    if (token && !model.trusted) return say("This server was started without a token.");
    say(token ? "The token is accepted." : "No token is in use.");
    this.api.token = token;
    this.showModel(model);
  }
}
