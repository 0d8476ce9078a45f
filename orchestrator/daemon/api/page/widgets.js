// The pieces that views are made of.

import { remedy, withoutRemedy } from "./command.js";
import { html } from "./dom.js";
import { count, date, distance } from "./format.js";
import { changing } from "./place.js";

export { command, remedy, withoutRemedy } from "./command.js";

export const ROWS = 100;

export const badge = (state, text = state.replace(/\B[A-Z]/g, " $&")) => html("span", { class: "badge", "data-state": state }, text);

export const notice = (...text) => html("p", { class: "notice" }, text);

export const aside = (...text) => text.some(Boolean) && html("small", {}, text);

// A reference breaks after a slash rather than inside a name.
export const breakable = (text) => text.split(/(?<=\/)/).map((piece) => [piece, html("wbr")]);

export const advised = (message, advice) => [breakable(withoutRemedy(message, advice)), remedy(advice)];

export const reference = (ref, href) => html(href ? "a" : "span", { class: "ref", ...(href && { href }) }, breakable(ref));

export const ago = (time) => html("time", { datetime: time, title: date(time) }, `${distance(time)} ago`);

export const title = (text, intro, ...controls) =>
  html("div", { class: "title" }, html("div", {}, html("h1", {}, text), html("p", {}, intro)), controls);

// Whatever is typed or chosen in these goes into the address, under their name.
export const field = (name, label, place) =>
  html("input", { type: "search", name, value: place[name] ?? "", placeholder: label, "aria-label": label, autocomplete: "off" });

export function choice(name, label, values, place) {
  const option = (value, text) => html("option", { value, ...(value === (place[name] ?? "") && { selected: "" }) }, text);
  return html("select", { name, "aria-label": label }, option("", label), values.map((value) => option(value, value)));
}

export const panel = ({ id, heading, total, state = "" }, ...body) =>
  html(
    "section",
    { id, class: "panel", "data-state": state },
    heading && html("h2", {}, heading, total > 0 && html("span", { class: "badge total" }, count(total))),
    body,
  );

// On a narrow screen each row becomes a card, and each cell is labelled by its column.
export function table(columns, items, cells) {
  const row = (item) => html("tr", {}, cells(item).map((cell, index) => html("td", { "data-label": columns[index] }, html("div", {}, cell))));
  return html("table", {}, html("thead", {}, html("tr", {}, columns.map((name) => html("th", {}, name)))), html("tbody", {}, items.map(row)));
}

// Every list that is cut short ends in one of these.
export function pager(page, place, section) {
  const [shown, isLater] = [page.items.length, place.after && place.section === section];
  const link = (after, text) => html("a", { href: changing({ after, section: after && section }), "data-paging": "" }, text);
  const text = isLater ? `${count(shown)} of ${count(page.total)}` : `${count(page.total - shown)} more, ${count(page.total)} in all`;
  return (isLater || page.continue) && html("p", { class: "pager" }, text, isLater && link("", "First"), page.continue && link(page.continue, "Next"));
}

export const pagedTable = ({ columns, cells, empty, section }, page, place) => [
  page.items.length ? table(columns, page.items, cells) : notice(empty),
  pager(page, place, section),
];
