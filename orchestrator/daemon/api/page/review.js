// A Teardown's plan, in the order that an approver needs: what is destroyed, what is kept, and what has changed.

import { allowing, teardownPath } from "./client.js";
import { html } from "./dom.js";
import { plural } from "./format.js";
import { href } from "./place.js";
import { ROWS, advised, aside, badge, breakable, command, field, notice, pagedTable, panel, reference } from "./widgets.js";

// A list with no `empty` text is left out when it has nothing.
const SECTIONS = {
  destroyed: { heading: "Data that is destroyed", state: "data", columns: ["Object", "Class", "Evidence"], empty: "No data is left to destroy." },
  trashed: { heading: "Data that goes to the trash", state: "trash", columns: ["Object", "Action", "What happens"] },
  kept: { heading: "Kept", state: "Kept", columns: ["Object", "Action", "Why"], empty: "Nothing is kept." },
  changed: { state: "added", columns: ["Object", "Change", "Now"] },
  blockers: { heading: "Blockers", state: "Blocked", columns: ["Object", "Reason", "What to do"] },
  deleted: { heading: "Left to delete", columns: ["Object", "Action", "Why"] },
  contained: { heading: "Goes with its Namespace or cluster", columns: ["Object", "Action", "Why"] },
};

function changesSince(comparedWith) {
  if (!comparedWith) return { heading: "Changes", empty: "No earlier plan is known to compare with." };
  if (comparedWith === "accepted") return { heading: "New since the plan was accepted", empty: "No new data, and no new dependents." };
  return { heading: `Changed since digest ${comparedWith}`, empty: "The same objects, with other changes made to them first." };
}

export async function review(detail, place, client) {
  const { teardown, search, section, after } = place;
  const plan = await client.get(teardownPath(teardown, "review"), { search, section, limit: ROWS, continue: after }).catch(allowing(400, 404));
  if (plan.refusal) return panel({ id: "plan" }, notice(plan.refusal));

  const cells = ({ id, ref, label, text, warning, remedy }) => [
    reference(ref, id && href({ teardown, tab: "graph", object: id })),
    badge(label),
    [advised(text, remedy), warning && html("small", { class: "fault" }, warning)],
  ];
  const list = ([id, fixed]) => {
    const { heading, state, columns, empty } = { ...fixed, ...(id === "changed" && changesSince(plan.comparedWith)) };
    const total = plan.totals[id];
    const body = pagedTable({ columns, cells, section: id, empty: total ? "None of these matches the search." : empty }, plan.sections[id], place);
    return (total > 0 || empty) && panel({ id, heading, total, state: total ? state : "" }, body);
  };
  // An approver reads first what is destroyed. Anyone else needs to know first what stands in the way.
  const sections = detail.summary.attention === "Approval" ? SECTIONS : { blockers: SECTIONS.blockers, ...SECTIONS };
  return html(
    "div",
    { class: "columns review" },
    html("div", {}, field("search", "Search this plan", place), Object.entries(sections).map(list)),
    html("div", {}, approval(detail, plan), reports(detail, plan)),
  );
}

// Says why an approval that has been given does not let the run go on.
function earlierApproval(approved, { digest, comparedWith }) {
  if (!approved || approved === digest) return null;
  const named = html("kbd", {}, approved);
  if (comparedWith === "accepted") return ["The plan has grown since digest ", named, " was approved. What is new needs another approval."];
  if (comparedWith === approved) return ["The approval of digest ", named, " came too late: the plan has changed. The run has not begun."];
  return ["Digest ", named, " was approved, but this plan has another: the approval came too late, or was mistyped. The run has not begun."];
}

function approval({ summary: { attention }, spec }, plan) {
  const { digest, command: text, totals, comparedWith } = plan;
  const named = ["Digest ", html("kbd", { id: "digest" }, digest)];
  if (attention !== "Approval") return panel({ id: "approval" }, html("div", { class: "body" }, html("p", {}, named)));
  const loss = totals.destroyed ? html("b", { class: "fault" }, `It destroys the data of ${plural(totals.destroyed, "object")}, for good.`) : `It destroys no data${totals.trashed ? " now" : ""}.`;
  const earlier = earlierApproval(spec.approvedDigest, plan);
  const since = comparedWith === "accepted" ? "the plan was accepted" : `digest ${comparedWith}`;
  return panel(
    { id: "approval", heading: "To approve", state: "AwaitingApproval" },
    html(
      "div",
      { class: "body" },
      earlier && html("p", { id: "late", class: "fault" }, earlier),
      html("p", {}, loss),
      totals.trashed > 0 && html("p", {}, `It moves the data of ${plural(totals.trashed, "claim")} to the trash, where it is erased when its time is up.`),
      totals.changed > 0 && html("p", {}, `${plural(totals.changed, "object")} changed since ${since}.`),
      html("p", {}, named),
      text
        ? html("div", { class: "if-current" }, command(text), aside("Run it with your own credentials. It approves this digest and no other."))
        : html("p", {}, "The plan has just changed. The command follows once the leader reports this digest."),
      html("p", { class: "if-stale fault" }, "The command is withheld while this page is not current."),
    ),
  );
}

function reports({ spec, status }, plan) {
  const lines = (id, heading, texts) =>
    texts.length > 0 && panel({ id, heading }, html("ul", { class: "body" }, texts.map((text) => html("li", {}, text))));
  const messages = (list = []) => list.map(({ message, remedy }) => advised(message, remedy));
  const option = ([key, value]) => `${key}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  return [
    // Some refusals, such as a missing right, are known to the leader's controller and not to the plan.
    plan.totals.blockers === 0 && lines("refusals", "First blockers", messages(status.blockers)),
    lines("waiting", "First causes of the wait", messages(status.waiting)),
    lines("notes", "Notes", plan.notes.map((note) => advised(note, plan.remedies[note]))),
    lines("options", "Options", Object.entries(spec).filter(([key]) => key !== "targets").map(option).map(breakable)),
  ];
}
