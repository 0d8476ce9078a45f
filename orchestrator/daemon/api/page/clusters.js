// The table of clusters. Nothing is claimed about one that cannot be read.

import { html } from "./dom.js";
import { count } from "./format.js";
import { href } from "./place.js";
import { ROWS, aside, badge, pagedTable, panel, title } from "./widgets.js";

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

export async function clustersView(place, client) {
  const page = await client.get("clusters", { limit: ROWS, continue: place.after });
  const columns = ["Name", "State", "Objects", "Guard", "Holds", "Cannot list"];
  return [
    title("Clusters", "A cluster that cannot be read holds whatever it was last known to need."),
    panel({ id: "clusters" }, pagedTable({ columns, cells, empty: "There are no more." }, page, place)),
  ];
}
