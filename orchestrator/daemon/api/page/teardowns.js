// The list of Teardowns, with those that need a person first.

import { html } from "./dom.js";
import { count, distance } from "./format.js";
import { href } from "./place.js";
import { ROWS, ago, badge, breakable, choice, command, field, notice, pager, panel, title, withoutRemedy } from "./widgets.js";

const PHASES = ["Planning", "AwaitingApproval", "Blocked", "Running", "Completed", "Failed", "Expired"];

export function stateBadge({ phase, attention, waitingSince }) {
  if (attention === "Approval") return badge("AwaitingApproval");
  if (attention === "Stuck") return badge("Stuck", `${phase === "Blocked" ? "Blocked" : "Stuck"} for ${distance(waitingSince)}`);
  return badge(phase);
}

// A finished Teardown is counted by its receipt alone, and one that awaits approval has made no progress.
export const progress = ({ phase, attention, gone, remaining, finishedAt }) =>
  !finishedAt &&
  phase !== "AwaitingApproval" &&
  gone + remaining > 0 &&
  html(
    "div",
    { class: "progress" },
    html("progress", { max: gone + remaining, value: gone, "data-state": attention === "Stuck" ? attention : phase, "aria-label": "Progress" }),
    `${count(gone)} of ${count(gone + remaining)} gone`,
  );

// The remedy is on the Teardown's own page, where its commands can be copied.
export const standing = ({ phase, attention, message, remedy, summary }) =>
  html("p", { class: attention === "Stuck" || phase === "Failed" ? "fault" : "" }, breakable(phase === "AwaitingApproval" ? summary : withoutRemedy(message, remedy)));

export const teardownRow = (teardown) =>
  html(
    "a",
    { class: "entry teardown", href: href({ teardown: teardown.name }), "data-attention": teardown.attention },
    html(
      "div",
      {},
      html("div", { class: "row" }, html("b", {}, teardown.name), stateBadge(teardown), teardown.name.includes("/") && badge("TeardownRequest")),
      html("div", { class: "ref faint targets" }, teardown.targets.join(", ")),
      standing(teardown),
    ),
    html("div", {}, html("small", {}, teardown.finishedAt ? "finished " : "created ", ago(teardown.finishedAt ?? teardown.createdAt)), progress(teardown)),
  );

export async function teardownsView(place, client) {
  const { search, phase, attention, after } = place;
  const page = await client.get("teardowns", { search, phase, attention, order: "urgency", limit: ROWS, continue: after });
  const empty = search || phase || attention ? "No Teardown matches." : ["No Teardowns yet. Start one with:", command("unwind delete TARGET --submit")];
  return [
    title("Teardowns", "Those that need someone come first.", field("search", "Filter by name or target", place), choice("phase", "All phases", PHASES, place)),
    panel({ id: "teardowns" }, page.items.length ? page.items.map(teardownRow) : notice(empty), pager(page, place)),
  ];
}
