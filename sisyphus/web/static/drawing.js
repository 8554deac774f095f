// The graph on the screen: boxes are links, above one SVG with the arrows.

import { html, meter, put, redraw, svg } from "./dom.js";
import { count, counted } from "./format.js";
import { withArrows } from "./grouping.js";
import { BOX, layOut } from "./layout.js";
import { caption, countStates, reach } from "./model.js";
import { jobLink } from "./route.js";
import { mark, shortName } from "./widgets.js";

export class Drawing {
  element = html("div", { class: "drawing" });
  #views = [];
  #width = 0;
  #zoom = 1;

  /** `groupLink` says where a group's box leads. The box of the job `focus` stands out. */
  constructor(boxes, groupLink, focus) {
    Object.assign(this, withArrows(boxes), { groupLink, focus });
  }

  /** Boxes without a job that passes are dimmed. */
  update(passes = () => true, zoom = 1) {
    const width = this.element.clientWidth;
    if (Math.abs(width - this.#width) > 24 || zoom !== this.#zoom) {
      [this.#width, this.#zoom] = [width, zoom];
      this.#place();
    }
    this.#views.forEach((view, index) => this.#paint(view, this.boxes[index], passes));
  }

  #place() {
    const { width, height, corners, lines } = layOut(this.boxes.length, this.arrows, this.#width / this.#zoom);
    const pixels = sizes => Object.fromEntries(Object.entries(sizes).map(([name, value]) => [name, `${value}px`]));
    const head = "url(#arrowhead)";
    const paths = lines.map(({ path, up, down }) =>
      svg("path", { d: path, class: up && "circular", "marker-start": up && head, "marker-end": down && head }),
    );
    const trace = index => () => this.#trace(index, lines, paths);
    this.#views = corners.map(({ x, y }, index) =>
      html("a", {
        style: pixels({ left: x, top: y, ...BOX }),
        onmouseenter: trace(index),
        onfocus: trace(index),
        onmouseleave: trace(null),
        onblur: trace(null),
      }),
    );
    const zoom = Math.max(0.7 * this.#zoom, Math.min(this.#zoom, this.#width / width));
    const style = { ...pixels({ width, height }), zoom };
    put(this.element, html("div", { style }, svg("svg", { width, height }, arrowhead(), paths), this.#views));
  }

  #paint(view, box, passes) {
    const { job, title, members, stage } = box;
    const counts = countStates(members);
    const [[state]] = counts;
    const passing = members.filter(passes).length;
    const fraction = job?.activity?.fraction;
    const looks = [!job && "group", !passing && "dimmed", job && job === this.focus && "focus"];
    view.className = ["box", state, ...looks, job?.isStray && "stray"].filter(Boolean).join(" ");
    view.href = job ? jobLink(job.id) : this.groupLink(box);
    redraw(view, [counts, passing, fraction], () => {
      const states = counts.map(([name, number]) => `${count(number)} ${name}`).join(", ");
      const share = passing && passing < members.length ? `${count(passing)} of ` : "";
      const amount = [share + counted(members.length, "job"), stage && `stage ${stage}`].filter(Boolean).join(" · ");
      view.title = job ? [job.id, caption(job), state].filter(Boolean).join("\n") : `${title}\n${states}`;
      return [
        html("b", {}, mark(state), job && caption(job) ? shortName(job) : html("span", {}, job?.className ?? title)),
        html("small", {}, html("bdi", {}, job ? caption(job) || job.hash : amount)),
        job ? fraction != null && meter(fraction) : shares(counts),
      ];
    });
  }

  /** Brings out all that leads to a box, and all that follows from it. */
  #trace(index, lines, paths) {
    const along = (from, to) =>
      reach(index, at => this.arrows.filter(arrow => arrow[from] === at).map(arrow => arrow[to]));
    const sides = index === null ? [] : [along(0, 1), along(1, 0)];
    const holds = (...indices) => sides.some(side => indices.every(at => side.has(at)));
    this.element.classList.toggle("tracing", index !== null && this.arrows.length > 0);
    this.#views.forEach((view, at) => view.toggleAttribute("data-traced", holds(at)));
    lines.forEach(({ top, bottom }, at) => paths[at].toggleAttribute("data-traced", holds(top, bottom)));
  }
}

function shares(counts) {
  const parts = counts.map(([state, number]) => html("span", { class: state, style: { flexGrow: number } }));
  return html("span", { class: "shares" }, parts.toReversed());
}

function arrowhead() {
  const shape = {
    viewBox: "0 0 7 7",
    refX: 7,
    refY: 3.5,
    markerWidth: 7,
    markerHeight: 7,
    markerUnits: "userSpaceOnUse",
  };
  return svg(
    "marker",
    { id: "arrowhead", orient: "auto-start-reverse", ...shape },
    svg("polygon", { points: "0,0 7,3.5 0,7" }),
  );
}
