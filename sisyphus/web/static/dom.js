// Building elements. Strings only ever become text nodes and attribute values, never markup.

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return put(element, children);
}

/** Replaces the children. Lists are flattened, and null and false are left out. */
export function put(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child != null && child !== false));
  return element;
}

export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const shown = new WeakMap();

/** Draws only when `data` has changed, so that polling spoils no selection, focus or click. */
export function redraw(element, data, draw) {
  const text = JSON.stringify(data);
  if (shown.get(element) !== text) put(element, draw());
  shown.set(element, text);
}

export const quiet = (...children) => html("span", { class: "quiet" }, children);
export const empty = (...children) => html("p", { class: "empty" }, children);
export const problem = text => html("p", { class: "notice bad" }, text);
export const card = (title, ...children) => html("section", { class: "card" }, html("h2", {}, title), children);

export function table(headings, rows) {
  const head = html(
    "thead",
    {},
    html(
      "tr",
      {},
      headings.map(heading => html("th", {}, heading)),
    ),
  );
  const body = html(
    "tbody",
    {},
    rows.map(cells =>
      html(
        "tr",
        {},
        cells.map(cell => html("td", {}, cell)),
      ),
    ),
  );
  return html("div", { class: "scrolls" }, html("table", {}, head, body));
}

export function meter(share, className = "") {
  const width = `${100 * Math.max(0, Math.min(1, share))}%`;
  return html("span", { class: `meter ${className}` }, html("span", { style: { width } }));
}
