// The latest events, newest first.

import { channel, quietly } from "./api.js";
import { byId, h, show, storyHash, toggle, visible } from "./dom.js";
import { clock, moment, number } from "./words.js";

const ask = channel("timeline");
const tones = {
  "launch.failed": "bad", "pod.refused": "bad", damaged: "bad",
  "launch.requested": "action", "node.retired": "action", "move.planned": "action",
  "launch.succeeded": "good", "node.opened": "good", "pod.bound": "good",
};
let details = false;
let paused = false;

export const toneOf = (event) => tones[event.type] ?? (event.warning ? "warning" : "plain");

export async function refreshTimeline(evenIfPaused = false) {
  if (paused && !evenIfPaused) return;
  const rows = await ask({ details });
  if (!rows || (paused && !evenIfPaused)) return;
  show(byId("timeline"), rows.length ? rows.map(row) : h("li", { class: "empty" }, "Nothing has happened yet."));
}

function row(event) {
  const { subject } = event;
  return h("li", { class: toneOf(event), "data-key": `${details} ${event.sequence} ${event.index}` },
    h("time", { datetime: event.time, title: `${moment(event.time)}, message ${event.sequence}` }, clock(event.time)),
    h("span", { class: "rail" }),
    h("div", { class: "what" },
      h("div", { class: "line" },
        h("span", { class: "type" }, event.type),
        subject && h("a", {
          class: "why", href: storyHash(subject.kind, subject.name), "aria-label": `Why: ${subject.kind} ${visible(subject.name)}`,
        }, "why")),
      event.text,
      event.more && h("span", { class: "sub" }, ` +${number(event.more)} more like it`)));
}

toggle(byId("everything"), (pressed) => {
  details = pressed;
  quietly(refreshTimeline(true));
});
toggle(byId("pause"), (pressed) => {
  paused = pressed;
  quietly(refreshTimeline());
});
