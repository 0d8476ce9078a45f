// The table of what was left behind.

import { html } from "./dom.js";
import { date } from "./format.js";
import { href } from "./place.js";
import { ROWS, aside, badge, choice, command, field, pagedTable, panel, reference, title } from "./widgets.js";

const STATES = ["Kept", "Orphaned", "NotDeleted", "NotBound", "Back", "Gone", "Unknown"];
const NOT_BOUND = "Another object has its name, and is not bound to its data. If this command is refused, that object has to go first: it may hold data of its own.";

const cells = ({ name, ref, state, external, externalName, volume, reason, teardown, createdAt, command: bringBack }) => [
  [reference(ref), aside(`remnant/${name}`)],
  badge(state),
  [external, " ", volume, aside(externalName !== volume && externalName)],
  [reason, aside(teardown && html("a", { href: href({ view: "history", search: teardown }) }, teardown))],
  html("time", { datetime: createdAt }, date(createdAt)),
  [state === "NotBound" && aside(NOT_BOUND), bringBack && command(bringBack)],
];

export async function remnantsView(place, client) {
  const { search, state, after } = place;
  const page = await client.get("remnants", { search, state, limit: ROWS, continue: after });
  const columns = ["Object", "State", "Behind it", "Why", "Since", "To bring it back"];
  const intro = "What was kept or orphaned, and how to bring each back.";
  return [
    title("Remnants", intro, field("search", "Filter Remnants", place), choice("state", "All states", STATES, place)),
    panel({ id: "remnants" }, pagedTable({ columns, cells, empty: search || state ? "No Remnant matches." : "Nothing has been left behind." }, page, place)),
  ];
}
