// Who spends the hourly cost. Each list ends with DaemonSets and idle room, and so adds up to the whole.

import { byId, h, none, show, storyLink, visible } from "./dom.js";
import { dollars, share } from "./words.js";

export function showSpending({ bill, namespaces, workloads }) {
  showShares("namespaces", namespaces, bill, plain);
  showShares("workloads", workloads, bill, workload);
}

function showShares(id, rows, bill, named) {
  const line = (key, name, amount, tone) =>
    h("li", { "data-key": key }, name,
      h("div", { class: `bar ${tone}` }, h("div", { style: `width: ${(100 * amount / bill.total).toFixed(1)}%` })),
      h("span", { class: "sub number" }, share(amount, bill.total)),
      h("span", { class: "number" }, dollars(amount * 1e6)));
  const apart = (text, amount, tone) => amount && line(text, h("em", { class: "clip" }, text), amount, tone);
  show(byId(id),
    rows.map((row) => line(`row ${row.name}`, named(row.name), row.total, "action")),
    apart("DaemonSets", bill.daemonSets, "plain"),
    apart("Idle room", bill.idle, "warning"),
    !bill.total && h("li", { class: "empty" }, none("Nothing is being spent.")));
}

const plain = (name) => h("span", { class: "clip", title: visible(name) }, name);

// A workload's name is NAMESPACE/KIND/NAME. Two of the kinds have stories.
function workload(full) {
  const [, namespace, kind, name] = /^([^/]*)\/([^/]*)\/(.*)$/s.exec(full) ?? [];
  if (!kind) return plain(full);
  const short = `${namespace}/${name}`;
  return h("span", { class: "clip", title: visible(full) },
    ["Deployment", "StatefulSet"].includes(kind) ? storyLink(kind.toLowerCase(), short) : short, " ", h("span", { class: "sub" }, kind));
}
