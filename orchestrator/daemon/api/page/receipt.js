// What a Teardown did: what went, what was kept, who, when, and how to restore it.

import { allowing, teardownPath } from "./client.js";
import { html } from "./dom.js";
import { date } from "./format.js";
import { href } from "./place.js";
import { ROWS, aside, badge, command, field, notice, pagedTable, panel, reference } from "./widgets.js";

const KEPT_FOR = 60_000;
const SECTIONS = {
  destroyed: { heading: "Data that was destroyed", state: "data", has: ({ fate, destroys }) => destroys && fate === "deleted" },
  trashed: { heading: "Volumes in the trash", state: "trash", has: ({ fate }) => fate === "trashed" },
  kept: { heading: "Kept or orphaned", state: "Kept", has: ({ fate }) => fate === "kept" || fate === "orphaned" },
  abandoned: { heading: "Abandoned", state: "Orphaned", has: ({ fate }) => fate === "abandoned" },
  terminating: { heading: "Still terminating when it ended", state: "Terminating", has: ({ fate }) => fate === "terminating" },
  pending: { heading: "Not deleted", state: "Blocked", has: ({ fate }) => fate === "pending" },
  gone: { heading: "Deleted by someone else", has: ({ fate }) => fate === "gone" },
  deleted: { heading: "Deleted by this run", has: ({ fate }) => fate === "deleted" },
};

const DELETED_BY = { others: "someone else deleted it", unknown: "it went while the run was down" };

function cells({ ref, fate, time, reason, destroys, deletedBy }) {
  const detail = reason || (fate !== "pending" && destroys) || "";
  const who = DELETED_BY[deletedBy] ?? "";
  return [reference(ref), badge(fate), time && html("time", { datetime: time }, date(time)), [detail, !detail.includes(who) && aside(who)]];
}

// `version` tells this Teardown from an earlier one of the same name.
export async function receipt(place, client, version) {
  const found = await client.getSeldom(teardownPath(place.teardown, "receipt"), { uid: place.uid }, { version, keepFor: KEPT_FOR }).catch(allowing(404));
  if (found.refusal) return panel({ id: "receipt" }, notice("There is no receipt: it never began, or its receipt has been removed."));
  const list = ([id, { heading, state, has }]) => {
    const all = found.objects.filter(has);
    const body = pagedTable({ columns: ["Object", "Fate", "When", "Detail"], cells, section: id, empty: "None of these matches the search." }, pageOf(all, place, id), place);
    return all.length > 0 && panel({ id, heading, total: all.length, state }, body);
  };
  return html(
    "div",
    { class: "columns review" },
    html("div", {}, field("search", "Search this receipt", place), found.objects.length ? Object.entries(SECTIONS).map(list) : notice("It touched nothing.")),
    html("div", {}, facts(found), restoring(found, place)),
  );
}

function pageOf(objects, { search = "", section, after }, id) {
  const matches = objects.filter(({ ref }) => ref.toLowerCase().includes(search.toLowerCase()));
  const start = (section === id && Number(after)) || 0;
  return { items: matches.slice(start, start + ROWS), total: matches.length, continue: start + ROWS < matches.length ? String(start + ROWS) : "" };
}

function facts({ summary, requester, approver, startedAt, updatedAt, digest }) {
  const pairs = { Result: summary, "Requested by": requester, "Approved by": approver, Started: date(startedAt), Ended: updatedAt && date(updatedAt), Digest: digest };
  const rows = Object.entries(pairs).map(([name, value]) => value && [html("dt", {}, name), html("dd", {}, value)]);
  return panel({ id: "receipt", heading: "Receipt" }, html("dl", { class: "body" }, rows));
}

const restoring = ({ restore, counts }, { teardown }) =>
  panel(
    { id: "restore", heading: "To restore" },
    html(
      "div",
      { class: "body" },
      restore ? [command(restore), aside("It puts manifests back for as long as the backup is kept. Destroyed data stays destroyed.")] : "No manifests were saved.",
      (counts.kept > 0 || counts.orphaned > 0) && html("a", { href: href({ view: "remnants", search: teardown }) }, "What it left behind"),
    ),
  );
