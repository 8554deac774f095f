// Turns any number of jobs into few enough boxes to read. A box is a job, or a group that can be opened.

import { count } from "./format.js";

/** Up to this many jobs are drawn one by one, unless a grouping is chosen. */
export const FEW_JOBS = 50;
export const MOST_UNGROUPED = 400;
const MOST_GROUPS = 80;
const RANGES = 25;
const STAGE = " · stage ";

const natural = new Intl.Collator("en", { numeric: true }).compare;

/** Each gives the function from a job to the names of the groups around it, from the outside in. */
const GROUPINGS = {
  class(jobs) {
    // A group for each class and depth keeps the arrows from running in circles.
    const staged = job => `${job.className}${STAGE}${job.depth + 1}`;
    const first = new Set(jobs.map(staged)).size <= MOST_GROUPS ? staged : job => job.className;
    return job => [
      first(job),
      ...job.family
        .split("/")
        .slice(0, job.name ? -1 : undefined)
        .filter(Boolean),
    ];
  },
  alias: () => job => (job.family ? job.family.split("/").filter(Boolean) : ["(no alias)"]),
  block: () => job => (job.block.length ? job.block : ["(no block)"]),
};

export const isGrouping = name => Object.hasOwn(GROUPINGS, name);

export const jobBox = job => ({ key: job.id, title: job.name ?? job.hash, job, members: [job] });

/** Opens the groups with the given keys, one inside the other. `trail` has those that still exist. */
export function boxesOf(jobs, grouping, keys) {
  if (!isGrouping(grouping)) return { boxes: jobs.map(jobBox), members: jobs, trail: [] };
  const namesOf = GROUPINGS[grouping](jobs);
  const names = new Map(jobs.map(job => [job, namesOf(job)]));
  const trail = [];
  let boxes = split(jobs, names, 0);
  for (const key of keys) {
    const group = boxes.find(box => !box.job && box.key === key);
    if (!group) break;
    trail.push(group);
    boxes = group.members.length <= FEW_JOBS ? group.members.map(jobBox) : split(group.members, names, group.level);
  }
  return { boxes, members: trail.at(-1)?.members ?? jobs, trail };
}

function split(jobs, names, level) {
  const groups = groupBy(jobs, job => names.get(job)[level]);
  const loose = groups.get(undefined) ?? [];
  groups.delete(undefined);
  if (groups.size === 1 && !loose.length) return split(jobs, names, level + 1);
  const named = [...groups]
    .sort(([a], [b]) => natural(a, b))
    .map(([key, members]) => groupBox(key, members, level + 1));
  const single = loose.map(jobBox).sort((a, b) => a.job.depth - b.job.depth || natural(a.title, b.title));
  const boxes = [...named, ...single];
  if (boxes.length <= MOST_GROUPS) return boxes;
  const large = boxes.filter(box => !box.job);
  return large.length > MOST_GROUPS - RANGES
    ? ranges(boxes, level)
    : [
        ...large,
        ...ranges(
          boxes.filter(box => box.job),
          level,
        ),
      ];
}

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** `level` is that of the names by which it splits when it is opened. */
export function groupBox(key, members, level) {
  const [title, stage] = key.split(STAGE);
  return members.length === 1 ? { ...jobBox(members[0]), title } : { key, title, members, level, stage };
}

function ranges(boxes, level) {
  const length = Math.ceil(boxes.length / RANGES);
  return Array.from({ length: Math.ceil(boxes.length / length) }, (_, index) => {
    const part = boxes.slice(index * length, (index + 1) * length);
    const members = part.flatMap(box => box.members).sort((a, b) => a.index - b.index);
    const isNamed = box => !box.job || box.title !== box.job.hash;
    const ends = [part[0], part.at(-1)];
    const numbers = [index * length + 1, index * length + part.length].map(count);
    return groupBox((ends.every(isNamed) ? ends.map(box => box.title) : numbers).join(" – "), members, level);
  });
}

/** The boxes in an order in which most arrows point forwards, and the arrows as pairs of positions. */
export function withArrows(unordered) {
  const meanDepth = box => box.members.reduce((sum, job) => sum + job.depth, 0) / box.members.length;
  const boxes = unordered
    .map(box => [meanDepth(box), box])
    .sort(([a], [b]) => a - b)
    .map(([, box]) => box);
  const positions = new Map(boxes.flatMap((box, position) => box.members.map(job => [job, position])));
  const arrows = boxes.flatMap((box, to) => {
    const sources = new Set(box.members.flatMap(job => job.inputs.map(input => positions.get(input))));
    return [...sources].filter(from => from !== undefined && from !== to).map(from => [from, to]);
  });
  return { boxes, arrows };
}
