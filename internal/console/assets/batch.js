// @ts-check
// One batch, with its signals.
import { Action } from "./action.js";
import { get, path, post } from "./api.js";
import { batchBar, done } from "./batches.js";
import { h } from "./dom.js";
import { spaced } from "./exact.js";
import { moment } from "./format.js";
import { missingOf } from "./missing.js";
import { Pager } from "./pager.js";
import { card, facts, figures, heading, status, table } from "./parts.js";

/** @param {string} id @returns {import("./live.js").Page} */
export function batchPage(id) {
  const address = path`v1/batches/${id}`, action = new Action(), missing = missingOf(address);
  /** @type {Pager<Signal>} */
  const signals = new Pager(`${address}/signals`, 25);
  /** @type {Batch} */
  let batch;
  const seal = {
    verb: "Seal", question: `Seal ${id}?`, work: () => post(`${address}/seal`),
    effect: "It takes no new members afterwards, and completes once those that it has are done, whatever number it was told to expect.",
  };
  return {
    async load() {
      [batch] = await Promise.all([get(address), signals.load(), missing.load()]);
    },
    title: () => `${done(batch)} · ${batch.status} · ${id}`,
    draw() {
      const open = batch.status === "open";
      return [
        heading([h("span.id", {}, id), h("span", { role: "status" }, status(batch.status))],
          open && !batch.sealed && action.button("Seal…", { onclick: () => action.ask(seal) })),
        action.draw(),
        h("div.columns", {},
          h("div.stack", {},
            h("div.card", {}, figures(batch, ["expected", "succeeded", "failed", "pending"]), batchBar(batch)),
            (open || batch.pending > 0) && missing.draw(open),
            card("Signals", signals.buttons(),
              signals.items.length ? table({ Key: "", Outcome: "", "Reason or data": "" }, signals.items.map(row)) : h("p.quiet", {}, "None has come."))),
          card("Details", null, facts([
            ["Opened", moment(batch.opened)],
            ["Deadline", batch.deadline && moment(batch.deadline)],
            ["Ended", batch.ended && moment(batch.ended)],
            ["Sealed", batch.sealed ? "yes" : "no"],
            ["Notice", batch.undelivered && "not delivered yet"],
          ]))),
      ];
    },
  };
}

/** @param {Signal} signal */
const row = ({ key, data, fail }) => h("tr", { key },
  h("td.name.id", {}, key),
  h("td", {}, status(fail ? "failed" : "succeeded")),
  h("td.value", {}, fail && h("div", {}, fail), data && h("code", {}, spaced(data))));
