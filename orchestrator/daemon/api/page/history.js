// Past runs, whether or not their Teardowns still exist, and the receipt of each.

import { html } from "./dom.js";
import { date } from "./format.js";
import { href } from "./place.js";
import { receipt } from "./receipt.js";
import { ROWS, aside, badge, field, pagedTable, panel, reference, title } from "./widgets.js";

const TARGETS_SHOWN = 3;

const cells = ({ teardown, uid, targets, startedAt, requester, summary, destroyed }) => [
  html("a", { href: href({ view: "history", run: teardown, uid }) }, html("b", {}, teardown)),
  [targets.slice(0, TARGETS_SHOWN).map((target) => html("div", {}, reference(target))), aside(targets.length > TARGETS_SHOWN && `and ${targets.length - TARGETS_SHOWN} more`)],
  html("time", { datetime: startedAt }, date(startedAt)),
  requester,
  [summary, " ", destroyed > 0 && badge("data")],
];

export async function historyView(place, client) {
  const { run, uid, search, after } = place;
  if (run) return [title(run, "A past run."), await receipt({ ...place, teardown: run }, client, uid)];
  const page = await client.get("runs", { search, limit: ROWS, continue: after });
  const columns = ["Teardown", "Targets", "Started", "Requested by", "Result"];
  return [
    title("History", "Every run whose receipt is still kept, the newest first.", field("search", "Search by name, user or object", place)),
    panel({ id: "history" }, pagedTable({ columns, cells, empty: search ? "No run matches." : "No run has left a receipt." }, page, place)),
  ];
}
