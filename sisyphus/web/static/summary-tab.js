// The first tab of a job: what went wrong, curves, resources, outputs and neighbours.

import { paced } from "./api.js";
import { charts } from "./charts.js";
import { card, empty, html, meter, problem, quiet, redraw, table } from "./dom.js";
import { Drawing } from "./drawing.js";
import { count, counted, duration, size, terminalText } from "./format.js";
import { groupBox, groupBy, jobBox } from "./grouping.js";
import { countStates } from "./model.js";
import { jobLink, link } from "./route.js";
import { JobList, badge, entryContent, entryLink } from "./widgets.js";

const MOST_NEIGHBOURS = 8;
const MOST_WORKERS = 500;
const AMOUNTS = {
  time: hours => duration(3600 * hours),
  mem: gibibytes => size(gibibytes * 1024 ** 3),
  cpu: cores => `${+cores.toFixed(1)}`,
  gpu: count,
};

export function summaryTab(job) {
  const [failure, curves, resources, outputs, files] = Array.from({ length: 5 }, () => html("div"));
  const [inputs, consumers] = [new JobList(10, "It reads from no job."), new JobList(10, "No job reads from it.")];
  const neighbours = [...neighbourBoxes(job.inputs), jobBox(job), ...neighbourBoxes(job.consumers)];
  const drawing = new Drawing(neighbours, group => link({ around: job.id, q: `/${group.key}.` }), job);
  const askForCurves = paced("curves");

  async function update(details) {
    redraw(failure, [details.failure, job.activity?.error], () => details.failure && failureCard(job, details));
    redraw(resources, details.tasks, () => resourceTable(job, details.tasks));
    redraw(outputs, details.outputs, () => outputTable(job, details));
    redraw(files, details.externalInputs, () => details.externalInputs.slice(0, 200).map(externalInput));
    inputs.update(job.inputs);
    consumers.update(job.consumers);
    drawing.update();
    if (job.hasCurves) {
      const found = await askForCurves({ job: job.id }, job.state);
      redraw(curves, found, () => (found.problem ? problem(found.problem) : charts([found])));
    }
  }

  const everything = html("a", { href: link({ around: job.id }) }, "All before and after it");
  const element = html(
    "div",
    { class: "stack" },
    failure,
    curves,
    card("Resources used", resources),
    html(
      "div",
      { class: "columns" },
      html(
        "div",
        { class: "stack" },
        card("Outputs", outputs),
        card("Inputs", inputs.element, files),
        card("Consumers", consumers.element),
      ),
      card(["Neighbours", everything], drawing.element),
    ),
  );
  return { element, update };
}

function neighbourBoxes(jobs) {
  if (jobs.length <= MOST_NEIGHBOURS) return jobs.map(jobBox);
  return [...groupBy(jobs, job => job.className)].map(([className, members]) => groupBox(className, members));
}

function failureCard(job, { failure, advice, logs }) {
  const [heading, ...lines] = terminalText(failure).split("\n");
  const log = html("pre", {}, lines.map(line => line.replace(/^ {4}/, "")).join("\n"));
  requestAnimationFrame(() => (log.scrollTop = log.scrollHeight));
  const wholeLog = html("a", { href: jobLink(job.id, "log") }, "Whole log");
  const commands = advice
    .split("`")
    .map((piece, index) => (index % 2 ? html("code", { class: "selects" }, piece) : piece));
  return html(
    "section",
    { class: "card failure" },
    html("h2", {}, job.activity?.error ?? "Failed", logs.length > 0 && wholeLog),
    html("p", { class: "quiet" }, heading),
    lines.length > 0 && log,
    html("p", {}, commands),
  );
}

function resourceTable(job, tasks) {
  const rows = tasks
    .filter(task => task.workers.length)
    .map(({ name, workers }) => {
      const hosts = [...new Set(workers.map(worker => worker.host).filter(Boolean))];
      return [
        html("b", {}, name),
        workers.length === 1 ? badge(workers[0].state) : workerGrid(job, name, workers),
        ...Object.keys(AMOUNTS).map(amount => usage(workers, amount)),
        count(most(workers, worker => worker.attempts)),
        hosts.length > 2 ? counted(hosts.length, "host") : hosts.join(", "),
      ];
    });
  if (!rows.length) return empty(job.state === "finished" ? "Nothing is recorded." : "No task has been submitted.");
  return table(["Task", "State", "Time", "Memory", "Cores", "GPUs", "Submissions", "Host"], rows);
}

const most = (workers, valueOf) => workers.reduce((found, worker) => Math.max(found, valueOf(worker) ?? 0), 0);

/** Of an array, the most that any worker asked for and used. */
function usage(workers, amount) {
  const [used, requested] = ["used", "requested"].map(side => most(workers, worker => worker[side][amount]));
  const format = AMOUNTS[amount];
  if (!used) return quiet(requested ? `${format(requested)} requested` : "–");
  const ranOut = amount === "mem" && workers.some(worker => worker.outOfMemory);
  const isTight = ranOut || (amount !== "cpu" && used > 0.9 * requested);
  const share = requested > 0 && [
    quiet(` of ${format(requested)}`),
    meter(used / requested, isTight ? "error" : "running"),
  ];
  return [format(used), share, ranOut && html("span", { class: "last-error" }, "ran out")];
}

function workerGrid(job, task, workers) {
  const unfinished = workers.filter(worker => worker.state !== "finished");
  const cells = (workers.length > MOST_WORKERS ? unfinished.slice(0, MOST_WORKERS) : workers).map(worker => {
    const used = ["time", "mem"]
      .filter(amount => worker.used[amount])
      .map(amount => AMOUNTS[amount](worker.used[amount]));
    const title = [`${task}.${worker.index}`, worker.state, ...used, worker.host].filter(Boolean).join(", ");
    return html("a", {
      class: worker.state,
      title,
      "aria-label": title,
      href: jobLink(job.id, "log", `log.${task}.${worker.index}`),
    });
  });
  const words = countStates(workers)
    .map(([state, number]) => `${count(number)} ${state}`)
    .join(", ");
  return [words, html("span", { class: "workers" }, cells)];
}

function outputTable(job, { outputs, folder }) {
  const rows = outputs
    .slice(0, 200)
    .map(entry => [entryLink(job.id, entry, entry.name.replace("output/", "")), entryContent(entry)]);
  const places = [folder, ...job.links].map(place =>
    html("p", { class: "path" }, html("code", { class: "selects" }, place)),
  );
  return [rows.length ? table(["Name", "Content"], rows) : empty("It declares no output."), places];
}

function externalInput({ path, exists }) {
  return html(
    "p",
    { class: "path" },
    html("code", { class: "selects" }, path),
    !exists && html("span", { class: "last-error" }, "missing"),
  );
}
