// The panel at rest: what needs attention, what has changed, and the latest jobs.
import { h } from "./dom.js";
import { troublesOf } from "./fleet.js";
import { counted, moment } from "./format.js";
import { live } from "./live.js";
import { linkTo } from "./route.js";
import { jobRows } from "./view_jobs.js";
import { leftOut, mark, note, row, rows, section, whenLoaded } from "./widgets.js";

const MAX_TROUBLES = 8;
const MAX_JOBS = 5;

const placeRow = ({ key, place, tone, title, detail, time }) =>
  row({
    key,
    href: linkTo("relay", place.id),
    icon: mark(tone),
    title,
    detail,
    aside: time && moment(time),
  });

function attention(fleet) {
  const troubles = troublesOf(fleet);
  if (!troubles.length && !fleet.waitingKeys) return note("Nothing. Every link works.");
  const keys = row({
    href: linkTo("keys"),
    icon: mark("idle"),
    title: `${counted(fleet.waitingKeys, "key")} waiting at ${fleet.top.name}`,
  });
  return [
    rows([troubles.slice(0, MAX_TROUBLES).map(placeRow), fleet.waitingKeys > 0 && keys]),
    leftOut(troubles.length - MAX_TROUBLES, "problem"),
  ];
}

export function overview() {
  const draw = () => [
    h("h2.unseen", { tabindex: -1 }, "Overview"),
    live.fleet && section("Needs attention", attention(live.fleet)),
    section(
      "Latest jobs",
      whenLoaded(live.jobs, (jobs) => jobRows(jobs.slice(0, MAX_JOBS))),
    ),
    live.fleet &&
      section(
        "Changes",
        live.changes.length
          ? rows(live.changes.map(placeRow))
          : note("None since this page was opened."),
      ),
  ];
  return { tab: "overview", draw };
}
