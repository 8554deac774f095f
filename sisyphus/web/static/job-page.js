// The page of one job: its heading, and its tabs.

import { oneAtATime, paced } from "./api.js";
import { argumentsTab } from "./arguments-tab.js";
import { empty, html, problem, quiet, redraw } from "./dom.js";
import { configTab, filesTab, logTab } from "./file-tabs.js";
import { caption, setup } from "./model.js";
import { jobLink, link, route } from "./route.js";
import { summaryTab } from "./summary-tab.js";
import { activity, badge, tab } from "./widgets.js";

/** A tab is `{ element, update }`, and `update` gets the job's details. */
const TABS = new Map([
  ["summary", summaryTab],
  ["log", logTab],
  ["arguments", argumentsTab],
  ["config", configTab],
  ["files", filesTab],
  ["why", whyTab],
]);

const STRAY =
  "No target of the configs needs this job. An edit may have given it a successor, which stops no worker. " +
  "A manager of these configs will neither resume it nor mark it as finished.";

export function jobPage() {
  const id = route().get("job");
  const job = setup.byId.get(id);
  if (!job) return { element: unknownJob(id), update() {} };
  const chosen = TABS.has(route().get("tab")) ? route().get("tab") : "summary";
  const content = TABS.get(chosen)(job);
  const [heading, trouble] = [html("div", { class: "job-heading" }), html("div")];
  const tabs = [...TABS.keys()].map(name =>
    tab(name[0].toUpperCase() + name.slice(1), jobLink(id, name), name === chosen),
  );
  const askForDetails = paced("job");
  let details = null;

  const fetchDetails = oneAtATime(async () => {
    let message;
    try {
      details = setup.isLost && details ? outOfDate(details) : await askForDetails({ job: id }, job.state);
      message = details.problem;
      await content.update(details);
    } catch (error) {
      if (!(setup.isLost && details)) message ??= error.message; // else the header has said it
    }
    redraw(trouble, [message], () => message && problem(message));
  });

  function update() {
    redraw(heading, [job.state, job.activity, job.blocker?.id], () => [
      html("h1", {}, job.className, " ", quiet(caption(job)), " ", badge(job.state)),
      html("code", { class: "selects" }, id),
      job.activity?.error == null && activity(job, true),
      job.isStray && html("p", { class: "notice" }, STRAY),
    ]);
    fetchDetails();
  }

  const element = html(
    "div",
    { class: "job" },
    heading,
    html("nav", { class: "tabs" }, tabs),
    trouble,
    content.element,
  );
  return { element, update, title: job.name ?? job.className };
}

function outOfDate(details) {
  const doubted = worker => (["running", "queue"].includes(worker.state) ? { ...worker, state: "unknown" } : worker);
  return { ...details, tasks: details.tasks.map(task => ({ ...task, workers: task.workers.map(doubted) })) };
}

function unknownJob(id) {
  const className = id.split(".")[0].split("/").at(-1);
  const others = html("a", { href: link({ q: className }) }, `Search for ${className}`);
  return empty("The graph has no job ", html("code", {}, id), ". An edit may have changed its id. ", others);
}

function whyTab(job) {
  const element = html("pre", { class: "card why" }, "Comparing…");
  const ask = paced("why");
  async function update() {
    const { lines } = await ask({ job: job.id }, [job.state, setup.notes]);
    redraw(element, lines, () => withJobLinks(lines.join("\n")));
  }
  return { element, update };
}

function withJobLinks(text) {
  return text
    .split(/([\w/]+\.[\w-]+)/)
    .map(piece => (setup.byId.has(piece) ? html("a", { href: jobLink(piece) }, piece) : piece));
}
