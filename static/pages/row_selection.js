// Handles the checkboxes that select rows, and clears them once the rows have been acted on.

import { refreshAll } from "./live.js";

const boxes = () => [...document.querySelectorAll("[name=ticked]")];

function showCount() {
  const count = boxes().filter((box) => box.checked).length;
  for (const tag of document.querySelectorAll("[data-ticks]")) {
    Object.assign(tag, { textContent: `${count} ticked`, hidden: !count });
  }
  for (const all of document.querySelectorAll("[data-tick-all]")) {
    all.checked = count > 0 && count === boxes().length;
    all.indeterminate = count > 0 && !all.checked;
  }
}

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-tick-all]")) boxes().forEach((box) => (box.checked = target.checked));
  showCount();
});
document.addEventListener("htmx:afterOnLoad", showCount);

document.addEventListener("input", ({ target }) => {
  if (target.matches("#typed-ids")) document.querySelector("#way-typed").checked = true;
});

document.addEventListener("acted", () => {
  boxes().forEach((box) => (box.checked = false));
  refreshAll();
});
