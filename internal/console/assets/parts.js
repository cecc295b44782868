// @ts-check
// The small pieces that pages share.
import { path, withQuery } from "./api.js";
import { h } from "./dom.js";
import { count, moment, relative } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

/** @param {string} name */
export const status = (name) => h("span.status", { "data-status": name }, name);

/** @param {string | undefined} text */
export const problem = (text) => text && h("p.problem", { role: "alert" }, text);

/** @param {Child[]} text */
export const empty = (...text) => h("p.empty", {}, text);

/** @param {string} id */
export const runLink = (id) => h("a.id", { href: path`#/runs/${id}` }, id);

/** @param {string} time */
export const when = (time) => h("time", { datetime: time, title: moment(time) }, relative(time));

/** @param {Child} title @param {Child[]} tools */
export const heading = (title, ...tools) => h("div.heading", {}, h("h1", {}, title), h("div.tools", {}, tools));

/** @param {string} title @param {Child} tools @param {Child[]} content */
export const card = (title, tools, ...content) =>
  h("section.card", { key: title, "aria-label": title }, h("div.heading", {}, h("h2", {}, title), h("div.tools", {}, tools)), content);

/** @param {Record<string, string>} columns each title with its classes @param {Child[]} rows */
export const table = (columns, rows) =>
  h("table", {}, h("thead", {}, h("tr", {}, Object.entries(columns).map(([title, kind]) => h("th", { class: kind }, title)))), h("tbody", {}, rows));

/** @param {number} n @param {string} [classes] */
export const countCell = (n, classes) => h("td.number", { class: classes, "data-zero": n === 0 }, count(n));

/** @template {string} K @param {Record<K, number>} counts @param {K[]} names */
export const figures = (counts, names) =>
  h("dl.figures", {}, names.map((name) => h("div", {}, h("dt", {}, name), h("dd", { class: name, "data-zero": counts[name] === 0 }, count(counts[name])))));

/** Those without a value are left out. @param {[string, Child][]} pairs */
export const facts = (pairs) => h("dl.facts", {}, pairs.flatMap(([name, value]) => (value ? h("div", { key: name }, h("dt", {}, name), h("dd", {}, value)) : [])));

/** @param {string} label @param {number} whole @param {Record<string, number>} parts by class */
export function bar(label, whole, parts) {
  let x = 0;
  return h("svg.bar", { role: "img", "aria-label": label }, Object.entries(parts).map(([kind, n]) => {
    const width = whole ? (100 * n) / whole : 0;
    return h("rect", { class: kind, x: `${(x += width) - width}%`, width: `${width}%`, height: "100%" });
  }));
}

/** @param {string} label @param {Child} control @param {Child} [help] */
export const field = (label, control, help) => h("label", { key: label }, label, control, help && h("small", {}, help));

/** @param {string} name @param {Record<string, any>} [props] */
export const input = (name, props) => h("input", { name, autocomplete: "off", autocapitalize: "off", spellcheck: "false", ...props });

/** @param {string[]} values */
export const options = (values) => [...new Set(values)].map((value) => h("option", { key: value, value }, value));

/** @param {(values: Record<string, string>, form: HTMLFormElement) => unknown} take */
export const submitted = (take) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  take(Object.fromEntries([...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)])), form);
};

/** The links of a list whose page is kept in the address. @param {string} address @param {Record<string, string>} query @param {string} next */
export const pageLinks = (address, query, next) => (query.after || next) && h("div.paging", {},
  query.after && h("a.button", { href: withQuery(address, { ...query, after: "" }) }, "First page"),
  next && h("a.button", { href: withQuery(address, { ...query, after: next }) }, "Next page"));
