// Keeps the page up to date, and says so when it is not.

import { channel, Refused } from "./api.js";
import { byId, h, show } from "./dom.js";
import { refreshNodes } from "./nodes.js";
import { showOverview } from "./overview.js";
import { followAddress } from "./story.js";
import { refreshTimeline } from "./timeline.js";
import { moment, sentence } from "./words.js";

const states = {
  live: { label: "Live", tone: "good" },
  recording: { label: "Recording", tone: "action", title: "This is a recording." },
  reading: { label: "Reading the log", tone: "action", title: "This is not the present yet." },
  stale: { label: "Stale", tone: "warning", title: "The world is stale, so Joiner launches and retires nothing." },
  paused: { label: "Paused", tone: "warning", title: "Joiner is paused, until joiner resume." },
  disconnected: { label: "No log", tone: "bad", title: "The console cannot read the log." },
  unreachable: { label: "Disconnected", tone: "bad", title: "The console's server does not answer." },
};

const ask = channel("overview");
let interval = 1000;
let heardAt = null;

function showState(state, notice) {
  const { label, tone, title } = states[state];
  document.body.dataset.state = state;
  byId("state").className = `state ${tone}`;
  show(byId("state"), label);
  byId("notice").hidden = !title;
  byId("notice").className = `notice ${tone}`;
  show(byId("notice"), title && [h("strong", {}, title), " ", sentence(notice)]);
}

// refresh resolves to whether there may be more to see.
async function refresh() {
  try {
    const overview = await ask();
    showState(overview.state, overview.notice);
    showOverview(overview);
    await Promise.all([refreshNodes(), refreshTimeline()]);
    interval = overview.refreshMilliseconds;
    heardAt = Date.now();
    byId("pause").hidden = overview.state === "recording";
    return overview.state !== "recording";
  } catch (error) {
    const cause = error instanceof Refused ? `${error.message} ` : "";
    showState("unreachable", `${cause}${heardAt ? `This is what it said at ${moment(heardAt)}. ` : ""}Trying again.`);
    console.warn(error);
    return true;
  }
}

function startTheme() {
  const themes = ["auto", "light", "dark"];
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme;
    show(byId("theme"), `Theme: ${theme}`);
  };
  // A browser may forbid storage. The choice then lasts until the page is closed.
  const stored = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  apply(themes.find((theme) => theme === stored((storage) => storage.getItem("theme"))) ?? "auto");
  byId("theme").addEventListener("click", () => {
    const next = themes[(themes.indexOf(document.documentElement.dataset.theme) + 1) % themes.length];
    apply(next);
    stored((storage) => storage.setItem("theme", next));
  });
}

startTheme();
followAddress();
while (await refresh()) {
  await new Promise((resolve) => setTimeout(resolve, interval));
  if (document.hidden) await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
}
