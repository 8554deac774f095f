// The setup as the page knows it.

/** With their marks, the most urgent first. Two are the page's own: see `takeIn` and `loseTrack`. */
export const STATES = {
  error: "✕",
  retry_error: "✕",
  queue_error: "✕",
  interrupted_not_resumable: "✕",
  running: "▶",
  interrupted_resumable: "↻",
  queue: "…",
  runnable: "▷",
  unknown: "?",
  hold: "‖",
  blocked: "⊘",
  waiting: "○",
  finished: "✓",
};

/** `jobs` has each job after its inputs. */
export const setup = { version: "", jobs: [], byId: new Map() };

export function takeIn({ jobs, states, activities, blockers = {}, ...rest }) {
  Object.assign(setup, rest, { isLost: false });
  if (jobs) {
    setup.jobs = connect(jobs);
    setup.byId = new Map(setup.jobs.map(job => [job.id, job]));
  }
  setup.jobs.forEach((job, index) => {
    job.blocker = setup.jobs[blockers[index]];
    job.state = job.blocker ? "blocked" : states[index];
    job.activity = activities[index];
  });
}

/** Once the view no longer answers, nothing may be shown as running: it may have ended long ago. */
export function loseTrack() {
  // After a manager's last word, only what it has left behind can move on.
  const moving = ["running", "queue", ...(setup.isLast ? [] : ["runnable", "interrupted_resumable", "waiting"])];
  setup.isLost = true;
  for (const job of setup.jobs) {
    if (moving.includes(job.state)) [job.state, job.activity] = ["unknown", undefined];
  }
}

function connect(described) {
  const jobs = [];
  for (const { id, inputs = [], aliases = [], outputs = [], block = [], title, hasCurves, isStray } of described) {
    const dot = id.indexOf(".");
    const job = { id, aliases, outputs, block, hasCurves, isStray, index: jobs.length, consumers: [] };
    job.className = id.slice(id.lastIndexOf("/", dot) + 1, dot);
    job.hash = id.slice(dot + 1);
    job.name = aliases[0] ?? title ?? outputs[0];
    job.links = [
      ...outputs.map(name => `${setup.outputFolder}/${name}`),
      ...aliases.map(name => `${setup.aliasFolder}/${name}`),
    ];
    job.inputs = inputs.map(index => jobs[index]);
    job.depth = job.inputs.reduce((depth, input) => Math.max(depth, input.depth + 1), 0);
    for (const input of job.inputs) input.consumers.push(job);
    jobs.push(job);
  }
  findFamilies(jobs);
  for (const job of jobs) {
    job.words = [job.id, job.name, job.family, ...job.aliases, ...job.outputs, ...job.block].join("\n").toLowerCase();
  }
  return jobs;
}

/**
 * Most jobs have no name, and a hash tells a reader nothing. So each joins the family of a name: that of its only
 * consumer, or else the one that its latest inputs come after, or else the one that all its consumers lead to.
 */
function findFamilies(jobs) {
  for (const job of jobs) {
    const [consumer, another] = job.consumers;
    const latest = job.inputs.filter(input => input.depth === job.depth - 1);
    if (job.name) job.family = job.name;
    else if (consumer?.aliases.length && !another) [job.relation, job.family] = ["for", consumer.name];
    else [job.relation, job.family] = ["after", commonFamily(latest.filter(input => input.family))];
  }
  for (const job of jobs.toReversed()) {
    if (!job.family) [job.relation, job.family] = ["for", commonFamily(job.consumers)];
  }
}

function commonFamily(jobs) {
  const [first = [], ...others] = jobs.map(job => job.family.split("/"));
  const end = first.findIndex((part, index) => others.some(parts => parts[index] !== part));
  return first.slice(0, end < 0 ? undefined : end).join("/");
}

/** What tells a reader which job of its class this is. Empty if only the hash does. */
export const caption = job => job.name ?? (job.family ? `${job.relation} ${job.family}` : "");

export function countStates(jobs) {
  const counts = Object.fromEntries(Object.keys(STATES).map(state => [state, 0]));
  for (const job of jobs) counts[job.state]++;
  return Object.entries(counts).filter(([, count]) => count);
}

/** All that is reached from `start` by following `next`, with `start` itself. */
export function reach(start, next) {
  const found = new Set([start]);
  for (const item of found) for (const other of next(item)) found.add(other);
  return found;
}

/** The job, all that it needs, and all that needs it. */
export function lineage(job) {
  const found = new Set([...reach(job, other => other.inputs), ...reach(job, other => other.consumers)]);
  return setup.jobs.filter(other => found.has(other));
}
