// A graph with its inspector: of one Teardown, or of everything that has an edge.

import { allowing } from "./client.js";
import { html } from "./dom.js";
import { STATES, drawGraph } from "./graph.js";
import { inspect } from "./inspector.js";
import { choice, field, notice, panel, title } from "./widgets.js";

export async function explorer(subject, place, client) {
  const [layout, details] = await Promise.all([
    client.get("layout", { ...subject, focus: place.object }).catch(allowing(400, 404, 422)),
    inspect(subject, place, client),
  ]);
  const [hint, empty] = subject.teardown
    ? ["The top goes first", "Nothing is planned yet."]
    : ["Dependents and parts are on top", "No object here depends on another."];
  const filters = html("div", { class: "filters" }, field("search", "Find an object", place), choice("state", "All states", STATES, place));
  return html(
    "div",
    { class: "explorer" },
    panel({ id: "picture" }, layout.boxes?.length ? drawGraph(layout, place, hint) : notice(layout.refusal ?? empty)),
    panel({ id: "inspector" }, filters, html("div", { id: "details" }, details)),
  );
}

export async function graphView(place, client) {
  const { cluster, namespace } = place;
  const [clusters, body] = await Promise.all([client.get("clusters", { limit: 1000 }), explorer({ cluster, namespace }, place, client)]);
  const names = clusters.items.map(({ name }) => name);
  const unread = clusters.items.filter(({ state }) => state === "Unread" || state === "Unreachable").map(({ name }) => name);
  const intro = ["Every object that depends on another, or that another depends on.", unread.length > 0 && html("span", { class: "fault" }, ` It may be incomplete: cannot read cluster ${unread.join(", ")}.`)];
  return [title("Graph", intro, choice("cluster", "All clusters", names, place), field("namespace", "All namespaces", place)), body];
}
