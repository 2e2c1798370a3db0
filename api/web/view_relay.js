// One relay, or this master, opened: its link and its own agents.
import { Feed } from "./api.js";
import { h, onAction } from "./dom.js";
import { doubtsOf, healthOf, lastSeen, pathText } from "./fleet.js";
import { counted, latency, number } from "./format.js";
import { live, surveyPauseMs } from "./live.js";
import { linkTo } from "./route.js";
import {
  badge,
  facts,
  heading,
  leftOut,
  mark,
  note,
  problem,
  row,
  rows,
  section,
  whenLoaded,
} from "./widgets.js";

const FIRST_AGENTS = 50;
const MAX_AGENTS = 800;

let showMore;

function servesText(serves) {
  const files = serves?.files?.length > 0 && `files (${serves.files.join(", ")})`;
  return [files, serves?.pillar && "pillar"].filter(Boolean).join(" and ");
}

function describe(place, fleet) {
  const others = [...fleet.places.values()].filter(
    (other) => other.parent && place.parent && other.name === place.name && other !== place,
  );
  const wayTo = (other) => pathText(`${fleet.top.name}/${other.path}`);
  return facts([
    ["Agents", `${number(place.agents_up)} up, ${number(place.agents_down)} down`],
    ["Relays", place.children.length > 0 && `${number(place.children.length)} directly below`],
    ["Under", place.parent && wayTo(place)],
    ["Also under", others.map((other) => `${wayTo(other)} (${healthOf(other).word})`).join("\n")],
    ["Parents", place.parents?.map(({ host, up }) => `${host} (${up ? "up" : "down"})`).join("\n")],
    ["Link", place.up ? latency(place.rtt_us) : lastSeen(place, fleet.now)],
    ["Serves", servesText(place.serves)],
    ["Version", place.version],
  ]);
}

function agentRow(agent) {
  const { tone, word } = healthOf(agent);
  return row({
    href: linkTo("agent", agent.name),
    icon: mark(tone, word),
    title: agent.name,
    detail: doubtsOf(agent).join(", "),
    aside: agent.up ? latency(agent.rtt_us) : lastSeen(agent, live.fleet.now),
  });
}

function ownAgents(parent) {
  const { agents, agents_omitted: omitted } = parent;
  if (!agents.length) return note("None connects to it directly.");
  const button = h(
    "button.wide",
    { "data-action": "more-agents" },
    `Show more of ${number(omitted)}`,
  );
  const rest = agents.length < MAX_AGENTS ? omitted > 0 && button : leftOut(omitted, "agent");
  return [rows(agents.map((agent) => agentRow({ ...agent, parent }))), rest];
}

export function relayView(id) {
  let limit = FIRST_AGENTS;
  const feed = new Feed("/page/relay", {
    query: () => ({ path: id, limit }),
    everyMs: () => 2 * surveyPauseMs(),
  });
  showMore = () => {
    limit = Math.min(4 * limit, MAX_AGENTS);
    feed.refresh();
  };
  const drawPlace = (place) => {
    const { tone, word } = healthOf(place);
    const own = place.direct_up + place.direct_down;
    return [
      heading(place.parent ? "Relay" : "This master", place.name, badge(tone, word)),
      doubtsOf(place).map(problem),
      describe(place, live.fleet),
      section(
        own ? `Its own ${counted(own, "agent")}` : "Its own agents",
        whenLoaded(feed, ownAgents),
      ),
    ];
  };
  const draw = () =>
    whenLoaded(live.topology, ({ places }) =>
      places.has(id) ? drawPlace(places.get(id)) : heading("No such relay", pathText(id)),
    );
  return { feeds: [feed], draw, scene: () => ({ paths: [id] }) };
}

onAction("more-agents", () => showMore());
