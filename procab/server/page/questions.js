// One mode's questions to the server, with the words about their answers. Only the latest counts.

// A dragged point asks once it rests for this long.
const SETTLE_MS = 60;

export class Questions {
  /** `show` is given each answer, or null if there is none, and returns the summary of it. */
  constructor(container, api, path, show) {
    Object.assign(this, { api, path, show });
    this.area = container.querySelector(".answer");
  }

  ask(body) {
    this.drop();
    this.area.classList.add("waiting");
    const ticket = setTimeout(async () => {
      const outcome = await this.answerTo(body).catch((error) => ({ error }));
      if (ticket === this.ticket) this.settle(outcome);
    }, SETTLE_MS);
    this.ticket = ticket;
  }

  /** Ask nothing, and tell the reader what to do next. */
  prompt(words) {
    this.drop();
    this.settle({ prompt: words });
  }

  drop() {
    clearTimeout(this.ticket);
    this.ticket = null;
  }

  async answerTo(body) {
    const answer = await this.api.call(this.path, body);
    // A query that has no result is no refusal. Its feature says why.
    const reason = answer.features.at(-1)?.properties.error;
    if (reason || !answer.features.length) {
      throw new Error(reason ? `No answer: ${reason}.` : "These points make no trip.");
    }
    return { answer };
  }

  settle({ answer = null, error, prompt }) {
    const summary = this.show(answer);
    this.area.classList.remove("waiting");
    this.area.querySelector(".summary").textContent = prompt ?? summary;
    this.area.querySelector(".warning").textContent = error?.message ?? "";
    this.area.querySelector(".notes").textContent = answer?.notes.join(" ") ?? "";
    if (error?.needsToken) this.area.dispatchEvent(new Event("tokenneeded", { bubbles: true }));
  }
}
