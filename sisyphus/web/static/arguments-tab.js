// A job's arguments, as a tree that unfolds.

import { paced } from "./api.js";
import { empty, html, put, quiet, redraw } from "./dom.js";
import { caption, setup } from "./model.js";
import { jobLink } from "./route.js";

/** As many levels start unfolded as fit into this many lines. */
const FIRST_LINES = 70;

export function argumentsTab(job) {
  const element = html("section", { class: "card tree" });
  const ask = paced("arguments"); // those that are not hashed can change
  async function update() {
    const { parts } = await ask({ job: job.id });
    redraw(element, [parts], () =>
      parts ? parts.map(part => branch(part, levelsThatFit(parts))) : empty("It has no arguments."),
    );
  }
  return { element, update };
}

function levelsThatFit(parts, room = FIRST_LINES - parts.length) {
  const next = parts.flatMap(part => part.parts ?? []);
  return next.length && next.length <= room ? 1 + levelsThatFit(next, room - next.length) : 0;
}

function branch({ name, text, type, job: id, parts }, openLevels) {
  const label = html("span", { class: "key" }, name);
  const job = setup.byId.get(id);
  if (job) return html("div", {}, label, html("a", { href: jobLink(id) }, text), " ", quiet(caption(job)));
  if (!parts) return html("div", {}, label, text);
  const inner = html("div");
  const unfold = () =>
    inner.hasChildNodes() ||
    put(
      inner,
      parts.map(part => branch(part, openLevels - 1)),
    );
  const summary = html(
    "summary",
    {},
    label,
    html("span", { class: "folded" }, text),
    html("span", { class: "unfolded" }, type),
  );
  if (openLevels > 0) unfold();
  return html("details", { open: openLevels > 0, ontoggle: unfold }, summary, inner);
}
