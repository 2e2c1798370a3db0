// Numbers, times and values, as text.

const numbers = new Intl.NumberFormat("en");
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const calendar = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export const number = (n) => numbers.format(n);
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export function latency(us) {
  if (!us) return "";
  if (us < 100) return "<0.1 ms";
  if (us >= 1e6) return `${(us / 1e6).toFixed(1)} s`;
  return `${us < 9950 ? (us / 1000).toFixed(1) : number(Math.round(us / 1000))} ms`;
}

export function span(seconds) {
  if (seconds < 60) return `${Math.max(Math.round(seconds), 0)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

/** In the reader's time zone, with the date unless it is today's. */
export function moment(date) {
  const isToday = date.toDateString() === new Date().toDateString();
  return `${isToday ? "" : `${calendar.format(date)}, `}${clock.format(date)}`;
}

/** A job's id is the time of its start, in UTC. */
export function dateOfJob(jid) {
  const [, year, month, ...rest] = jid.match(/^(....)(..)(..)(..)(..)(..)/).map(Number);
  return new Date(Date.UTC(year, month - 1, ...rest));
}

export const isMap = (value) => typeof value === "object" && value && !Array.isArray(value);
const hasMembers = (value) => typeof value === "object" && value && Object.keys(value).length > 0;

function scalar(value) {
  if (typeof value === "boolean") return value ? "True" : "False";
  if (value === null) return "None";
  return typeof value === "string" && value ? value : JSON.stringify(value);
}

/** Any value as indented lines, in the manner of YAML. */
export function outline(value) {
  if (!hasMembers(value)) return scalar(value);
  const indent = (text) => text.replaceAll("\n", "\n  ");
  if (Array.isArray(value)) return value.map((item) => `- ${indent(outline(item))}`).join("\n");
  const entry = ([key, item]) => {
    const text = outline(item);
    return hasMembers(item) || text.includes("\n") ? indent(`${key}:\n${text}`) : `${key}: ${text}`;
  };
  return Object.entries(value).map(entry).join("\n");
}
