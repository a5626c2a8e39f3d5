// The story of a pod, a workload or a node. Its address is #/KIND/NAMESPACE/NAME or #/node/NAME, so it can be shared.

import { channel, quietly, Refused } from "./api.js";
import { byId, h, show, storyHash, storyLink } from "./dom.js";
import { toneOf } from "./timeline.js";
import { clock, dollars, duration, moment, number, sentence } from "./words.js";

const dialog = byId("story");
const body = byId("story-body");
// The server gives up first, and says why.
const askStory = channel("story", 3_600_000);
const askNames = channel("names");
const titles = { deployment: "Deployment", statefulset: "StatefulSet" };

function addressed() {
  const [, kind, name] = /^#\/(pod|node|deployment|statefulset)\/(.+)$/.exec(location.hash) ?? [];
  if (!kind) return null;
  try {
    return { kind, name: decodeURIComponent(name) };
  } catch {
    return { kind, name }; // A stray % is part of the name.
  }
}

export function followAddress() {
  const subject = addressed();
  if (!subject) {
    dialog.close();
    return;
  }
  show(byId("story-kind"), subject.kind);
  show(byId("story-title"), subject.name);
  show(byId("story-copy"), "Copy link");
  show(body, h("p", { class: "answer plain" }, "Reading the log…"));
  if (dialog.open) body.focus();
  else dialog.showModal();
  tell(subject);
}

async function tell(subject) {
  body.ariaBusy = "true";
  try {
    const story = await askStory(subject);
    if (!story) return;
    show(byId("story-title"), story.name);
    show(body, sections(story));
  } catch (error) {
    show(body, h("p", { class: "answer warning", role: "alert" },
      error instanceof Refused ? sentence(error.message) : "The console's server does not answer. Try Refresh."));
  }
  body.ariaBusy = "false";
}

function sections({ kind, summary, deleted, steps, choice, notes, related, moreRelated }) {
  const waits = kind === "pod" && !deleted && related.length === 0;
  return [
    h("p", { class: `answer ${deleted ? "plain" : waits ? "warning" : "action"}` }, sentence(`This ${titles[kind] ?? kind} ${summary}`)),
    notes?.map((note) => h("p", { class: "sub" }, note)),
    choice && [
      h("h3", {}, "Why this type"),
      h("p", {}, h("strong", {}, `${choice.instanceType}, ${choice.capacityType} in ${choice.zone}`),
        ` at ${dollars(choice.pricePerHour * 1e6)} an hour`),
      h("ul", {}, choice.reasons.map((reason) => h("li", { class: "detail" }, reason))),
    ],
    steps.length > 0 && [h("h3", {}, "What happened"), h("ol", { class: "steps" }, steps.map((event) => step(event, steps[0])))],
    related.length > 0 && [
      h("h3", {}, kind === "pod" ? "Its node" : "Its pods"),
      h("p", { class: "links" }, related.map((other) => storyLink(other.kind, other.name)),
        moreRelated && h("span", { class: "sub" }, `+${number(moreRelated)} more`)),
    ],
  ];
}

function step(event, first) {
  const after = Date.parse(event.time) - Date.parse(first.time);
  return h("li", { class: toneOf(event) },
    h("time", { datetime: event.time, title: moment(event.time) }, clock(event.time),
      event !== first && h("span", {}, `+${after < 60e3 ? `${(after / 1000).toFixed(2)}s` : duration(after)}`)),
    h("span", { class: "rail" }),
    h("div", { class: "what" },
      h("div", { class: "line" },
        h("span", { class: "type" }, event.type),
        h("span", { class: "sub" }, `${event.publisher} · #${event.sequence}`)),
      event.text));
}

addEventListener("hashchange", followAddress);
function close() {
  history.pushState(null, "", location.pathname);
  dialog.close();
}
dialog.addEventListener("cancel", close);
dialog.addEventListener("click", (event) => event.target === dialog && close());
byId("story-close").addEventListener("click", close);
byId("story-refresh").addEventListener("click", () => tell(addressed()));
byId("story-copy").addEventListener("click", async (event) => {
  try {
    await navigator.clipboard.writeText(location.href);
    show(event.target, "Copied");
  } catch {
    show(event.target, "Copy it from the address bar"); // There is no clipboard over plain HTTP.
  }
});

const box = byId("ask-name");
let typing;

async function suggest() {
  const names = await askNames({ containing: box.value.trim() });
  if (names) show(byId("names"), names.map(({ kind, name }) => h("option", { value: name, label: kind })));
}

function openTyped() {
  const name = box.value.trim();
  if (name) location.hash = storyHash(name.includes("/") ? "pod" : "node", name);
}

box.addEventListener("input", (event) => {
  clearTimeout(typing);
  // Picking a suggestion is the one input that is not typed or pasted.
  if ((event.inputType ?? "insertReplacementText") === "insertReplacementText") openTyped();
  else typing = setTimeout(() => quietly(suggest()), 150);
});
byId("ask").addEventListener("submit", (event) => {
  event.preventDefault();
  openTyped();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || dialog.open || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  box.select();
  box.focus();
});
