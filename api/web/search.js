// The search box: a combobox over relays, which the page knows, and agents, which the master finds.
import { get } from "./api.js";
import { byId, h, patch } from "./dom.js";
import { healthOf, pathText } from "./fleet.js";
import { counted } from "./format.js";
import { live } from "./live.js";
import { linkTo } from "./route.js";
import { mark } from "./widgets.js";

const PAUSE_MS = 120;
const MAX_RELAYS = 5;

const input = byId("search");
let found = null; // {text, options, remark}
let active = 0;
let timer;

function draw() {
  const option = ({ href, name, where, tone, word }, index) =>
    h(
      "a.row",
      {
        role: "option",
        id: `found-${index}`,
        href,
        tabindex: -1,
        "aria-selected": String(index === active),
      },
      mark(tone, word),
      h("span.text", h("span.title", name)),
      h("span.aside", where),
    );
  patch(byId("found"), found?.options.map(option), found?.remark && h("p.note", found.remark));
  input.ariaExpanded = String(Boolean(found));
  input.setAttribute("aria-activedescendant", found?.options.length ? `found-${active}` : "");
  byId(`found-${active}`)?.scrollIntoView({ block: "nearest" });
}

function relayOptions(text) {
  return [...(live.fleet?.relays.values() ?? [])]
    .filter(({ name }) => name.toLowerCase().includes(text.toLowerCase()))
    .slice(0, MAX_RELAYS)
    .map((place) => ({
      href: linkTo("relay", place.id),
      name: place.name,
      where: "relay",
      ...healthOf(place),
    }));
}

function agentOption({ name, path, up }) {
  const health = path === undefined ? { tone: "idle" } : healthOf({ up, in_use: true });
  return { href: linkTo("agent", name), name, where: pathText(path ?? ""), ...health };
}

async function lookUp(text) {
  const options = relayOptions(text);
  try {
    const { agents, total } = await get(
      "/page/search",
      live.fleet ? { q: text, paths: 1 } : { q: text },
    );
    options.push(...agents.map(agentOption));
    options.sort((a, b) => (b.name === text) - (a.name === text));
    const rest = total > agents.length && `${counted(total, "agent")} match. These are the first.`;
    return { text, options, remark: options.length ? rest : "Nothing matches." };
  } catch (error) {
    return { text, options, remark: error.message };
  }
}

async function search() {
  clearTimeout(timer);
  const text = input.value.trim();
  const result = text ? await lookUp(text) : null;
  if (text !== input.value.trim() || document.activeElement !== input) return;
  [found, active] = [result, 0];
  draw();
}

function close() {
  found = null;
  draw();
}

async function choose() {
  if (found?.text !== input.value.trim()) await search();
  const option = found?.options[active];
  if (!option) return;
  input.value = "";
  close();
  location.hash = option.href;
}

function move(by) {
  const count = found?.options.length;
  if (!count) return;
  active = (active + by + count) % count;
  draw();
}

const KEYS = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  Enter: choose,
  Escape: () => {
    input.value = "";
    close();
  },
};

input.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE_MS);
});
input.addEventListener("focus", search);
input.addEventListener("blur", close);
input.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.isComposing) return;
  event.preventDefault();
  KEYS[event.key]();
});

// A press on an option must not blur the box, which would close the list before the click.
byId("found").addEventListener("mousedown", (event) => event.preventDefault());
byId("found").addEventListener("click", () => input.blur());

document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, select")) return;
  event.preventDefault();
  input.focus();
});
