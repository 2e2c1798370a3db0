// The keys that wait for a decision, here and at every relay. Listing them is a job for the relays,
// so it happens only when the reader asks.
import { Feed, post } from "./api.js";
import { byId, h, onAction, redraw } from "./dom.js";
import { counted } from "./format.js";
import { live } from "./live.js";
import { fingerprint, heading, leftOut, mark, note, problem, whenLoaded } from "./widgets.js";

let feed;
let outcome;
let isAccepting = false;

const identityOf = (key) => `${key.holder} ${key.role} ${key.name} ${key.fingerprint}`;

function keyCard(key) {
  const button = {
    "data-action": "accept",
    "aria-label": `Accept ${key.name}`,
    "aria-disabled": isAccepting && "true",
  };
  return h(
    "li.key",
    { "data-key": identityOf(key) },
    h("span.text", h("b.title", key.name), h("span.detail", `${key.role}, waiting at ${key.at}`)),
    h("button.primary", button, "Accept"),
    fingerprint(key.fingerprint),
  );
}

const listing = ({ keys, omitted, denied, warnings }) => [
  warnings.map(problem),
  keys.length
    ? [
        note(
          "Compare each fingerprint with what ",
          h("code", "salt-call --local key.finger"),
          " prints on that machine.",
        ),
        h("ul.keys", keys.map(keyCard)),
      ]
    : note(warnings.length ? "None is pending at those that answered." : "No key is pending."),
  leftOut(omitted, "key"),
  denied > 0 &&
    problem(`${counted(denied, "key")} denied, for a name that another holds: see salt-key.`),
];

export function keysView() {
  feed = new Feed("/page/keys", { isSettled: () => true });
  outcome = null;
  const draw = () => [
    heading("Admission", "Pending keys", h("button", { "data-action": "list-keys" }, "Look again")),
    h("div.outcome", { role: "status" }, outcome?.()),
    whenLoaded(feed, listing),
  ];
  return { tab: "keys", feeds: [feed], draw };
}

// The request names the fingerprint that was shown, so a key that was swapped since is left alone.
async function accept(button) {
  const { data } = feed;
  const key = data.keys.find((one) => identityOf(one) === button.parentElement.dataset.key);
  if (isAccepting) return;
  isAccepting = true;
  redraw();
  try {
    await post("/page/keys/accept", key);
    data.keys = data.keys.filter((other) => other !== key);
    outcome = () => h("p.done", mark("good"), h("span", `Accepted ${key.name}.`));
    // Not the next key's button, where a second press would accept that too.
    byId("view").querySelector("h2").focus();
    live.topology.refresh();
  } catch (error) {
    outcome = () => problem(error.message);
  }
  isAccepting = false;
  redraw();
}

onAction("accept", accept);
onAction("list-keys", () => feed.refresh());
