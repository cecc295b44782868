// @ts-check
// The list of batches.
import { getPage, path } from "./api.js";
import { h } from "./dom.js";
import { count } from "./format.js";
import { bar, countCell, empty, heading, pageLinks, status, table, when } from "./parts.js";

const columns = { Batch: "", Status: "", Succeeded: "number wide", Failed: "number", Pending: "number wide", Opened: "number wide", Deadline: "number wide" };

/** @param {Record<string, string>} query @returns {import("./live.js").Page} */
export function batchesPage({ after = "" }) {
  /** @type {Batch[]} */
  let batches = [], next = "";
  return {
    async load() {
      ({ body: batches, next } = await getPage("v1/batches", { after }));
    },
    title: () => "Batches",
    draw: () => [
      heading("Batches"),
      h("div.card.flush", {}, batches.length ? table(columns, batches.map(row))
        : empty("There are no batches. One tracks work that is done elsewhere, and is opened with ", h("code", {}, "tranche batch open"), " or through the API.")),
      pageLinks("#/batches", { after }, next),
    ],
  };
}

/** @param {Batch} batch */
export const done = (batch) => `${count(batch.succeeded + batch.failed)} of ${count(batch.expected)}`;

/** @param {Batch} batch */
export const batchBar = (batch) => bar(`${done(batch)} done`, batch.expected, { succeeded: batch.succeeded, failed: batch.failed });

/** @param {Batch} batch */
function row(batch) {
  return h("tr", { key: batch.id },
    h("td.name", {}, h("a.id", { href: path`#/batches/${batch.id}` }, batch.id)),
    h("td.state", {}, h("div", {}, status(batch.status), h("span.note", {}, batchBar(batch), done(batch)))),
    countCell(batch.succeeded, "wide"), countCell(batch.failed, "failed"), countCell(batch.pending, "wide"),
    h("td.number.quiet.wide", {}, when(batch.opened)),
    h("td.number.quiet.wide", {}, batch.deadline && batch.status !== "completed" && when(batch.deadline)));
}
