// The first page: the graph, beside the list of the same jobs.

import { html, quiet, redraw } from "./dom.js";
import { Drawing } from "./drawing.js";
import { count, counted } from "./format.js";
import { FEW_JOBS, MOST_UNGROUPED, boxesOf, isGrouping } from "./grouping.js";
import { lineage, setup } from "./model.js";
import { changed, route } from "./route.js";
import { currentFilter } from "./search.js";
import { JobList, tab } from "./widgets.js";

const ZOOMS = [0.5, 0.65, 0.8, 1];
let zoom = 1;

export function graphPage() {
  const focus = setup.byId.get(route().get("around"));
  const jobs = focus ? lineage(focus) : setup.jobs;
  const grouping = chosenGrouping(jobs);
  const { boxes, members, trail } = boxesOf(jobs, grouping, route().getAll("in"));
  const keys = trail.map(group => group.key);
  const drawing = new Drawing(boxes, group => changed({ by: grouping, in: [...keys, group.key] }), focus);
  const list = new JobList(100, "No job matches.");
  const [heading, tools] = [html("h2"), html("div", { class: "tools" })];

  function update() {
    const passes = currentFilter();
    const passing = members.filter(passes);
    const share = passing.length < members.length ? `${count(passing.length)} of ` : "";
    redraw(heading, passing.length, () => share + counted(members.length, "job"));
    redraw(tools, [location.hash, zoom], () => [
      breadcrumbs(focus, keys),
      groupings(jobs, grouping),
      zoomButtons(update),
    ]);
    list.update(passing);
    drawing.update(passes, zoom);
  }

  const element = html(
    "div",
    { class: "split" },
    html("section", { class: "card side" }, heading, list.element),
    html("section", { class: "card" }, tools, drawing.element),
  );
  return { element, update };
}

function chosenGrouping(jobs) {
  const chosen = route().get("by");
  if (isGrouping(chosen)) return chosen;
  return jobs.length <= (chosen === "none" ? MOST_UNGROUPED : FEW_JOBS) ? "none" : "class";
}

function breadcrumbs(focus, keys) {
  const steps = [
    ["All jobs", { around: null, in: null }],
    ...(focus ? [[`Before and after ${focus.name ?? focus.className}`, { in: null }]] : []),
    ...keys.map((key, index) => [key, { in: keys.slice(0, index + 1) }]),
  ];
  const links = steps
    .slice(0, -1)
    .map(([title, changes]) => [html("a", { href: changed(changes) }, title), quiet(" › ")]);
  return html("h2", {}, links, steps.at(-1)[0]);
}

function groupings(jobs, chosen) {
  const offered = {
    none: jobs.length <= MOST_UNGROUPED,
    class: true,
    alias: jobs.some(job => job.family),
    block: jobs.some(job => job.block.length),
  };
  const tabs = Object.keys(offered)
    .filter(by => offered[by])
    .map(by => tab(by, changed({ by, in: null }), by === chosen));
  return html("nav", { class: "choices", "aria-label": "Grouping" }, quiet("Group by"), tabs);
}

function zoomButtons(update) {
  const button = (text, label, step) => {
    const next = ZOOMS[ZOOMS.indexOf(zoom) + step];
    const onclick = () => {
      zoom = next;
      update();
    };
    return html("button", { onclick, disabled: !next, title: label, "aria-label": label }, text);
  };
  return html("span", { class: "choices" }, button("−", "Zoom out", -1), button("+", "Zoom in", 1));
}
