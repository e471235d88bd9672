// Keeps track of the files that are ticked, and shows the bar that acts on them.

import { headers } from "../pages/requests.js";

const bar = document.querySelector("#selection");
const everything = bar.elements.all;
let anchor = null;

export const rows = () => [...document.querySelectorAll("table#files tbody tr")];
export const boxOf = (row) => row.querySelector("[name=chosen]");
export const chosenRows = () => rows().filter((row) => boxOf(row).checked);

export function choose(isChosen) {
  rows().forEach((row, index) => (boxOf(row).checked = isChosen(row, index)));
  show();
}

// Chooses the rows from the one that was last ticked by itself up to this one.
export function extendTo(row, from = row) {
  if (!anchor?.isConnected) anchor = from;
  const [first, last] = [anchor, row].map((each) => rows().indexOf(each)).sort((a, b) => a - b);
  choose((_, index) => first <= index && index <= last);
}

export const setAnchor = (row) => (anchor = row);

function show() {
  const [chosen, listed] = [chosenRows(), rows().length];
  const total = Number(document.querySelector("table#files")?.dataset.count ?? 0);
  const offersAll = chosen.length === listed && total > listed;
  everything.checked &&= offersAll;
  everything.value = location.search.slice(1);
  everything.parentElement.hidden = !offersAll;
  everything.nextElementSibling.textContent = `All ${total.toLocaleString()}, on every page`;
  bar.hidden = !chosen.length;
  bar.querySelector("#chosen-count").textContent = `${(everything.checked ? total : chosen.length).toLocaleString()} chosen`;
  bar.querySelector("#extract-chosen").hidden = !chosen.every((row) => row.matches("[data-archive]"));
  const page = document.querySelector("#choose-page");
  if (page) Object.assign(page, { checked: chosen.length === listed, indeterminate: chosen.length % listed > 0 });
}

document.addEventListener("click", ({ target, shiftKey }) => {
  if (target.id === "choose-page") {
    choose(() => target.checked);
  } else if (target.name === "chosen") {
    if (shiftKey) extendTo(target.closest("tr"));
    else anchor = target.closest("tr");
    show();
  }
});
everything.addEventListener("change", show);
document.querySelector("#listing").addEventListener("htmx:afterSwap", show);
document.addEventListener("done", ({ target }) => {
  if (target.querySelector?.("[data-acts-on-chosen]")) choose(() => false);
});
// The token in the page is outdated if the user has signed in again since.
bar.addEventListener("submit", () => (bar.elements.csrfmiddlewaretoken.value = headers()["X-CSRFToken"]));
