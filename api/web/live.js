// What the page keeps current whichever view is open: the tree, and the latest jobs.
import { Feed } from "./api.js";
import { changesBetween, fleetOf } from "./fleet.js";

const AGENTS_SURVEYED_PER_S = 50000;
const MAX_CHANGES = 30;
const MAX_JOBS = 200;

let changeCount = 0;

function takeTopology(reply) {
  const fleet = fleetOf(reply);
  const changes = live.fleet ? changesBetween(live.fleet, fleet) : [];
  for (const change of changes) Object.assign(change, { key: changeCount++, time: new Date() });
  live.changes = [...changes, ...live.changes].slice(0, MAX_CHANGES);
  return fleet;
}

function takeJobs({ jobs, open }) {
  const isOpen = new Set(open);
  return [...jobs, ...(live.jobs.data ?? [])]
    .slice(0, MAX_JOBS)
    .map((job) => ({ ...job, open: isOpen.has(job.jid) }));
}

/** Each look at the tree takes the master through its whole roster. */
export function surveyPauseMs() {
  const { agents_up: up = 0, agents_down: down = 0 } = live.fleet?.top ?? {};
  return Math.max(1000, (1000 * (up + down)) / AGENTS_SURVEYED_PER_S);
}

export const live = {
  topology: new Feed("/page/map", { everyMs: surveyPauseMs, digest: takeTopology }),
  jobs: new Feed("/page/jobs", {
    query: () => (live.jobs.data?.length ? { after: live.jobs.data[0].jid } : {}),
    everyMs: 1500,
    digest: takeJobs,
  }),
  changes: [],
  get fleet() {
    return this.topology.data;
  },
};
