// Handles the checkboxes that select rows, and clears them once the rows have been acted on.

import { refreshAll } from "./live.js";

const boxes = () => [...document.querySelectorAll("[name=ticked]")];
// This checkbox stands for every row that matches the filters, on all pages.
const matching = () => document.querySelector("[name=matching]");
const tickAll = (checked) => boxes().forEach((box) => (box.checked = checked));

function showCount() {
  if (matching()?.checked) tickAll(true);
  const count = boxes().filter((box) => box.checked).length;
  const total = matching()?.checked ? matching().dataset.count : count;
  for (const tag of document.querySelectorAll("[data-ticks]")) {
    Object.assign(tag, { textContent: `${total} ticked`, hidden: !count });
  }
  for (const button of document.querySelectorAll("[data-needs-ticks]")) {
    Object.assign(button, { ariaDisabled: !count, title: count ? "" : "Tick some jobs first." });
  }
  for (const all of document.querySelectorAll("[data-tick-all]")) {
    all.checked = count > 0 && count === boxes().length;
    all.indeterminate = count > 0 && !all.checked;
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-tick-all], [name=matching]")) tickAll(target.checked);
  if (target.matches("[data-tick-all], [name=ticked]") && matching()) matching().checked = false;
  showCount();
});
document.addEventListener("htmx:afterOnLoad", showCount);
showCount();

document.addEventListener("input", ({ target }) => {
  if (target.matches("#typed-ids")) document.querySelector("#way-typed").checked = true;
});

document.addEventListener("acted", () => {
  tickAll(false);
  if (matching()) matching().checked = false;
  refreshAll();
});
