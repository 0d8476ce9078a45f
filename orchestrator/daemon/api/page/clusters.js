// The table of clusters. Of one that cannot be read, it shows only what waits for it.

import { allowing } from "./client.js";
import { html } from "./dom.js";
import { objectLink } from "./findings.js";
import { count } from "./format.js";
import { href } from "./place.js";
import { ROWS, aside, badge, notice, pagedTable, panel, title } from "./widgets.js";

function cells({ name, host, state, error, objects, guarded, guardMessage, holds, unchecked }) {
  const known = (value) => (state === "Ready" ? value : html("span", { class: "faint" }, "unknown"));
  return [
    [html("a", { href: href({ view: "graph", cluster: name }) }, html("b", {}, name)), aside(host && `hosted by ${host}`)],
    [badge(state), aside(error)],
    known(count(objects)),
    known([guarded !== null && badge(guarded ? "Guarded" : "Unguarded"), aside(guardMessage)]),
    known(count(holds)),
    known(unchecked.join(", ") || "nothing"),
  ];
}

async function heldBy({ name }, place, client) {
  const id = `held-by-${name}`;
  const query = { limit: ROWS, continue: place.section === id && place.after };
  const { objects, teardowns, refusal } = await client.get(`clusters/${encodeURIComponent(name)}/holds`, query).catch(allowing(404, 503));
  const heading = `Held while ${name} cannot be read`;
  if (refusal) return panel({ id, heading }, notice(`Unknown: ${refusal}`));
  const run = (teardown) => html("div", { class: "entry" }, html("p", {}, "Teardown ", html("a", { href: href({ teardown }) }, teardown)));
  const list = { columns: ["Object"], cells: ({ ref }) => [objectLink(ref)], section: id, empty: "It is not known to need any object." };
  return panel({ id, heading, total: objects.total + teardowns.length, state: "Unreachable" }, teardowns.map(run), pagedTable(list, objects, place));
}

export async function clustersView(place, client) {
  const page = await client.get("clusters", { limit: ROWS, continue: !place.section && place.after });
  const lost = page.items.filter(({ state }) => state === "Unreachable" || state === "Unread");
  const columns = ["Name", "State", "Objects", "Guard", "Held by the guard", "Cannot list"];
  return [
    title("Clusters", "A cluster that cannot be read holds whatever it was last known to need."),
    panel({ id: "clusters" }, pagedTable({ columns, cells, empty: "There are no more." }, page, place)),
    await Promise.all(lost.map((cluster) => heldBy(cluster, place, client))),
  ];
}
