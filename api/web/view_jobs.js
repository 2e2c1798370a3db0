// The list of jobs, and one job: its progress, and its results with equal ones folded together.
import { Feed } from "./api.js";
import { h } from "./dom.js";
import { counted, dateOfJob, isMap, moment, number, outline } from "./format.js";
import { live } from "./live.js";
import { linkTo } from "./route.js";
import {
  STAGES,
  badge,
  facts,
  fractionOf,
  heading,
  leftOut,
  mark,
  note,
  openIn,
  progressBar,
  row,
  rows,
  section,
  stateRow,
  whenLoaded,
} from "./widgets.js";

const OPEN_GROUPS = 3;

export function jobRows(jobs) {
  const jobRow = (job) =>
    row({
      href: linkTo("job", job.jid),
      title: [h("code", job.fun), " ", h("span.faint", job.arguments)],
      detail: `${job.tgt} · ${counted(job.targets, "target")} · ${job.user}`,
      aside: job.open ? badge("busy", "open") : moment(dateOfJob(job.jid)),
    });
  return jobs.length ? rows(jobs.map(jobRow)) : note("The history holds none that you may see.");
}

export function jobsView() {
  const draw = () => [heading("History", "Jobs"), whenLoaded(live.jobs, jobRows)];
  return { tab: "jobs", draw };
}

const isStateRun = (value) =>
  isMap(value) &&
  Object.keys(value).length > 0 &&
  Object.entries(value).every(([key, state]) => key.includes("_|-") && isMap(state));

function stateOf([key, { result, comment, changes, __run_num__: order }]) {
  const [module, id, ...rest] = key.split("_|-");
  const outcome = result === false ? "failed" : result === true ? "changed" : "pending";
  return {
    id,
    function: `${module}.${rest.at(-1)}`,
    outcome,
    comment,
    changes: isMap(changes) && Object.keys(changes).length > 0 && changes,
    order: Number.isFinite(order) ? order : 0,
  };
}

function stateRun(value) {
  const states = Object.entries(value).map(stateOf);
  const notable = states.filter(({ outcome, changes }) => outcome !== "changed" || changes);
  const hasFailed = ({ outcome }) => outcome === "failed";
  notable.sort((a, b) => hasFailed(b) - hasFailed(a) || a.order - b.order);
  const quiet = states.length - notable.length;
  return [
    rows(notable.map(stateRow)),
    quiet > 0 && note(`${counted(quiet, "state")} needed no change.`),
  ];
}

function resultGroup({ count, hosts, failed, value, is_cut: isCut }, index) {
  const attributes = {
    "data-key": `${failed} ${hosts.match(/^[^,[]*/)} ${index}`,
    open: index < OPEN_GROUPS,
  };
  return h(
    "details.group",
    attributes,
    h(
      "summary",
      failed ? mark("bad", "failed") : mark("good", "succeeded"),
      h("span.hosts", hosts.replace(/,(?![^[]*\])/g, ", ")),
      h("span.aside", number(count)),
    ),
    isStateRun(value) ? stateRun(value) : h("pre", { tabindex: 0 }, outline(value)),
    isCut && note("This is only its start. salt-run jobs.lookup_jid has it all."),
  );
}

function progress({ tally }) {
  const stages = Object.entries(STAGES).filter(([stage]) => tally[stage]);
  const count = ([stage, { tone, word }]) => badge(tone, `${number(tally[stage])} ${word}`);
  return h(
    "div.progress",
    h("p", h("b", fractionOf(tally)), " returned"),
    progressBar(tally),
    h("p.stages", stages.map(count)),
  );
}

function drawJob(job) {
  const { summary, groups } = job;
  return [
    heading("Job", summary.fun, openIn(job.tally) > 0 && badge("busy", "open")),
    progress(job),
    facts([
      ["Arguments", summary.arguments && h("code", summary.arguments)],
      ["Target", [h("code", summary.tgt), summary.tgt_type !== "glob" && ` (${summary.tgt_type})`]],
      ["Started", `${moment(dateOfJob(summary.jid))} by ${summary.user}`],
      ["Id", h("code", summary.jid)],
    ]),
    section(
      "Results",
      groups.length ? groups.map(resultGroup) : note("None yet."),
      leftOut(job.groups_omitted, "distinct result"),
    ),
  ];
}

// The reply counts targets at their parents. Each relay also answers for those further below.
function sumUpward(byParent) {
  const sums = new Map();
  for (const [path, tally] of Object.entries(byParent)) {
    for (let above = path; ; above = above.replace(/[^/]*\/?$/, "")) {
      const sum = sums.get(above) ?? {};
      for (const stage in STAGES) sum[stage] = (sum[stage] ?? 0) + tally[stage];
      sums.set(above, sum);
      if (!above) break;
    }
  }
  return sums;
}

export function jobView(jid) {
  const feed = new Feed("/page/job", {
    query: () => (live.topology.error?.isFinal ? { jid } : { jid, paths: 1 }),
    everyMs: 400,
    slowestMs: 3000,
    isSettled: (job) => !openIn(job.tally),
    digest: (job) => ({
      ...job,
      paths: sumUpward(job.paths),
      stages: new Map(Object.entries(job.stages)),
    }),
  });
  const draw = () => (feed.data ? drawJob(feed.data) : [heading("Job", jid), whenLoaded(feed)]);
  return { tab: "jobs", feeds: [feed], draw, scene: () => ({ job: feed.data }) };
}
