// One root cause: as a row of the overview, and opened to all its objects.

import { allowing } from "./client.js";
import { html } from "./dom.js";
import { count, plural } from "./format.js";
import { href } from "./place.js";
import { ROWS, ago, aside, badge, breakable, notice, pagedTable, panel, reference, remedy, title } from "./widgets.js";

const MOST = 1000;

export const objectLink = (ref) => reference(ref, href({ view: "graph", search: ref }));

export const findingParts = ({ id, stage, reason, message, remedy: advice, count: held, atRisk, objects, since }) => [
  html("div", { class: "row" }, html("b", {}, reason), badge(stage), aside(held > 0 && plural(held, "object"), since && [", began ", ago(new Date(since * 1000).toISOString())])),
  html("p", {}, breakable(message)),
  held > 0 && html("a", { class: "ref", href: href({ finding: id }) }, breakable(objects[0]), held > 1 && ` and ${count(held - 1)} more`),
  atRisk > 0 && html("p", { class: "faint" }, `${plural(atRisk, "other object")} would stick too, if deleted.`),
  remedy(advice),
];

const cells = ({ ref, waiting }) => [objectLink(ref), waiting ? "It only waits for the others." : "This cause holds it."];

export async function findingView(place, client) {
  const [all, page] = await Promise.all([
    client.get("findings", { limit: MOST }),
    client.get("finding", { id: place.finding, limit: ROWS, continue: place.after }).catch(allowing(404)),
  ]);
  const finding = all.findings.find(({ id }) => id === place.finding);
  const heading = title("Finding", "One root cause, and all that it holds.");
  if (!finding || page.refusal) return [heading, panel({ id: "finding" }, notice("This cause is no longer found."))];
  return [
    heading,
    panel({ id: "finding" }, html("div", { class: "entry" }, html("div", {}, findingParts(finding)))),
    panel({ id: "held", heading: "Objects", total: page.total }, pagedTable({ columns: ["Object", "Why"], cells, empty: "There are no more." }, page, place)),
  ];
}
