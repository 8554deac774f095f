// The tabs that show a job's files: its logs, its config, and its folder.

import { get } from "./api.js";
import { empty, html, quiet, redraw, table } from "./dom.js";
import { count, moment } from "./format.js";
import { jobLink, route } from "./route.js";
import { TextView } from "./text-view.js";
import { entryContent, entryLink, opensInBrowser, wholeFileLink } from "./widgets.js";

const LOG_REMARKS = { latest: "", failed: " (failed)", earlier: " (earlier try)", engine: " (scheduler)" };

export function logTab(job) {
  return oneOf(job, "log", "There is no log: no task has started.", ({ logs, tasks }) => {
    const running = tasks.flatMap(({ name, workers }) =>
      workers.filter(worker => worker.state === "running").map(worker => `log.${name}.${worker.index}`),
    );
    const preferred =
      logs.find(log => log.kind === "failed") ??
      logs.find(log => log.name === running[0]) ??
      logs.findLast(log => log.kind === "latest") ??
      logs.at(-1);
    return { titles: logs.map(log => [log.name, log.name + LOG_REMARKS[log.kind]]), preferred: preferred?.name };
  });
}

export function configTab(job) {
  return oneOf(
    job,
    "config",
    "There is no config in the job's output folder. Those that have one write it when they start.",
    ({ configs }) => ({
      titles: configs.map(name => [name, name]),
      preferred: configs[0],
    }),
  );
}

/** One of the files that `offer` finds in the job's details. Until the user picks one, it is the preferred. */
function oneOf(job, tab, whenEmpty, offer) {
  const element = html("div");
  const menu = html("select", {
    "aria-label": "File",
    onchange: () => (location.hash = jobLink(job.id, tab, menu.value)),
  });
  let view = null;
  async function update(details) {
    const { titles, preferred } = offer(details);
    const name = titles.some(([other]) => other === route().get("file")) ? route().get("file") : preferred;
    redraw(menu, [titles, name], () =>
      titles.map(([value, title]) => html("option", { value, selected: value === name }, title)),
    );
    if (view?.name !== name) view = name && new TextView(job, name, menu, tab === "log");
    redraw(element, [name], () => view?.element ?? empty(details.problem ? "" : whenEmpty));
    await view?.update();
  }
  return { element, update };
}

/** In the address, a folder's name ends with "/". */
export function filesTab(job) {
  const path = route().get("file") ?? "output/";
  const parts = path.split("/").filter(Boolean);
  const folderLink = (title, length) =>
    html("a", { href: jobLink(job.id, "files", `${parts.slice(0, length).join("/")}/`) }, title);
  const folders = [job.className, ...parts]
    .slice(0, -1)
    .map((title, length) => [folderLink(title, length), quiet(" / ")]);
  const heading = html("h2", {}, folders, parts.at(-1) ?? job.className);
  if (!path.endsWith("/")) return new TextView(job, path, heading, /^(log\.|engine\/)/.test(path));

  const listing = html("div");
  async function update() {
    const { entries, total } = await get("folder", { job: job.id, name: parts.join("/") });
    redraw(listing, [entries, total], () => [
      total
        ? table(
            ["Name", "Content", "Changed", ""],
            entries.map(entry => fileRow(job, entry)),
          )
        : empty("There are no files."),
      total > entries.length && empty(`These are the first ${count(entries.length)} of ${count(total)}.`),
    ]);
  }
  return { element: html("section", { class: "card" }, html("div", { class: "tools" }, heading), listing), update };
}

function fileRow(job, entry) {
  return [
    entryLink(job.id, entry, entry.name.split("/").at(-1)),
    entryContent(entry),
    entry.modified ? quiet(moment(entry.modified)) : "",
    entry.kind === "file" && wholeFileLink(job.id, entry, opensInBrowser(entry.name) ? "Open" : "Download"),
  ];
}
