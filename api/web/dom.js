// Builds elements, and brings the page into line with them. Strings only ever become text nodes or
// attribute values: nothing here parses markup.
import { outline } from "./format.js";

const SVG_TAGS = new Set(["svg", "path", "rect", "circle"]);
// Controls, and the characters that reorder text, with which one name could pass for another.
const INVISIBLE =
  /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069]/g;

const spelled = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const isAbsent = (value) => value === null || value === undefined || value === false;

function nodesOf(children) {
  return children
    .flat(Infinity)
    .filter((child) => !isAbsent(child) && child !== "")
    .map((child) =>
      child instanceof Node ? child : new Text(outline(child).replace(INVISIBLE, spelled)),
    );
}

/** h("a.card.down", {href}, "text", child): the attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift()))
      if (!isAbsent(value)) element.setAttribute(name, value);
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

export const byId = (id) => document.getElementById(id);

// Whether a <details> is open is the reader's choice.
function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames())
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of fresh.attributes)
    if (old.getAttribute(name) !== value && name !== "open") old.setAttribute(name, value);
}

const identityOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/**
 * Gives `parent` these children, reusing its elements of the same tag and `data-key`, so that the
 * focus, a selection and a scroll position outlive each refresh.
 */
export function patch(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identityOf);
  const wanted = nodesOf(children).map((fresh) => {
    const old = spare.get(identityOf(fresh))?.shift();
    if (old instanceof Element) {
      patchAttributes(old, fresh);
      patch(old, [...fresh.childNodes]);
    } else if (old && old.data !== fresh.data) {
      old.data = fresh.data;
    }
    return old ?? fresh;
  });
  for (const nodes of spare.values()) for (const node of nodes) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Calls `handle(element)` when an element with this `data-action` is clicked or pressed. */
export function onAction(action, handle) {
  document.addEventListener("click", (event) => {
    const element = event.target.closest("[data-action]");
    if (element?.dataset.action === action) handle(element);
  });
}

const painters = [];
let isDue = false;

export const onRedraw = (paint) => painters.push(paint);

/** Any number of calls in one turn paint once. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    for (const paint of painters) paint();
  });
}
