// @ts-check
// A page describes its elements anew each time, and patch changes only what differs.
// So focus, selection and what has been typed outlast an update. A string is always text.

/** @typedef {{tag: string, props: Record<string, any>, children: Shape[], text?: string}} Shape */
/** @typedef {Shape | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */

const svgTags = new Set(["svg", "path", "line", "circle", "rect"]);

/** @type {WeakMap<Node, Shape>} */
const drawn = new WeakMap();

/**
 * @param {string} name a tag with its classes, as in "td.number.wide"
 * @param {Record<string, any>} props attributes and handlers; key tells siblings apart, and modal opens a dialog
 * @param {Children} children
 * @returns {Shape}
 */
export function h(name, props = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  return { tag, props: { ...props, class: [...classes, props.class].filter(Boolean).join(" ") || null }, children: shapesOf(children) };
}

/**
 * An absent child is an empty text, so that its siblings keep their places.
 * @param {Children} children
 * @returns {Shape[]}
 */
function shapesOf(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return shapesOf(child);
    return child && typeof child === "object" ? child : { tag: "", props: {}, children: [], text: child || "" };
  });
}

/** @param {Shape[]} shapes */
function keysOf(shapes) {
  let place = 0;
  return shapes.map(({ tag, props }) => (props.key === undefined ? `${tag} ${place++}` : `${tag}=${props.key}`));
}

/** @param {Element} parent @param {Shape[]} shapes */
export function patch(parent, shapes) {
  // What an extension of the browser has added is left alone.
  const nodes = [...parent.childNodes].filter((node) => drawn.has(node));
  const keys = keysOf(shapes), wanted = new Set(keys);
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  keysOf(nodes.flatMap((node) => drawn.get(node) ?? [])).forEach((key, i) => {
    if (wanted.has(key) && !kept.has(key)) kept.set(key, nodes[i]);
    else discard(nodes[i]);
  });
  let next = parent.firstChild;
  shapes.forEach((shape, i) => {
    const node = kept.get(keys[i]) ?? create(shape.tag);
    kept.delete(keys[i]);
    while (next && !drawn.has(next)) next = next.nextSibling;
    if (node === next) next = node.nextSibling;
    else place(parent, node, next);
    update(node, shape);
  });
}

/** @param {string} tag */
function create(tag) {
  if (!tag) return document.createTextNode("");
  return svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
}

/** @param {ChildNode} node */
function discard(node) {
  if (node instanceof HTMLDialogElement) node.close(); // which gives the focus back
  node.remove();
}

/** @param {Element} parent @param {Node} node @param {Node | null} before */
function place(parent, node, before) {
  const focused = document.activeElement;
  parent.insertBefore(node, before);
  if (focused instanceof HTMLElement && node.contains(focused)) focused.focus({ preventScroll: true });
}

/** @param {Node} node @param {Shape} shape */
function update(node, shape) {
  const old = drawn.get(node);
  drawn.set(node, shape);
  if (!(node instanceof Element)) {
    if (old?.text !== shape.text) node.nodeValue = shape.text ?? "";
    return;
  }
  // The children come first, since a select takes only the value of an option that it has.
  patch(node, shape.children);
  for (const name of Object.keys({ ...old?.props, ...shape.props })) {
    const value = shape.props[name];
    if (value === old?.props[name] || name === "key" || name === "modal") continue;
    if (name.startsWith("on") || name === "value") Reflect.set(node, name, value ?? null);
    else if (value === false || value === null || value === undefined) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? "" : value);
  }
  if (!old && shape.props.modal && node instanceof HTMLDialogElement) node.showModal();
}
