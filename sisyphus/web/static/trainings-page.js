// The curves of several trainings together.

import { oneAtATime, paced } from "./api.js";
import { charts } from "./charts.js";
import { nthColour } from "./colours.js";
import { empty, html, quiet, redraw } from "./dom.js";
import { count, counted } from "./format.js";
import { setup } from "./model.js";
import { jobLink } from "./route.js";
import { currentFilter, ranked } from "./search.js";
import { setTicks, ticks, toggled } from "./ticks.js";
import { activity, badge, strayMark } from "./widgets.js";

const MOST_LISTED = 200;
const USUALLY_DRAWN = 8;

export function trainingsPage() {
  const trainings = setup.jobs.filter(job => job.hasCurves);
  const [heading, list, figures] = [html("h2"), html("div", { class: "job-list" }), html("div")];
  const buttons = html("div", { class: "choices" });
  const questions = new Map(trainings.map(job => [job, { ask: paced("curves"), series: {} }]));
  let drawn = new Map(); // as `ticks` gives it

  /** A job and the one that it has replaced have the same name. */
  function title(job) {
    if (!job.name) return `${job.className}.${job.hash}`;
    return job.isStray ? `${job.name} (${job.hash.slice(0, 4)})` : job.name;
  }

  async function runOf(job, colour) {
    const question = questions.get(job);
    question.series = (await question.ask({ job: job.id }, job.state).catch(() => question)).series;
    return { title: title(job), colour, series: question.series };
  }

  function choose(chosen) {
    setTicks(chosen);
    update();
  }

  const colourOf = job => (drawn.has(job.id) ? nthColour(drawn.get(job.id)) : null);

  function row(job) {
    const box = html("input", {
      type: "checkbox",
      checked: drawn.has(job.id),
      onchange: () => choose(toggled(drawn, job.id)),
      "aria-label": `Draw ${title(job)}`,
    });
    box.style.accentColor = colourOf(job) ?? "";
    const link = html("a", { href: jobLink(job.id), title: job.id }, title(job));
    const name = html("span", { class: "name" }, box, " ", link, strayMark(job));
    return html("div", {}, name, badge(job.state), activity(job));
  }

  const drawCurves = oneAtATime(async () => {
    const jobs = trainings.filter(colourOf);
    const runs = await Promise.all(jobs.map(job => runOf(job, colourOf(job))));
    redraw(figures, runs, () => runs.length > 0 && charts(runs));
  });

  function update() {
    const passing = ranked(trainings.filter(currentFilter()));
    const found = passing.slice(0, MOST_LISTED);
    const chosen = ticks();
    drawn = chosen ?? usualTicks(found);
    const ticked = trainings.filter(colourOf);
    const listed = [...new Set([...found, ...ticked])];
    redraw(heading, passing.length, () => [
      counted(passing.length, "training"),
      passing.length > MOST_LISTED && quiet("search for more"),
    ]);
    redraw(buttons, [ticked.length, !chosen], () => [
      quiet(`${count(ticked.length)} drawn`),
      html("button", { onclick: () => choose(new Map()), disabled: !ticked.length }, "Untick all"),
      html("button", { onclick: () => choose(null), disabled: !chosen }, "Follow the search"),
    ]);
    redraw(list, [found.length, listed.map(job => [job.id, job.state, job.activity, colourOf(job)])], () => [
      found.length ? found.map(row) : empty("No job with the output learning_rates matches."),
      listed.length > found.length && [empty("Also ticked:"), listed.slice(found.length).map(row)],
    ]);
    drawCurves();
  }

  const side = html("section", { class: "card side" }, heading, buttons, list);
  return { element: html("div", { class: "split" }, side, figures), update, title: "Trainings" };
}

/** The first of those that can have curves. */
function usualTicks(jobs) {
  const usual = jobs.filter(job => !["waiting", "blocked", "hold"].includes(job.state)).slice(0, USUALLY_DRAWN);
  return new Map(usual.sort((a, b) => a.index - b.index).map((job, number) => [job.id, number]));
}
