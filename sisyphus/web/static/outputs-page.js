// What the configs have registered as outputs, with short values and links to reports.

import { oneAtATime, paced } from "./api.js";
import { empty, html, problem, redraw, table } from "./dom.js";
import { count } from "./format.js";
import { setup } from "./model.js";
import { jobLink, route } from "./route.js";
import { badge, entryContent, entryLink, wholeFileLink } from "./widgets.js";

export function outputsPage() {
  const element = html("section", { class: "card" });
  const ask = paced("outputs");

  const update = oneAtATime(async () => {
    const q = route().get("q") ?? "";
    const situation = setup.jobs.filter(job => job.outputs.length).map(job => job.state);
    try {
      const { entries, total } = await ask({ q }, situation);
      redraw(element, [situation, entries], () => [
        total ? table(["Output", "Content", "State", "Job"], entries.map(row)) : empty("No output matches."),
        total > entries.length &&
          empty(`These are the first ${count(entries.length)} of ${count(total)}. Search for others.`),
      ]);
    } catch (error) {
      if (!setup.isLost) redraw(element, error.message, () => problem(error.message));
    }
  });
  return { element, update, title: "Outputs" };
}

function row(entry) {
  const job = setup.byId.get(entry.job);
  if (!job) return [entry.title, "", badge(entry.complete ? "finished" : "waiting"), ""];
  const pages = entry.pages.map(page => [wholeFileLink(job.id, page, `Open ${page.name.split("/").at(-1)}`), " "]);
  return [
    entryLink(job.id, entry, entry.title),
    pages.length ? pages : entryContent(entry),
    badge(job.state),
    html("a", { href: jobLink(job.id) }, `${job.className}.${job.hash}`),
  ];
}
