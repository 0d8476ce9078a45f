// Teardowns with their progress, and the tables of clusters and Remnants.

import { badge, count, html, notice } from "./dom.js";
import { href } from "./place.js";

const TEARDOWNS_SHOWN = 200;
const ROWS_SHOWN = 2000;

const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const newestFirst = (teardowns) =>
  [...teardowns.values()].sort(
    (a, b) => !!a.finishedAt - !!b.finishedAt || b.createdAt.localeCompare(a.createdAt) || a.name.localeCompare(b.name),
  );

function progress({ phase, gone, remaining }) {
  const total = gone + remaining;
  const bar = html("progress", { max: total || 1, value: phase === "Completed" ? total || 1 : gone, "data-state": phase });
  return html("div", { class: "progress" }, bar, `${count(gone)} of ${count(total)} gone`);
}

export function teardownList(teardowns, chosen, filter) {
  const matches = ({ name, phase, targets }) => [name, phase, ...targets].join(" ").toLowerCase().includes(filter.toLowerCase());
  const found = newestFirst(teardowns).filter(matches);
  const card = (teardown) =>
    html(
      "a",
      { class: "card", href: href({ teardown: teardown.name }), "aria-current": teardown.name === chosen },
      html("div", { class: "row" }, html("b", { title: teardown.name }, teardown.name), badge(teardown.phase)),
      html("div", { class: "ref" }, teardown.targets.join(", ")),
      progress(teardown),
    );
  const more = found.length - TEARDOWNS_SHOWN;
  return [found.slice(0, TEARDOWNS_SHOWN).map(card), more > 0 && notice(`and ${count(more)} more`)];
}

export function teardownHeading(teardown) {
  const times = `Created ${when(teardown.createdAt)}${teardown.finishedAt ? `, finished ${when(teardown.finishedAt)}` : ""}`;
  return [
    html("div", { class: "row" }, html("h1", {}, teardown.name), badge(teardown.phase), html("small", {}, times)),
    html("p", { title: teardown.message }, teardown.message),
    progress(teardown),
  ];
}

function table(title, intro, columns, items, cells) {
  const rows = [...items.values()].slice(0, ROWS_SHOWN).map((each) => html("tr", {}, cells(each).map((cell) => html("td", {}, cell))));
  const head = html("thead", {}, html("tr", {}, columns.map((name) => html("th", {}, name))));
  return [
    html("h1", {}, title),
    html("p", {}, intro),
    rows.length ? html("table", {}, head, html("tbody", {}, rows)) : notice("There are none."),
    items.size > rows.length && notice(`and ${count(items.size - rows.length)} more`),
  ];
}

const aside = (text) => text && html("small", {}, text);

export const clusterTable = (clusters) =>
  table(
    "Clusters",
    "A cluster that cannot be read holds whatever it was last known to need.",
    ["Name", "State", "Objects", "Guard", "Holds", "Cannot list"],
    clusters,
    (cluster) => [
      [html("a", { href: href({ view: "graph", cluster: cluster.name }) }, cluster.name), aside(cluster.host && `hosted by ${cluster.host}`)],
      [badge(cluster.state), aside(cluster.error)],
      count(cluster.objects),
      [cluster.guarded !== null && badge(cluster.guarded ? "Guarded" : "Unguarded"), aside(cluster.guardMessage)],
      count(cluster.holds),
      cluster.unchecked.join(", "),
    ],
  );

export const remnantTable = (remnants) =>
  table(
    "Remnants",
    ["What was kept or orphaned. ", html("kbd", {}, "unwind remnants export"), " gives the manifests that adopt it again."],
    ["Object", "State", "Behind it", "Why", "Teardown"],
    remnants,
    (remnant) => [
      html("span", { class: "ref" }, remnant.ref),
      badge(remnant.state),
      [remnant.external, aside(remnant.externalName)],
      remnant.reason,
      remnant.teardown && html("a", { href: href({ teardown: remnant.teardown }) }, remnant.teardown),
    ],
  );
