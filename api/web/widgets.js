// Small parts that the views share. Each state has a shape and a word, besides its colour.
import { h } from "./dom.js";
import { counted, number } from "./format.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5";
const SHAPES = {
  good: `${RING}M5.3 8.2l1.9 1.9l3.5-3.9`,
  warn: "M8 2L14.6 13.6H1.4zM8 6.6v3M8 11.6v.01",
  bad: "M2.25 2.25h11.5v11.5H2.25zM5.7 5.7l4.6 4.6M10.3 5.7l-4.6 4.6",
  busy: `${RING}M6.7 5.6v4.8L10.5 8z`,
  idle: `${RING}M5.5 8h5`,
};

/** `tone` is a key of SHAPES. Give `word` unless the text beside the mark says it. */
export function mark(tone, word) {
  const meaning = word ? { role: "img", "aria-label": word } : { "aria-hidden": "true" };
  return h(
    `svg.mark.${tone}`,
    { viewBox: "0 0 16 16", ...meaning },
    h("path", { d: SHAPES[tone] }),
  );
}

export const badge = (tone, text) => h(`span.badge.${tone}`, mark(tone), text);

/** A bar of [tone, count] parts. One in a million still gets a sliver. */
export function bar(parts) {
  const sum = (counts) => counts.reduce((a, b) => a + b, 0);
  const total = sum(parts.map(([, count]) => count));
  const shares = parts.map(([, count]) => count && Math.max(count / total, 0.025));
  const scale = 100 / (sum(shares) || 1);
  const piece = ([tone], i) =>
    h(`rect.${tone}`, {
      x: `${sum(shares.slice(0, i)) * scale}%`,
      width: `${shares[i] * scale}%`,
      height: "100%",
    });
  return h("svg.bar", { "aria-hidden": "true" }, parts.map(piece));
}

export const section = (title, ...body) =>
  h("section", { "data-key": title }, h("h3", title), body);
export const note = (...text) => h("p.note", text);

export const heading = (kind, title, ...rest) =>
  h("header.subject", h("p.kind", kind), h("h2", { tabindex: -1 }, title), rest);

/** A list of [term, description]. Those with no description are left out. */
export const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(([, text]) => text).map(([term, text]) => [h("dt", term), h("dd", text)]),
  );

/** It breaks only between groups of eight bytes, which makes two easy to compare. */
export const fingerprint = (text) =>
  h(
    "code.fingerprint",
    text.match(/.{1,24}/g)?.map((group) => h("span", group)),
  );

/** One line of a list, which is a link if it has `href`. */
export function row({ key, href, icon, title, detail, aside }) {
  const parts = [
    icon,
    h("span.text", h("span.title", title), detail && h("span.detail", detail)),
    aside && h("span.aside", aside),
  ];
  return h("li", { "data-key": key ?? href }, h(href ? "a.row" : "div.row", { href }, parts));
}

export const rows = (items) => h("ul.rows", items);

export const leftOut = (count, noun) => count > 0 && note(`And ${counted(count, `more ${noun}`)}.`);

export const problem = (text) => h("p.problem", { role: "alert" }, mark("warn"), h("span", text));

/** What `draw` makes of a feed's data, or the reason why there is none. */
export function whenLoaded(feed, draw) {
  if (feed.data) return draw(feed.data);
  return feed.error ? problem(feed.error.message) : h("p.note.loading", "Loading…");
}

const OUTCOME_TONES = new Map([
  ["failed", "bad"],
  ["pending", "warn"],
  ["changed", "good"],
]);

/** One state of a run. Each field is an agent's own word, and may be of any type. */
export function stateRow({ id, function: fun, outcome, comment, changes }, index) {
  return row({
    key: index,
    icon: mark(OUTCOME_TONES.get(outcome) ?? "idle"),
    title: [id, " ", h("span.faint", outcome)],
    detail: [h("code", fun), h("p", comment), changes && h("pre", changes)],
  });
}

// Where a job's target can stand, in the order of the bar.
export const STAGES = {
  succeeded: { tone: "good", word: "succeeded" },
  failed: { tone: "bad", word: "failed" },
  lost: { tone: "warn", word: "gave no result" },
  running: { tone: "busy", word: "running" },
  waiting: { tone: "idle", word: "waiting" },
};

export const openIn = (tally) => tally.running + tally.waiting;
export const endedIn = (tally) => tally.succeeded + tally.failed + tally.lost;
export const fractionOf = (tally) =>
  `${number(tally.succeeded + tally.failed)} of ${number(endedIn(tally) + openIn(tally))}`;
export const progressBar = (tally) =>
  bar(Object.entries(STAGES).map(([stage, { tone }]) => [tone, tally[stage]]));
