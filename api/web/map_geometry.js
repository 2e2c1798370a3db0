// What depends on where the style sheet has put the map's cards: the links, and the arrow keys.
import { byId, h, patch } from "./dom.js";

// Later ones are drawn over earlier ones.
const LAYERS = ["twig", "standby", "down", "up", "chosen", "busy"];
const MARGIN_PX = 24;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function boxWithin(element, frame) {
  const { left, top, width, height } = element.getBoundingClientRect();
  const [x, y] = [left - frame.left, top - frame.top];
  return { left: x, right: x + width, top: y, bottom: y + height, middle: y + height / 2 };
}

// A curve to a child on the right; in a narrow window, an elbow to a child below.
function course(from, to) {
  if (to.left >= from.right) {
    const bend = (from.right + to.left) / 2;
    return `M${from.right} ${from.middle}C${bend} ${from.middle} ${bend} ${to.middle} ${to.left} ${to.middle}`;
  }
  const y = Math.min(to.middle, to.top + 32);
  return `M${from.left + 10} ${from.bottom}V${y - 8}q0 8 8 8H${to.left}`;
}

export function drawLinks() {
  const frame = byId("links").getBoundingClientRect();
  const nodeOf = (branch) => boxWithin(branch.firstElementChild, frame);
  const branches = Map.groupBy(byId("tree").querySelectorAll("[data-link]"), (b) => b.dataset.link);
  const courseTo = (branch) => course(nodeOf(branch.parentElement.parentElement), nodeOf(branch));
  const layer = (style) => h(`path.${style}`, { d: branches.get(style)?.map(courseTo).join("") });
  patch(byId("links"), LAYERS.map(layer));
}

/** The nearest stop of the map in the direction of an arrow key, or undefined. */
export function stepFrom(origin, key) {
  const [dx, dy] = DIRECTIONS[key];
  const from = origin.getBoundingClientRect();
  const gap = (a, b, start, end) => Math.max(b[start] - a[end], a[start] - b[end], 0);
  let best = { cost: Infinity };
  for (const stop of byId("tree").querySelectorAll("[data-stop]")) {
    const to = stop.getBoundingClientRect();
    const x = (to.left + to.right - from.left - from.right) / 2;
    const y = (to.top + to.bottom - from.top - from.bottom) / 2;
    const ahead = x * dx + y * dy;
    const astray = dx ? gap(from, to, "top", "bottom") : gap(from, to, "left", "right");
    const isBeyond = ahead >= (dx ? from.width : from.height) / 2 - 1;
    const cost = ahead + 3 * astray + Math.abs(dx ? y : x) / 10;
    if (isBeyond && cost < best.cost) best = { stop, cost };
  }
  return best.stop;
}

let revealed;

/** Scrolls the map alone, once for each new choice, if that is out of sight. */
export function revealChoice() {
  const choice = byId("tree").querySelector("[aria-current]");
  const isNew = choice && choice !== revealed;
  revealed = choice;
  if (!isNew) return;
  const [box, frame] = [choice.getBoundingClientRect(), byId("map").getBoundingClientRect()];
  const excess = (start, end) =>
    Math.max(box[end] - frame[end] + MARGIN_PX, 0) ||
    Math.min(box[start] - frame[start] - MARGIN_PX, 0);
  byId("map").scrollBy(excess("left", "right"), excess("top", "bottom"));
}

new ResizeObserver(drawLinks).observe(byId("tree"));
