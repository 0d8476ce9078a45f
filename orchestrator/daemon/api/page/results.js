// The objects in a group, in a state, or found by a search.

import { allowing } from "./client.js";
import { html } from "./dom.js";
import { count } from "./format.js";
import { selecting } from "./place.js";
import { ROWS, badge, notice, pager } from "./widgets.js";

const member = ({ id, ref, state }) => html("li", {}, html("a", { class: "member ref", href: selecting({ object: id }) }, ref), " ", badge(state));

// A search covers everything, whichever group is selected. Outside a Teardown it also finds objects that have no edge.
export async function results(subject, place, client) {
  const { search, state, after } = place;
  const group = search ? "" : place.group;
  const query = { ...subject, search, state, limit: ROWS, continue: after };
  const asked = subject.teardown || group ? client.get("graph", { ...query, group }) : client.getSeldom("objects", query);
  const found = await asked.catch(allowing(400, 404, 422));
  if (found.refusal) return notice(found.refusal);
  const items = found.nodes ?? found.items;
  const heading = [count(found.total), state, group ? "in this group" : "found"].filter(Boolean).join(" ");
  return [html("h2", {}, heading), html("ul", {}, items.map(member)), pager({ ...found, items }, place)];
}
