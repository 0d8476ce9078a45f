// Brings what was asked for onto the screen, once the view of a new address is shown. A refresh never scrolls.

import { byId } from "./dom.js";

let pagedList = ""; // the id of the list whose pager was last used
let before = {};

export function notePaging(link) {
  pagedList = link.closest("[id]").id;
}

export function forgetPosition() {
  before = {};
}

export function reveal(place) {
  const selection = place.object ?? place.group;
  const now = { selection, canvas: byId("canvas"), zoom: place.zoom };
  if (now.canvas && Object.keys(now).some((key) => now[key] !== before[key])) revealBox(now.canvas, now.canvas !== before.canvas);
  if (selection && selection !== before.selection && byId("inspector")) {
    byId("inspector").scrollTop = 0;
    byId("inspector").scrollIntoView({ block: "nearest" });
  }
  // The next page of a list may be shorter, which would leave another list under the pointer.
  if (pagedList) byId(pagedList)?.scrollIntoView({ block: "start" });
  pagedList = "";
  before = now;
}

// Scrolls the picture, and nothing around it, to the selected box. A new picture with none starts at its first box.
function revealBox(canvas, isNew) {
  const box = canvas.querySelector(".box.selected") ?? (isNew && canvas.querySelector(".box"));
  if (!box) return;
  const frame = canvas.getBoundingClientRect();
  const { left, right, top, bottom } = box.getBoundingClientRect();
  if (left < frame.left || right > frame.right) canvas.scrollLeft += (left + right - frame.left - frame.right) / 2;
  if (top < frame.top || bottom > frame.bottom) canvas.scrollTop += (top + bottom - frame.top - frame.bottom) / 2;
}
