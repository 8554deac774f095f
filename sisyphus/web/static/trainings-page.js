// The curves of several trainings together.

import { get, oneAtATime } from "./api.js";
import { COLOURS, charts } from "./charts.js";
import { empty, html, quiet, redraw } from "./dom.js";
import { counted } from "./format.js";
import { STATES, setup } from "./model.js";
import { currentFilter, jobLink } from "./route.js";
import { activity, badge } from "./widgets.js";

const MOST_LISTED = 200;

export function trainingsPage() {
  const trainings = setup.jobs.filter(job => job.hasCurves);
  const [heading, list, figures] = [html("h2"), html("div", { class: "job-list" }), html("div")];
  const picks = new Map(); // what the user has ticked or unticked
  const fetched = new Map(); // each job's curves, with its state at that time
  const title = job => job.name ?? `${job.className}.${job.hash}`;

  async function curvesOf(job) {
    const { state } = job;
    if (state === "running" || fetched.get(job)?.state !== state) {
      const { series } = await get("curves", { job: job.id }).catch(() => ({}));
      fetched.set(job, series ? { state, series } : { series: {} });
    }
    return fetched.get(job).series;
  }

  function row(job, colour) {
    const onchange = ({ target }) => {
      picks.set(job, target.checked);
      update();
    };
    const box = html("input", {
      type: "checkbox",
      checked: Boolean(colour),
      onchange,
      "aria-label": `Draw ${title(job)}`,
    });
    box.style.accentColor = colour ?? "";
    const name = html(
      "span",
      { class: "name" },
      box,
      " ",
      html("a", { href: jobLink(job.id), title: job.id }, title(job)),
    );
    return html("div", {}, name, badge(job.state), activity(job));
  }

  const update = oneAtATime(async () => {
    const passing = trainings.filter(currentFilter());
    const listed = Object.keys(STATES)
      .flatMap(state => passing.filter(job => job.state === state))
      .slice(0, MOST_LISTED);
    const usual = listed.filter(job => !["waiting", "hold"].includes(job.state)).slice(0, COLOURS.length);
    const drawn = listed.filter(job => picks.get(job) ?? usual.includes(job)).sort((a, b) => a.index - b.index);
    const colourOf = job => COLOURS[drawn.indexOf(job) % COLOURS.length];
    redraw(heading, passing.length, () => [
      counted(passing.length, "training"),
      passing.length > MOST_LISTED && quiet("search for more"),
    ]);
    redraw(
      list,
      listed.map(job => [job.id, job.state, job.activity, colourOf(job)]),
      () =>
        listed.length
          ? listed.map(job => row(job, colourOf(job)))
          : empty("No job with the output learning_rates matches."),
    );
    const runs = await Promise.all(
      drawn.map(async job => ({ title: title(job), colour: colourOf(job), series: await curvesOf(job) })),
    );
    redraw(figures, runs, () => listed.length > 0 && charts(runs));
  });

  const element = html("div", { class: "split" }, html("section", { class: "card side" }, heading, list), figures);
  return { element, update, title: "Trainings" };
}
