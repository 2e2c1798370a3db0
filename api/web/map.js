// The map: a card for each relay, growing from this master rightward. Only a small fleet has its
// agents drawn, so the page's size follows the number of relays that are unfolded.
import { byId, h, onAction, patch, redraw } from "./dom.js";
import { healthOf, lastSeen } from "./fleet.js";
import { counted, latency, number } from "./format.js";
import { drawLinks, revealChoice, stepFrom } from "./map_geometry.js";
import { linkTo } from "./route.js";
import { STAGES, bar, endedIn, fractionOf, mark, openIn, progressBar } from "./widgets.js";

const MAX_LOOSE_LEAVES = 5; // More relays than this, with none below them, share a grid.
const SIBLINGS_AT_A_TIME = 48;
const MAX_UNFOLDED_PLACES = 200;

// The reader's own choices, by place.
const unfolded = new Map();
const siblingsShown = new Map();
let tabStop = "";

function isUnfolded(place, scene) {
  if (unfolded.has(place.id)) return unfolded.get(place.id);
  if (!place.parent || leadsToChoice(place, scene)) return true;
  const isSpare = !place.in_use && scene.fleet.relays.get(place.name) !== place;
  return !isSpare && scene.fleet.places.size <= MAX_UNFOLDED_PLACES;
}

const leadsToChoice = (place, scene) => scene.paths.some((path) => path.startsWith(place.id));

// A relay stands in for a chosen agent that is not drawn.
const isChoice = (place, { paths, agent }) =>
  paths.includes(place.id) && !place.agents.some(({ name }) => name === agent);

function linkStyle(place, scene) {
  const tally = scene.job?.paths.get(place.id);
  if (!place.up) return "down";
  if (tally && openIn(tally)) return tally.running || endedIn(tally) ? "busy" : "up";
  if (tally || leadsToChoice(place, scene)) return "chosen";
  return place.in_use ? "up" : "standby";
}

function countsOf(place, { fleet }) {
  const { agents_up: up, agents_down: down } = place;
  if (!place.up)
    return h("span.bad", { title: lastSeen(place, fleet.now) }, `${number(down)} cut off`);
  if (!down) return h("span", counted(up, "agent"));
  return [h("span", `${number(up)} up`), h("b.bad", `${number(down)} down`)];
}

// A cross would say that the relay itself is down.
function standingOf(tally) {
  if (tally.failed || tally.lost) return { tone: "warn", word: "not all succeeded" };
  if (!openIn(tally)) return STAGES.succeeded;
  return tally.running || tally.succeeded ? STAGES.running : STAGES.waiting;
}

function card(place, scene) {
  const tally = scene.job?.paths.get(place.id);
  const health = healthOf(place);
  const { tone, word } = tally && place.up ? standingOf(tally) : health;
  const corner = !place.up || !place.in_use ? health.word : !tally && latency(place.rtt_us);
  const attributes = {
    href: linkTo("relay", place.id),
    title: place.name,
    "data-stop": place.id,
    "data-health": health.word,
    "data-aside": scene.job && !tally,
    "aria-current": isChoice(place, scene) && "true",
  };
  return h(
    "a.card",
    attributes,
    h("span.line", mark(tone, word), h("b.name", place.name)),
    h(
      "span.line.counts",
      tally ? h("span", fractionOf(tally)) : countsOf(place, scene),
      tally?.failed > 0 && h("b.bad", `${number(tally.failed)} failed`),
      corner && h("span.corner", corner),
    ),
    tally
      ? progressBar(tally)
      : bar([
          ["good", place.agents_up],
          ["bad", place.agents_down],
        ]),
  );
}

function chip(agent, place, scene) {
  const stage = scene.job?.stages.get(agent.name);
  const { tone, word } = STAGES[stage] ?? healthOf(agent);
  const label = agent.ssh ? `${agent.name} (ssh)` : agent.name;
  const attributes = {
    href: linkTo("agent", agent.name),
    title: `${agent.name}: ${word}`,
    "data-key": agent.name,
    "data-stop": place.id + agent.name,
    "data-health": healthOf(agent).word,
    "data-aside": scene.job && !stage,
    "aria-current": scene.agent === agent.name && "true",
  };
  return h("a.chip", attributes, mark(tone, word), h("span.name", label));
}

function agentsOf(place, scene) {
  const { agents, agents_omitted: omitted } = place;
  if (!agents.length) return null;
  const isChosen = scene.agent && scene.paths.includes(place.id);
  const rest = { href: linkTo("relay", place.id), "data-stop": `${place.id}/more` };
  return h(
    "li.branch",
    { "data-key": "/agents", "data-link": !place.up ? "down" : isChosen ? "chosen" : "twig" },
    h(
      "div.node.chips",
      agents.map((agent) => chip(agent, place, scene)),
      omitted > 0 && h("a.chip", rest, `${number(omitted)} more`),
    ),
  );
}

function foldButton(place, isOpen) {
  const attributes = {
    "data-action": "fold",
    "data-place": place.id,
    "data-stop": `${place.id}/fold`,
    "aria-expanded": String(isOpen),
    "aria-label": `Relays below ${place.name}`,
  };
  return h("button.fold", attributes, isOpen ? "−" : `+${place.children.length}`);
}

function grid(leaves, scene) {
  const styles = new Set(leaves.map((leaf) => linkStyle(leaf, scene)));
  const style = ["busy", "chosen", "up", "standby", "down"].find((one) => styles.has(one));
  const cells = leaves.map((leaf) => h("li", { "data-key": leaf.id }, card(leaf, scene)));
  return h("li.branch", { "data-key": "/grid", "data-link": style }, h("ul.node.grid", cells));
}

// Of too many siblings, those in trouble and those on the way to the choice are shown first.
function pickChildren(place, scene) {
  const limit = siblingsShown.get(place.id) ?? SIBLINGS_AT_A_TIME;
  const rank = (child) => (leadsToChoice(child, scene) ? 0 : child.health === "full" ? 2 : 1);
  const picked = new Set(place.children.toSorted((a, b) => rank(a) - rank(b)).slice(0, limit));
  return place.children.filter((child) => picked.has(child));
}

function moreButton(place, count) {
  const attributes = {
    "data-action": "widen",
    "data-place": place.id,
    "data-stop": `${place.id}/+`,
  };
  const button = h("button.node.chip", attributes, counted(count, "more relay"));
  return h("li.branch", { "data-key": "/more", "data-link": "twig" }, button);
}

function limbsOf(place, scene) {
  const children = pickChildren(place, scene);
  const hidden = place.children.length - children.length;
  const leaves = children.filter((child) => !child.children.length && !child.agents.length);
  const gridded = new Set(leaves.length > MAX_LOOSE_LEAVES ? leaves : []);
  return [
    children.filter((child) => !gridded.has(child)).map((child) => branch(child, scene)),
    gridded.size > 0 && grid(leaves, scene),
    hidden > 0 && moreButton(place, hidden),
    agentsOf(place, scene),
  ];
}

function branch(place, scene) {
  const canFold = place.children.length > 0 && place.parent;
  const isOpen = !canFold || isUnfolded(place, scene);
  return h(
    "li.branch",
    { "data-key": place.id, "data-link": place.parent && linkStyle(place, scene) },
    h("div.node", card(place, scene), canFold && foldButton(place, isOpen)),
    isOpen && h("ul.limbs", limbsOf(place, scene)),
  );
}

// The whole map is one stop of the Tab key, and the arrows move within it.
function keepOneTabStop(tree) {
  const stops = [...tree.querySelectorAll("[data-stop]")];
  const chosen = stops.find((stop) => stop.dataset.stop === tabStop) ?? stops[0];
  for (const stop of stops) stop.tabIndex = stop === chosen ? 0 : -1;
}

/**
 * `scene` has the `fleet`; the `paths` that are chosen, and the `agent` at their end if there is
 * one; and perhaps a `job`, with a tally for each of its `paths`, and the `stages` of its agents if
 * they are few.
 */
export function drawMap(scene) {
  const tree = h("ul", scene.fleet && branch(scene.fleet.top, scene));
  keepOneTabStop(tree);
  patch(byId("tree"), [...tree.children]);
  drawLinks();
  revealChoice();
}

onAction("fold", ({ dataset, ariaExpanded }) => {
  unfolded.set(dataset.place, ariaExpanded !== "true");
  redraw();
});

onAction("widen", ({ dataset }) => {
  siblingsShown.set(dataset.place, 2 * (siblingsShown.get(dataset.place) ?? SIBLINGS_AT_A_TIME));
  redraw();
});

byId("tree").addEventListener("focusin", ({ target }) => {
  tabStop = target.dataset.stop;
  keepOneTabStop(byId("tree"));
});

byId("tree").addEventListener("keydown", (event) => {
  if (!event.key.startsWith("Arrow") || event.altKey || event.metaKey) return;
  event.preventDefault();
  stepFrom(event.target, event.key)?.focus();
});
