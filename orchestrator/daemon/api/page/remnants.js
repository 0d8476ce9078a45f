// The table of what was left behind.

import { html } from "./dom.js";
import { date } from "./format.js";
import { href } from "./place.js";
import { ROWS, aside, badge, choice, field, pagedTable, panel, reference, title } from "./widgets.js";

const STATES = ["Kept", "Orphaned", "NotDeleted", "Back", "Gone", "Unknown"];

const cells = ({ ref, state, external, externalName, reason, teardown, createdAt }) => [
  reference(ref),
  badge(state),
  [external, aside(externalName)],
  reason,
  teardown && html("a", { href: href({ teardown }) }, teardown),
  html("time", { datetime: createdAt }, date(createdAt)),
];

export async function remnantsView(place, client) {
  const { search, state, after } = place;
  const page = await client.get("remnants", { search, state, limit: ROWS, continue: after });
  const columns = ["Object", "State", "Behind it", "Why", "Teardown", "Since"];
  const intro = ["What was kept or orphaned. ", html("kbd", {}, "unwind remnants export"), " gives the manifests that adopt it again."];
  return [
    title("Remnants", intro, field("search", "Filter Remnants", place), choice("state", "All states", STATES, place)),
    panel({ id: "remnants" }, pagedTable({ columns, cells, empty: search || state ? "No Remnant matches." : "Nothing has been left behind." }, page, place)),
  ];
}
