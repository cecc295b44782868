// @ts-check
// Keeps the page that is open up to date.
import { get, Problem } from "./api.js";

/**
 * @typedef {object} Page
 * @property {() => Promise<void>} load
 * @property {() => import("./dom.js").Child} draw is called only once load has succeeded
 * @property {() => string} title
 * @property {() => boolean} [lively] asks for more frequent loads
 * @property {() => void} [leave]
 */

export const live = {
  /** @type {Folder} */
  folder: { jobs: [], mistakes: [], version: "", sign_in: false },
  /** @type {Page | undefined} */
  page: undefined,
  /** When the page was last loaded, or 0. */
  loaded: 0,
  /** @type {Problem | undefined} why the last load has failed */
  problem: undefined,
  draw() {},
};

/** @type {Page | undefined} The page before it stays on show until this one has an answer, so nothing flickers. */
let wanted;
/** @type {WeakMap<Page, Promise<void>>} */
const loading = new WeakMap();
let timer = 0;

/** @param {Page} page */
export function open(page) {
  wanted?.leave?.();
  wanted = page;
  refresh();
}

/** Loads the page now. Its loads go one after the other, so that an old reply cannot replace a newer one. */
export async function refresh() {
  const page = wanted;
  if (!page) return;
  const turn = Promise.allSettled([loading.get(page)]).then(() => load(page));
  loading.set(page, turn);
  await turn;
}

/** @param {Page} page */
async function load(page) {
  if (page !== wanted) return;
  clearTimeout(timer);
  const [folder, own] = await Promise.allSettled([get("v1/jobs"), page.load()]);
  if (page !== wanted) return;
  const failed = [folder, own].find((result) => result.status === "rejected")?.reason;
  if (folder.status === "fulfilled") live.folder = folder.value;
  if (page !== live.page) live.loaded = 0;
  if (!failed) live.loaded = Date.now();
  live.page = page;
  live.problem = !failed || failed instanceof Problem ? failed : new Problem(500, String(failed));
  timer = setTimeout(() => document.hidden || refresh(), !failed && page.lively?.() ? 1000 : 2000);
  live.draw();
}

document.addEventListener("visibilitychange", () => document.hidden || refresh());
