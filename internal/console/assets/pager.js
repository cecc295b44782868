// @ts-check
import { getPage } from "./api.js";
import { h } from "./dom.js";
import { refresh } from "./live.js";

/**
 * Pager is a list inside a page, which is fetched one part at a time.
 * @template T
 */
export class Pager {
  /** @type {T[]} */
  items = [];
  /** @type {string[]} The `after` of each part that has been gone on to. */
  trail = [];
  next = "";

  /** @param {string} address @param {number} limit */
  constructor(address, limit) {
    this.address = address;
    this.limit = limit;
  }

  /** @param {import("./api.js").Query} [query] @returns {Promise<void>} */
  async load(query) {
    const { body, next } = await getPage(this.address, { ...query, limit: String(this.limit), after: this.trail.at(-1) });
    if (body.length === 0 && this.trail.pop()) return this.load(query);
    this.items = body;
    this.next = next;
  }

  buttons() {
    /** @param {string} label @param {boolean} can @param {string[]} trail */
    const button = (label, can, trail) => h("button", {
      "aria-disabled": !can && "true",
      onclick: () => {
        if (!can) return;
        this.trail = trail;
        refresh();
      },
    }, label);
    const first = this.trail.length === 0;
    return (!first || this.next) && h("div.paging", {}, button("Previous", !first, this.trail.slice(0, -1)), button("Next", this.next !== "", [...this.trail, this.next]));
  }
}
