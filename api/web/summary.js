// The fleet at a glance: above the map, in the window's title, and the legend below.
import { byId, h, patch } from "./dom.js";
import { verdictOf } from "./fleet.js";
import { latency, moment, number } from "./format.js";
import { live } from "./live.js";
import { linkTo } from "./route.js";
import { STAGES, mark } from "./widgets.js";

const HEALTHS = [
  { tone: "good", word: "up" },
  { tone: "warn", word: "trouble at or below it" },
  { tone: "bad", word: "down" },
  { tone: "idle", word: "standby path" },
];

const JOB_STAGES = Object.values({
  ...STAGES,
  lost: { tone: "warn", word: "no result, or failures below it" },
});

function figures({ top, relays, relaysDown }) {
  const figure = (term, value, rest) =>
    h("div", h("dt", term), h("dd", value, rest && h("span.faint", ` ${rest}`)));
  const share = (term, up, down) => figure(term, number(up), down > 0 && `of ${number(up + down)}`);
  const working = [...relays.values()].filter(({ up, rtt_us: rtt }) => up && rtt);
  const slowest = Math.max(0, ...working.map((relay) => relay.rtt_us));
  return h(
    "dl.figures",
    share("Agents up", top.agents_up, top.agents_down),
    relays.size > 0 && share("Relays up", relays.size - relaysDown, relaysDown),
    slowest > 0 && figure("Slowest relay link", latency(slowest)),
  );
}

function verdict({ job }) {
  const { data: fleet, error, time } = live.topology;
  if (error && !fleet)
    return { tone: "warn", text: "The map cannot be shown", detail: error.message };
  if (error) return { tone: "warn", text: `No news since ${moment(time)}`, detail: error.message };
  if (!fleet) return { tone: "idle", text: "Loading…" };
  const detail = job
    ? [
        "The map shows the job ",
        h("code", job.summary.fun),
        ". ",
        h("a", { href: linkTo("overview") }, "Show health"),
      ]
    : `Live, as seen from ${fleet.top.name}`;
  return { ...verdictOf(fleet), detail };
}

export function drawSummary(scene) {
  const { tone, text, detail } = verdict(scene);
  const words = h("div", h("h1", { "aria-live": "polite" }, text), h("p.note", detail));
  patch(
    byId("summary"),
    h("div", { id: "verdict" }, mark(tone), words),
    scene.fleet && figures(scene.fleet),
  );
  const legend = scene.job ? JOB_STAGES : HEALTHS;
  patch(
    byId("legend"),
    scene.fleet && legend.map((state) => h("span", mark(state.tone), state.word)),
  );
  byId("app").toggleAttribute("data-stale", Boolean(live.topology.error));
  document.title = `${text} · Mangrove`;
}
