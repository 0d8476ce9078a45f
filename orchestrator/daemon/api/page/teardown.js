// One Teardown: its plan and its graph while it is unfinished, and its receipt afterwards.

import { allowing, teardownPath } from "./client.js";
import { html } from "./dom.js";
import { explorer } from "./explorer.js";
import { date } from "./format.js";
import { href } from "./place.js";
import { receipt } from "./receipt.js";
import { review } from "./review.js";
import { progress, standing, stateBadge } from "./teardowns.js";
import { badge } from "./widgets.js";

export async function teardownView(place, client) {
  const name = place.teardown;
  const detail = await client.get(teardownPath(name)).catch(allowing(404));
  if (detail.refusal) {
    const named = html("div", { class: "row" }, html("h1", {}, name), badge("NotFound"));
    return [html("div", { id: "heading" }, named, "No Teardown has this name now."), await receipt(place, client, "")];
  }
  const { summary } = detail;
  if (summary.finishedAt) return [heading(summary), await receipt(place, client, summary.createdAt + summary.finishedAt)];
  const isGraph = Boolean(place.tab === "graph" || place.object || place.group);
  const tab = (id, text, isCurrent) => html("a", { href: href({ teardown: name, tab: id }), "aria-current": isCurrent && "page" }, text);
  return [
    heading(summary),
    html("nav", { class: "tabs", "aria-label": "This Teardown" }, tab("", "Plan", !isGraph), tab("graph", "Order", isGraph)),
    await (isGraph ? explorer({ teardown: name }, place, client) : review(detail, place, client)),
  ];
}

const heading = (teardown) =>
  html(
    "div",
    { id: "heading" },
    html("div", { class: "row" }, html("h1", {}, teardown.name), stateBadge(teardown), html("small", {}, `Created ${date(teardown.createdAt)}`)),
    html("div", { class: "ref faint targets" }, teardown.targets.join(", ")),
    standing(teardown),
    progress(teardown),
  );
