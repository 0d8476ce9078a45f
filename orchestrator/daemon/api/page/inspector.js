// The panel beside a graph: why one object waits, or the objects in a group or a search.

import { allowing } from "./client.js";
import { html } from "./dom.js";
import { clock, count } from "./format.js";
import { selecting } from "./place.js";
import { results } from "./results.js";
import { ROWS, aside, badge, breakable, notice, pager, reference, remedy } from "./widgets.js";

const KUBECTL = "kubectl makes none of Unwind's checks. Only the guard, or another admission control, would refuse it.";
const HEALTHY = ["WaitsFor", "Contents", "Finalizer", "InProgress", "Kept", "More"];

const section = (id, heading, items, ...rest) => html("section", { id }, html("h3", {}, heading), html("ul", {}, items), rest);
const item = (...children) => html("li", {}, children);
const close = () => html("a", { class: "close", href: selecting({}), "aria-label": "Close" }, "×");

export async function inspect(subject, place, client) {
  if (place.object) return objectPanel(subject, place, client);
  if (place.group || place.search || place.state) return [close(), await results(subject, place, client)];
  return notice("Select an object to see why it waits.");
}

async function objectPanel({ teardown }, place, client) {
  const id = place.object;
  const { node, edges, refusal } = await client.get("object", { id, teardown, limit: ROWS, continue: place.after }).catch(allowing(400, 404));
  if (refusal) return [close(), notice(refusal)];
  const why = node.state === "Gone" ? null : await client.getSeldom("why", { id, teardown }, { version: node.state }).catch(allowing(400, 404, 503));
  const isUndeleted = node.state === "Present";
  return [
    close(),
    html("h2", {}, node.name, " ", badge(node.state)),
    reference(node.ref),
    node.action && section("action", "Plan", item(html("b", {}, node.trashes ? "delete, moving its data to the trash" : node.action), `: ${node.reason}`)),
    node.destroys && html("p", { class: "fault" }, `Destroys data: ${node.destroys}`),
    why && section("why", isUndeleted ? "If you ran unwind delete on it" : "Why", explanation(why), aside(isUndeleted && KUBECTL), aside(why.asOf && `As of ${clock(why.asOf)}`)),
    edges.total > 0 && section("edges", `Edges (${count(edges.total)})`, edges.items.map(edge), pager(edges, place)),
  ];
}

function edge({ id, ref, relation, reason, incoming }) {
  const [other, verb] = [reference(ref, selecting({ object: id })), relation.replace("part of", "is part of")];
  return item(incoming ? [other, ` ${verb} this`] : [`This ${verb} `, other], aside(reason));
}

function explanation({ refusal, causes }) {
  if (refusal) return item(`Unknown: ${refusal}`);
  return causes.length ? causes.map(cause) : item("Nothing holds it.");
}

function cause({ reason, message, remedy: advice, leaks, causes }) {
  return html(
    "li",
    { class: "cause" },
    html("span", causes.length || HEALTHY.includes(reason) ? {} : { class: "fault" }, breakable(message)),
    aside(leaks && `Stripping the finalizer would leak: ${leaks}`),
    remedy(advice),
    causes.length > 0 && html("ul", {}, causes.map(cause)),
  );
}
