// Small parts that several pages use.

import { fileAddress } from "./api.js";
import { empty, html, meter, quiet, redraw } from "./dom.js";
import { count, duration, moment, size } from "./format.js";
import { STATES, caption } from "./model.js";
import { jobLink } from "./route.js";
import { ranked } from "./search.js";

export const mark = state => html("span", { class: `mark ${state}`, "aria-hidden": "true" }, STATES[state]);
export const badge = state => html("span", { class: `badge ${state}` }, mark(state), state.replaceAll("_", " "));

/** With enough of the hash to tell siblings apart, and usually to name the job to `sis`. */
export const shortName = job => [
  html("span", {}, job.className),
  html("span", { class: "hash" }, `.${job.hash.slice(0, 4)}`),
];

export const tab = (title, href, isCurrent) => html("a", { href, "aria-current": isCurrent && "page" }, title);

/** Marks a job that is at work although the configs do not need it. */
export const strayMark = job => job.isStray && [" ", html("span", { class: "stray-mark" }, "not in the graph")];

/** What a job is doing, or why it has stopped or cannot start. */
export function activity({ activity: now, blocker }, withLink = false) {
  if (blocker) {
    const name = shortName(blocker);
    const link = withLink ? html("a", { href: jobLink(blocker.id) }, name, ` ${caption(blocker)}`.trimEnd()) : name;
    return html("span", { class: "activity" }, "needs ", link, ", which has failed");
  }
  if (!now) return null;
  if (now.error != null) return html("span", { class: "last-error" }, now.error);
  const { task, fraction, secondsLeft, info } = now;
  const left = secondsLeft > 0 && `${duration(secondsLeft)} left, until ${moment(Date.now() / 1000 + secondsLeft)}`;
  const words = [fraction != null ? `${Math.floor(100 * fraction)}%` : `task ${task}`, left, info].filter(Boolean);
  return html("span", { class: "activity running" }, fraction != null && meter(fraction), words.join(" · "));
}

/** Shows the best and most urgent jobs first, and more on request. */
export class JobList {
  element = html("div", { class: "job-list" });
  #jobs = [];

  constructor(limit, whenEmpty) {
    Object.assign(this, { limit, whenEmpty });
  }

  update(jobs) {
    this.#jobs = ranked(jobs);
    const shown = this.#jobs.slice(0, this.limit);
    const rest = jobs.length - shown.length;
    redraw(this.element, [rest, shown.map(job => [job.id, job.state, job.activity, job.blocker?.id])], () => [
      shown.length ? shown.map(row) : empty(this.whenEmpty),
      rest > 0 && html("button", { onclick: () => this.#showMore() }, `Show more (${count(rest)} left)`),
    ]);
  }

  #showMore() {
    this.limit += 200;
    this.update(this.#jobs);
  }
}

function row(job) {
  const name = html("span", { class: "name" }, html("b", {}, shortName(job)), " ", quiet(caption(job)), strayMark(job));
  return html("a", { href: jobLink(job.id), title: job.id }, name, badge(job.state), activity(job));
}

export const opensInBrowser = name => /\.(html|jpg|png|svg)$/i.test(name);

export const wholeFileLink = (jobId, file, text) =>
  html("a", { href: fileAddress(jobId, file), target: opensInBrowser(file.name) && "_blank", rel: "noopener" }, text);

/** A link to an entry of a job's folder, if there is anything to see. */
export function entryLink(jobId, { name, kind }, title) {
  if (kind !== "file" && kind !== "folder") return title;
  return html(
    "a",
    { href: jobLink(jobId, "files", kind === "folder" ? `${name}/` : name) },
    title,
    kind === "folder" && "/",
  );
}

export function entryContent({ kind, value, size: bytes }) {
  if (value != null) return html("code", {}, value);
  return quiet({ file: size(bytes ?? 0), missing: "not there", outside: "outside the work folder" }[kind] ?? "");
}
