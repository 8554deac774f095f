// A window on a text file of any size. While it shows the end, it follows what is appended.

import { get } from "./api.js";
import { html, put, quiet, redraw } from "./dom.js";
import { size, terminalText } from "./format.js";
import { opensInBrowser, wholeFileLink } from "./widgets.js";

/** Pieces of up to 128 KiB come from the server. Beyond this many bytes, those at the other end are dropped. */
const MOST_BYTES = 1 << 20;

export class TextView {
  #text = html("pre", { class: "text", tabindex: 0 });
  #position = html("span", { class: "choices" });
  #earlier = html(
    "button",
    { class: "more", hidden: true, onclick: () => this.#run(() => this.#prepend()) },
    "Show earlier lines",
  );
  #later = html(
    "button",
    { class: "more", hidden: true, onclick: () => this.#run(() => this.#append()) },
    "Show later lines",
  );
  #pieces = [];
  #latest = null; // the last answer, for what it says about the whole file
  #stamp = null; // of the file, when it was last read
  #follows = false;
  #queue = Promise.resolve();

  constructor(job, name, heading, startsAtEnd) {
    Object.assign(this, { job, name, startsAtEnd });
    const wrap = html("input", {
      type: "checkbox",
      checked: true,
      onchange: () => this.#text.classList.toggle("unwrapped"),
    });
    const tools = html("div", { class: "tools" }, heading, this.#position, html("label", {}, wrap, " Wrap"));
    this.element = html("section", { class: "card" }, tools, this.#earlier, this.#text, this.#later);
  }

  update() {
    return this.#run(async () => {
      const { stamp } = await get("stamp", { job: this.job.id, name: this.name });
      if (stamp === this.#stamp) return;
      if (!stamp) [this.#stamp, this.#text.textContent] = [null, ""];
      if (!this.#stamp || (await this.#wasReplaced())) await this.#jump(this.startsAtEnd);
      else if (this.#follows) await this.#append();
      this.#stamp = stamp;
    });
  }

  /** Another run of the job may write a file of the same size, even under the same inode. */
  async #wasReplaced() {
    const [{ identity }, shown] = [this.#latest, this.#pieces.at(-1)];
    const piece = await this.#fetch({ start: shown.start });
    return (piece.identity && piece.identity !== identity) || !piece.text.startsWith(shown.text);
  }

  /** Steps run one after another, since each goes on from the offsets of the one before. */
  #run(step) {
    const done = this.#queue.then(step).finally(() => this.#latest && this.#showPosition());
    this.#queue = done.catch(() => {});
    return done;
  }

  async #fetch(range) {
    return (this.#latest = await get("text", { job: this.job.id, name: this.name, ...range }));
  }

  async #jump(toEnd) {
    const piece = await this.#fetch(toEnd ? {} : { start: 0 });
    this.isBinary = !this.startsAtEnd && piece.text.includes("\0");
    this.#pieces = [piece];
    this.#follows = !piece.has_more && !this.isBinary;
    this.#drawAll();
    this.#text.scrollTop = toEnd ? this.#text.scrollHeight : 0;
  }

  async #append() {
    const { end } = this.#pieces.at(-1);
    const { identity } = this.#latest;
    const piece = await this.#fetch({ start: end });
    const isAnotherFile = piece.start < end || (piece.identity && piece.identity !== identity);
    const { scrollTop, scrollHeight, clientHeight } = this.#text;
    const isWatched = this.#follows && scrollTop + clientHeight > scrollHeight - 30;
    if (isAnotherFile || (isWatched && piece.has_more)) return this.#jump(this.startsAtEnd || isWatched);
    if (piece.end > end) {
      this.#pieces.push(piece);
      this.#drawMore(piece.text);
    }
    // What somebody has scrolled back to read is never taken away. Following stops instead.
    const keepsAll = this.#follows && !isWatched;
    this.#follows = !piece.has_more && !(keepsAll && this.#isFull());
    if (!keepsAll && this.#isFull()) {
      this.#pieces = this.#pieces.filter(kept => kept.end > piece.end - MOST_BYTES / 2);
      this.#drawAll();
      this.#text.scrollTop = this.#text.scrollHeight * (1 - piece.text.length / this.#text.textContent.length);
    }
    if (isWatched && piece.end > end && this.startsAtEnd) this.#text.scrollTop = this.#text.scrollHeight;
  }

  async #prepend() {
    const piece = await this.#fetch({ end: this.#pieces[0].start });
    const fromBottom = this.#text.scrollHeight - this.#text.scrollTop;
    this.#pieces.unshift(piece);
    this.#drawAll();
    const scrollTop = this.#text.scrollHeight - fromBottom;
    if (this.#isFull()) {
      this.#pieces = this.#pieces.filter(kept => kept.start < piece.start + MOST_BYTES / 2);
      this.#follows = false;
      this.#drawAll();
    }
    this.#text.scrollTop = scrollTop;
  }

  #isFull() {
    return this.#pieces.at(-1).end - this.#pieces[0].start > MOST_BYTES;
  }

  #drawAll() {
    this.openLine = "";
    put(this.#text, this.isBinary ? "This is not a text file." : "");
    if (!this.isBinary) this.#drawMore(this.#pieces.map(piece => piece.text).join(""));
  }

  /** The last node holds the line that has not ended, which a progress bar may yet write over. */
  #drawMore(added) {
    const text = this.openLine + added;
    const end = text.lastIndexOf("\n") + 1;
    this.openLine = text.slice(end);
    this.#text.lastChild.replaceWith(terminalText(text.slice(0, end)), terminalText(this.openLine));
  }

  #showPosition() {
    const [{ start }, { end }, { size: total, key }] = [this.#pieces[0], this.#pieces.at(-1), this.#latest];
    const isPart = !this.isBinary && (start > 0 || !this.#follows);
    const isLive = this.#follows && this.startsAtEnd && this.job.state === "running";
    const jump = (title, toEnd) => html("button", { onclick: () => this.#run(() => this.#jump(toEnd)) }, title);
    this.#earlier.hidden = !start || total === null;
    this.#later.hidden = this.#follows || this.isBinary;
    redraw(this.#position, [start, end, total, isPart, isLive], () => [
      isLive && html("span", { class: "badge running" }, "following"),
      quiet([isPart && `${size(start)} to ${size(end)}`, total !== null && size(total)].filter(Boolean).join(" of ")),
      isPart && [jump("Start", false), total !== null && jump("End", true)],
      wholeFileLink(this.job.id, { name: this.name, key }, opensInBrowser(this.name) ? "Open" : "Download"),
    ]);
  }
}
