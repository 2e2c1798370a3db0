// The `topology` reply as a tree of places, and what can be said about it. A relay with two parents
// hangs in two places.
import { counted, span } from "./format.js";

const NOTABLE_SKEW_S = 2;

const collator = new Intl.Collator("en", { numeric: true });
const byName = (a, b) => collator.compare(a.name, b.name);

/** Each place gains `id`, the path of its children, and `parent` and `children`. */
export function fleetOf({ places: items, waiting_keys: waitingKeys, store_problem: storeProblem }) {
  const places = new Map();
  const relays = new Map();
  for (const item of items) {
    const parent = places.get(item.path);
    const place = { ...item, id: parent ? `${item.path}${item.name}/` : "", parent, children: [] };
    for (const agent of place.agents) agent.parent = place;
    places.set(place.id, place);
    parent?.children.push(place);
    if (parent && (place.in_use || !relays.has(place.name))) relays.set(place.name, place);
  }
  for (const { children } of places.values()) children.sort(byName);
  const top = places.get("");
  const relaysDown = [...relays.values()].filter((relay) => !relay.up).length;
  return { top, places, relays, relaysDown, waitingKeys, storeProblem, now: top.last_seen };
}

/** What is amiss with a relay or an agent, apart from being down. */
export function doubtsOf(member) {
  // A parent's error is not blamed on its children, nor a slow link on the clock.
  const skew = (member.skew_s ?? 0) - (member.parent?.skew_s ?? 0);
  const isNotable = Math.abs(skew) >= NOTABLE_SKEW_S + Math.floor(member.rtt_us / 1e6);
  return [
    member.conflict && "two keys claim its name",
    member.clone && "two processes use its key",
    isNotable && `its clock is ${span(Math.abs(skew))} ${skew > 0 ? "ahead" : "behind"}`,
  ].filter(Boolean);
}

/** For a place or an agent. */
export function healthOf(member) {
  if (!member.up) return { tone: "bad", word: "down" };
  if (member.health === "degraded") return { tone: "warn", word: "degraded" };
  if (doubtsOf(member).length) return { tone: "warn", word: "suspect" };
  return member.in_use ? { tone: "good", word: "up" } : { tone: "idle", word: "standby" };
}

export const lastSeen = (member, now) =>
  member.last_seen ? `last seen ${span(now - member.last_seen)} ago` : "never seen";

export const pathText = (path) => path.split("/").filter(Boolean).join(" › ");

function troubleAt(place, fleet) {
  if (!place.up && fleet.relays.get(place.name).up)
    return ["warn", `${place.name} lost its link to ${place.parent.name}`, "Another path works"];
  if (!place.up) {
    const behind = `${counted(place.agents_down, "agent")} behind it`;
    return ["bad", `${place.name} is down`, `${behind} · ${lastSeen(place, fleet.now)}`];
  }
  if (place.in_use && place.direct_down)
    return ["warn", `${counted(place.direct_down, "agent")} down at ${place.name}`];
  const doubts = doubtsOf(place);
  return doubts.length ? ["warn", `${place.name}: ${doubts.join(", ")}`] : null;
}

/** Causes, worst first. What lies behind a relay that is down is not named again. */
export function troublesOf(fleet) {
  const troubles = [];
  for (const place of fleet.places.values()) {
    const [tone, title, detail] = (place.parent?.up !== false && troubleAt(place, fleet)) || [];
    if (tone) troubles.push({ place, tone, title, detail });
  }
  for (const { host, up, problem } of fleet.top.parents ?? [])
    if (!up) {
      const title = `No link to the parent ${host}`;
      troubles.push({ place: fleet.top, tone: "warn", title, detail: problem });
    }
  troubles.sort(
    (a, b) =>
      a.place.up - b.place.up ||
      b.place.agents_down - a.place.agents_down ||
      byName(a.place, b.place),
  );
  if (fleet.storeProblem) {
    const title = `${fleet.top.name} cannot write its store`;
    troubles.unshift({ place: fleet.top, tone: "bad", title, detail: fleet.storeProblem });
  }
  return troubles;
}

/** The whole fleet in a sentence. */
export function verdictOf(fleet) {
  const { agents_up: up, agents_down: down } = fleet.top;
  const parts = [
    fleet.relaysDown && counted(fleet.relaysDown, "relay"),
    down && counted(down, "agent"),
  ].filter(Boolean);
  if (parts.length) {
    const text = `${parts.join(" and ")} ${fleet.relaysDown + down === 1 ? "is" : "are"} down`;
    return { tone: fleet.relaysDown || !up ? "bad" : "warn", text };
  }
  if (!up) return { tone: "idle", text: "No agent has joined yet" };
  const text = up === 1 ? "The one agent is up" : `All ${counted(up, "agent")} are up`;
  return { tone: troublesOf(fleet).length ? "warn" : "good", text };
}

/** The relays that went down or came up between two looks, less those that a parent explains. */
export function changesBetween(before, after) {
  const changed = (place) => place && before.places.get(place.id)?.up !== place.up;
  const changes = [...after.places.values()]
    .filter((place) => changed(place) && !changed(place.parent))
    .map((place) => {
      const verb = before.places.has(place.id) ? (place.up ? "came back" : "went down") : "joined";
      return { place, tone: place.up ? "good" : "bad", title: `${place.name} ${verb}` };
    });
  for (const place of after.places.values()) {
    const old = before.places.get(place.id);
    const lost = old?.up && place.up && place.direct_down - old.direct_down;
    if (lost > 0 && place.direct_up < old.direct_up)
      changes.push({ place, tone: "warn", title: `${place.name} lost ${counted(lost, "agent")}` });
  }
  return changes;
}
