// Logs in, opens the view that the address names, and paints whenever something has changed.
import { get, post, whenLoggedOut } from "./api.js";
import { byId, h, onAction, onRedraw, patch } from "./dom.js";
import { live } from "./live.js";
import { drawMap } from "./map.js";
import { currentRoute, linkTo } from "./route.js";
import "./search.js";
import { drawSummary } from "./summary.js";
import { agentView } from "./view_agent.js";
import { jobView, jobsView } from "./view_jobs.js";
import { keysView } from "./view_keys.js";
import { overview } from "./view_overview.js";
import { relayView } from "./view_relay.js";
import { problem } from "./widgets.js";

// Each makes a view from its subject: {draw}, and perhaps its `tab`, the `feeds` that run while it
// is open, and what it adds to the map's `scene`.
const VIEWS = new Map([
  ["relay", relayView],
  ["agent", agentView],
  ["jobs", jobsView],
  ["job", jobView],
  ["keys", keysView],
]);
const TABS = { overview: "Overview", jobs: "Jobs", keys: "Keys" };
const THEMES = ["auto", "light", "dark"];

let view; // Set once logged in.

function drawTabs() {
  const openJobs = live.jobs.data?.filter((job) => job.open).length;
  const tab = ([kind, title]) =>
    h(
      "a",
      { href: linkTo(kind), "aria-current": view.tab === kind && "true" },
      title,
      kind === "jobs" && openJobs > 0 && h("span.count", `${openJobs} open`),
    );
  patch(byId("tabs"), Object.entries(TABS).map(tab));
}

function paint() {
  const scene = { fleet: live.fleet, paths: [], ...view.scene?.() };
  drawSummary(scene);
  drawTabs();
  drawMap(scene);
  patch(byId("view"), view.draw());
}

function openView() {
  const { kind, subject } = currentRoute();
  view?.feeds?.forEach((feed) => feed.stop());
  view = (VIEWS.get(kind) ?? overview)(subject);
  view.feeds?.forEach((feed) => feed.refresh());
  byId("view").replaceChildren();
  paint();
}

// On a wide screen the focus stays in the map, from which one looks at relay after relay.
function navigate() {
  const staysInMap = byId("map").contains(document.activeElement) && byId("panel").offsetLeft > 0;
  openView();
  if (!staysInMap) byId("view").querySelector("h2")?.focus();
}

function enter(user) {
  byId("login").reset();
  byId("login").hidden = true;
  byId("app").hidden = false;
  patch(byId("log-out"), "Log out", h("span", " ", user));
  live.topology.refresh();
  live.jobs.refresh();
  openView();
}

function askForLogin() {
  // Loading the page anew forgets all that the last user saw.
  if (view) return location.reload();
  byId("login").hidden = false;
  byId("login").elements.username.focus();
}

const showLoginProblem = (error) => patch(byId("login-problem"), problem(error.message));

function applyTheme(theme) {
  document.documentElement.dataset.theme = theme;
  patch(byId("theme"), "Theme", h("span", `: ${theme}`));
}

onRedraw(paint);
whenLoggedOut(askForLogin);

onAction("log-out", () =>
  post("/logout", {}).then(askForLogin, () => patch(byId("log-out"), "Not logged out: try again")),
);

onAction("theme", () => {
  const next = THEMES[(THEMES.indexOf(document.documentElement.dataset.theme) + 1) % THEMES.length];
  applyTheme(next);
  localStorage.setItem("theme", next);
});

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  const credentials = Object.fromEntries(new FormData(event.target));
  post("/login", credentials).then((reply) => enter(reply.return[0].user), showLoginProblem);
});

addEventListener("hashchange", () => view && navigate());

document.addEventListener("keydown", ({ key, defaultPrevented }) => {
  if (key === "Escape" && view && !defaultPrevented) location.hash = linkTo("overview");
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden || !view) return;
  for (const feed of [live.topology, live.jobs]) if (!feed.error?.isFinal) feed.refresh();
});

applyTheme(localStorage.getItem("theme") ?? THEMES[0]);
get("/page/user").then(
  ({ user }) => enter(user),
  (error) => {
    askForLogin();
    if (!error.isFinal) showLoginProblem(error);
  },
);
