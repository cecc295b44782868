// @ts-check
import { h } from "./dom.js";
import { live, refresh } from "./live.js";
import { problem, submitted } from "./parts.js";

/** Action is what an operator asks for in one part of a page: one thing at a time, with its outcome. */
export class Action {
  busy = false;
  error = "";
  /** @type {{verb: string, question: string, effect: string, work: () => Promise<unknown>} | undefined} */
  asking;

  /** It stays busy until the page shows the result. @param {() => Promise<unknown>} work */
  async run(work) {
    if (this.busy) return;
    this.busy = true;
    this.error = "";
    live.draw();
    try {
      await work();
      await refresh();
    } catch (error) {
      this.error = /** @type {Error} */ (error).message;
    }
    this.busy = false;
    live.draw();
  }

  /** @param {Action["asking"]} asking */
  ask(asking) {
    this.asking = asking;
    live.draw();
  }

  /** A disabled button would lose the focus. @param {string} label @param {Record<string, any>} [props] */
  button(label, props) {
    return h("button", { "aria-disabled": this.busy && "true", ...props }, label);
  }

  /** Draws the error, and the question if there is one. */
  draw() {
    const { asking } = this, cancel = () => this.ask(undefined);
    const confirm = submitted(() => {
      cancel();
      if (asking) this.run(asking.work);
    });
    return [problem(this.error), asking && h("dialog", { modal: true, onclose: cancel, "aria-label": asking.question },
      h("form.fields", { onsubmit: confirm },
        h("h2", {}, asking.question),
        h("p", {}, asking.effect),
        h("div.tools", {}, h("button", { type: "button", autofocus: true, onclick: cancel }, "Cancel"), this.button(asking.verb, { class: "primary" }))))];
  }
}
