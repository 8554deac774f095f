// Polls the setup, keeps the header up to date, and shows the page that the address names.

import { get, oneAtATime } from "./api.js";
import { html, put, redraw } from "./dom.js";
import { count, counted } from "./format.js";
import { graphPage } from "./graph-page.js";
import { jobPage } from "./job-page.js";
import { STATES, countStates, loseTrack, setup, takeIn } from "./model.js";
import { outputsPage } from "./outputs-page.js";
import { changed, link, route } from "./route.js";
import { trainingsPage } from "./trainings-page.js";
import { badge, tab } from "./widgets.js";

const POLL_MILLISECONDS = 1500;
/** A page is `{ element, update }`. `update` is called after each poll, and when a filter changes. */
const VIEWS = new Map([
  ["jobs", graphPage],
  ["trainings", trainingsPage],
  ["outputs", outputsPage],
]);

const part = id => document.getElementById(id);
const currentView = () => (route().has("job") ? null : VIEWS.has(route().get("view")) ? route().get("view") : "jobs");
let page = null;

function show() {
  if (!setup.version) return;
  const key = setup.version + changed({ q: null, state: null });
  if (page?.key !== key) {
    page = { key, ...(VIEWS.get(currentView()) ?? jobPage)() };
    put(document.querySelector("main"), page.element);
  }
  showHeader();
  page.update();
}

function showHeader() {
  const { folder, configs, manager, notes } = setup;
  const name = folder.split("/").at(-1);
  const counts = countStates(setup.jobs);
  const failures = setup.jobs.filter(job => job.activity?.error != null).length;
  document.title = [failures && `${failures} failed`, page.title, name].filter(Boolean).join(" · ");
  redraw(part("setup"), configs, () => [html("b", { title: folder }, name), html("small", {}, configs.join(" "))]);
  const managerWords = manager ? `manager ${manager.pid} on ${manager.host}` : "no manager is running";
  redraw(part("manager"), [managerWords, setup.isLost], () => (setup.isLost ? "not connected" : managerWords));
  redraw(part("views"), location.hash, () => [...VIEWS.keys()].map(viewTab));
  redraw(part("states"), [counts, location.hash], () => stateFilters(new Map(counts)));
  redraw(part("notes"), notes, () => notes.length > 0 && noteList(notes));
  if (document.activeElement !== part("search")) part("search").value = route().get("q") ?? "";
}

function viewTab(view) {
  const href = link({ view: view !== "jobs" && view, q: route().get("q") });
  return tab(view[0].toUpperCase() + view.slice(1), href, view === currentView());
}

/** They are the graph's legend too. */
function stateFilters(counts) {
  const chosen = route().getAll("state");
  const filtersHere = ["jobs", "trainings"].includes(currentView());
  return Object.keys(STATES)
    .filter(state => counts.has(state) || chosen.includes(state))
    .map(state => {
      const isChosen = chosen.includes(state);
      const changes = { state: isChosen ? chosen.filter(other => other !== state) : [...chosen, state] };
      const attributes = { href: (filtersHere ? changed : link)(changes), "aria-current": isChosen && "true" };
      return html("a", { ...attributes, class: state }, html("b", {}, count(counts.get(state) ?? 0)), badge(state));
    });
}

function noteList([first, ...others]) {
  const more = html("details", {}, html("summary", {}, counted(others.length, "more note")), others.join("\n"));
  return html("div", { class: "notice" }, first, others.length > 0 && more);
}

const ENDED = "The manager has ended, and its view with it. This is how it left the jobs. `sis web` shows more.";
let missedPolls = 0;

const poll = oneAtATime(async () => {
  let trouble = "";
  try {
    takeIn(await get("setup", { known: setup.version }));
    missedPolls = 0;
  } catch (error) {
    trouble = error.message;
    if (++missedPolls === 2) loseTrack(); // one is missed when a new view takes over
  }
  const words = setup.isLast ? ENDED : trouble;
  redraw(part("connection"), words, () => words);
  part("connection").hidden = !words;
  part("connection").classList.toggle("bad", !setup.isLast);
  if (!trouble || missedPolls === 2) show();
});

part("search").addEventListener("input", ({ target }) => {
  if (currentView()) history.replaceState(null, "", changed({ q: target.value }));
  else history.pushState(null, "", link({ q: target.value }));
  show();
});
addEventListener("keydown", event => {
  if (event.key === "/" && event.target !== part("search")) {
    event.preventDefault();
    part("search").select();
  }
});
addEventListener("hashchange", () => {
  part("search").value = route().get("q") ?? "";
  show();
  scrollTo(0, 0);
});
addEventListener("resize", show);
document.addEventListener("visibilitychange", () => document.hidden || poll());
setInterval(() => document.hidden || poll(), POLL_MILLISECONDS);
poll();
