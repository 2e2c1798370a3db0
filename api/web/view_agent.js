// One agent: its paths, its last state run and its grains. Each part needs its own permission.
import { Feed } from "./api.js";
import { h } from "./dom.js";
import { pathText } from "./fleet.js";
import { counted, latency, moment, number, outline } from "./format.js";
import { live } from "./live.js";
import { linkTo } from "./route.js";
import {
  badge,
  facts,
  fingerprint,
  heading,
  mark,
  note,
  problem,
  row,
  rows,
  section,
  stateRow,
  whenLoaded,
} from "./widgets.js";

const MAX_OPEN_LINES = 5;
const RUN_TONES = { ok: "good", changed: "good", drifted: "warn", failed: "bad" };

function routeRow(route) {
  const [tone, word] = route.in_use
    ? ["good", "in use"]
    : route.up
      ? ["idle", "standby"]
      : ["bad", "down"];
  const clone = route.clone_peer && `a clone at ${route.clone_peer}`;
  return row({
    href: linkTo("relay", route.path),
    icon: mark(tone),
    title: pathText(`${live.fleet?.top.name ?? ""}/${route.path}`),
    detail: [word, route.problem, route.peer, clone].filter(Boolean).join(" · "),
    aside: route.up && latency(route.rtt_us),
  });
}

function paths(nodes) {
  if (!nodes.length) return note("This master knows no agent of that name.");
  const describe = (node) => [
    rows(node.routes.map(routeRow)),
    facts([
      ["Version", node.version],
      [node.pinned ? "Key" : "Rival key", fingerprint(node.fingerprint)],
    ]),
  ];
  return [nodes.length > 1 && problem("Two keys claim this name."), nodes.map(describe)];
}

function lastRun([, report]) {
  if (!report?.run) return note("It has reported none.");
  const { run, status, ended, overdue, total } = report;
  const counts = ["changed", "failed", "pending"]
    .filter((outcome) => report[outcome])
    .map((outcome) => `${number(report[outcome])} ${outcome}`);
  const call = [run.fun, run.mods, run.test && "test=True"]
    .flat()
    .filter(Boolean)
    .map(outline)
    .join(" ");
  return [
    facts([
      ["Outcome", badge(RUN_TONES[status] ?? "idle", status + (overdue ? ", overdue" : ""))],
      ["Call", run.jid ? h("a", { href: linkTo("job", outline(run.jid)) }, call) : call],
      ["Ended", moment(new Date(1000 * ended))],
      ["States", [`${number(total)} in all`, ...counts].join(", ")],
      ["User", run.user],
    ]),
    run.error && h("pre", run.error),
    Array.isArray(run.states) && rows(run.states.filter(Boolean).map(stateRow)),
  ];
}

function grain(value) {
  const text = outline(value);
  const lines = text.split("\n").length;
  if (lines <= MAX_OPEN_LINES) return text;
  return h("details", h("summary.faint", counted(lines, "line")), text);
}

function grains([agent]) {
  const entries = Object.entries(agent?.grains ?? {}).sort(([a], [b]) => a.localeCompare(b));
  if (!entries.length) return note("It has sent none.");
  return h("div.grains", facts(entries.map(([name, value]) => [name, grain(value)])));
}

export function agentView(name) {
  const parts = {
    paths: new Feed(`/topology/${encodeURIComponent(name)}`, {
      everyMs: 2000,
      digest: (reply) => reply.return.filter(({ role }) => role === "agent"),
    }),
    run: new Feed("/page/agent/run", { query: () => ({ name }), everyMs: 5000 }),
    grains: new Feed("/page/agent/grains", { query: () => ({ name }), everyMs: 30000 }),
  };
  const routes = () => parts.paths.data?.[0]?.routes ?? [];
  const state = () => (routes().some(({ up }) => up) ? badge("good", "up") : badge("bad", "down"));
  const draw = () => [
    heading("Agent", name, routes().length > 0 && state()),
    section("Paths", whenLoaded(parts.paths, paths)),
    section("Last state run", whenLoaded(parts.run, lastRun)),
    section("Grains", whenLoaded(parts.grains, grains)),
  ];
  const scene = () => ({ agent: name, paths: routes().map(({ path }) => path) });
  return { feeds: Object.values(parts), draw, scene };
}
