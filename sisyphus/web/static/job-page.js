// The page of one job: its heading, and its tabs.

import { get, oneAtATime } from "./api.js";
import { argumentsTab } from "./arguments-tab.js";
import { empty, html, problem, put, quiet, redraw } from "./dom.js";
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
  let settled = null; // the details of a finished job, whose archive may be slow to read

  const fetchDetails = oneAtATime(async () => {
    const isFinished = job.state === "finished";
    let message;
    try {
      const details = (isFinished && settled) || (await get("job", { job: id }));
      settled = isFinished && details;
      message = details.problem;
      await content.update(details);
    } catch (error) {
      message ??= error.message;
    }
    redraw(trouble, [message], () => message && problem(message));
  });

  function update() {
    redraw(heading, [job.state, job.activity], () => [
      html("h1", {}, job.className, " ", quiet(caption(job)), " ", badge(job.state)),
      html("code", { class: "selects" }, id),
      job.activity?.error == null && activity(job),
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

function unknownJob(id) {
  const className = id.split(".")[0].split("/").at(-1);
  const others = html("a", { href: link({ q: className }) }, `Search for ${className}`);
  return empty("The graph has no job ", html("code", {}, id), ". An edit may have changed its id. ", others);
}

function whyTab(job) {
  const element = html("pre", { class: "card why" }, "Comparing…");
  let answeredFor = null;
  async function update() {
    const { state } = job;
    if (answeredFor !== state) put(element, withJobLinks((await get("why", { job: job.id })).lines.join("\n")));
    answeredFor = state;
  }
  return { element, update };
}

function withJobLinks(text) {
  return text
    .split(/([\w/]+\.[\w-]+)/)
    .map(piece => (setup.byId.has(piece) ? html("a", { href: jobLink(piece) }, piece) : piece));
}
