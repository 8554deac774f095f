// Curves over epochs: a chart for each measure, with all data sets and runs in it.

import { nthColour } from "./colours.js";
import { empty, html, put, quiet, svg } from "./dom.js";
import { number } from "./format.js";
import { groupBy } from "./grouping.js";

const [WIDTH, HEIGHT] = [480, 250];
const PLOT = { left: 54, right: WIDTH - 14, top: 12, bottom: HEIGHT - 24 };
const RATE = "learning_rate";

/** A run is `{ series }`. Several runs each have a `title` and a `colour` too; of one, the data sets are coloured. */
export function charts(runs) {
  const curves = runs.flatMap(run => Object.entries(run.series).map(([name, points]) => curve(run, name, points)));
  if (!curves.length) return html("div", { class: "card" }, empty("Curves appear when the first epoch has ended."));
  const measures = [...groupBy(curves, ({ measure }) => measure)].sort(([a], [b]) => (a === RATE) - (b === RATE));
  return html(
    "div",
    { class: "charts" },
    measures.map(([measure, members]) => chart(measure.replaceAll("_", " "), members)),
  );
}

/** `dev_loss_ctc` is the measure `loss_ctc` on the data set `dev`. */
function curve(run, name, points) {
  const [, dataset = "", measure = name] = name.match(/^(.+?)_((?:loss|score|error).*)$/) ?? [];
  const colour = run.colour ?? nthColour(["dev", "train", "devtrain", dataset].indexOf(dataset || "dev"));
  const dashes = { "": null, dev: null, train: "5 4" }[dataset];
  return { measure, points, colour, dashes: dashes === undefined ? "1 4" : dashes, run, dataset };
}

function chart(title, curves) {
  const points = curves.flatMap(({ points }) => points);
  const epochs = [...new Set(points.map(([epoch]) => epoch))].sort((a, b) => a - b);
  const values = points
    .map(([, value]) => value)
    .filter(value => value !== null)
    .sort((a, b) => a - b);
  const [low = 0, high = 1] = [values[0], values.at(-1)];
  const isLogarithmic = title !== "learning rate" && low > 0 && high > 10 * low;
  const x = linearAxis(epochs[0], epochs.at(-1), PLOT.left, PLOT.right, 1);
  const y = (isLogarithmic ? logarithmicAxis : linearAxis)(low, high, PLOT.bottom - 6, PLOT.top);
  const cursor = svg("line", { class: "cursor", y1: PLOT.top, y2: PLOT.bottom });
  const [legend, shownEpoch] = [html("div", { class: "legend" }), quiet()];

  function read(epoch) {
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, epoch === null ? -10 : x.place(epoch));
    put(shownEpoch, epoch === null ? "latest epoch" : `epoch ${epoch}`);
    put(
      legend,
      [...groupBy(curves, member => member.run)].map(([run, members]) =>
        html(
          "div",
          {},
          run.title && html("span", { class: "run" }, run.title),
          members.map(member => reading(member, epoch)),
        ),
      ),
    );
  }
  function onpointermove({ currentTarget, clientX }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const distance = epoch => Math.abs(x.place(epoch) - ((clientX - left) * WIDTH) / width);
    read(epochs.reduce((best, epoch) => (distance(epoch) < distance(best) ? epoch : best)));
  }

  read(null);
  const attributes = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title} by epoch` };
  const figure = svg(
    "svg",
    { ...attributes, onpointermove, onpointerleave: () => read(null) },
    y.ticks.map(tick => [
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y.place(tick), y2: y.place(tick) }),
      svg("text", { x: PLOT.left - 7, y: y.place(tick) + 4, "text-anchor": "end" }, number(tick)),
    ]),
    x.ticks.map(tick => svg("text", { x: x.place(tick), y: HEIGHT - 6, "text-anchor": "middle" }, `${tick}`)),
    cursor,
    curves.map(member => line(member, x, y)),
  );
  return html("section", { class: "card chart" }, html("h2", {}, title, shownEpoch), figure, legend);
}

const stroke = ({ colour, dashes }) => ({ stroke: colour, "stroke-dasharray": dashes });

/** A value that is not finite leaves a gap. */
function line(member, x, y) {
  const { points, colour } = member;
  const steps = points.map(([epoch, value], index) =>
    value === null ? "" : `${points[index - 1]?.[1] == null ? "M" : "L"}${x.place(epoch)},${y.place(value)}`,
  );
  const dotted = points.length <= 30 ? points.filter(([, value]) => value !== null) : [];
  return [
    svg("path", { d: steps.join(""), ...stroke(member) }),
    dotted.map(([epoch, value]) => svg("circle", { cx: x.place(epoch), cy: y.place(value), r: 2.2, fill: colour })),
  ];
}

function reading(member, epoch) {
  const point = epoch === null ? member.points.at(-1) : member.points.find(([other]) => other === epoch);
  const sample = svg("svg", { width: 22, height: 8 }, svg("path", { d: "M1,4H21", ...stroke(member) }));
  return html("span", { class: "value" }, sample, quiet(member.dataset), html("b", {}, point ? number(point[1]) : "–"));
}

function linearAxis(least, most, from, to, finest = 0) {
  const margin = least < most ? 0 : finest || Math.abs(least) / 10 || 1;
  const [low, high] = [least - margin, most + margin];
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = Math.max(
    finest,
    [1, 2, 5, 10].map(factor => factor * power).find(size => (high - low) / size <= 6.01),
  );
  const ticks = Array.from({ length: 7 }, (_, index) => (Math.ceil(low / step) + index) * step);
  return {
    ticks: ticks.filter(tick => tick <= high + step / 1e6),
    place: value => from + ((value - low) / (high - low)) * (to - from),
  };
}

function logarithmicAxis(low, high, from, to) {
  const [first, last] = [Math.log10(low), Math.log10(high)];
  const exponents = linearAxis(first, last, from, to, 1);
  const decades = Array.from({ length: Math.ceil(last - first) + 1 }, (_, index) => 10 ** (Math.floor(first) + index));
  const fine = decades.flatMap(decade => (last - first < 2 ? [1, 2, 5] : [1, 3]).map(factor => factor * decade));
  const ticks =
    last - first < 4 ? fine.filter(tick => tick >= low && tick <= high) : exponents.ticks.map(tick => 10 ** tick);
  return { ticks, place: value => exponents.place(Math.log10(value)) };
}
