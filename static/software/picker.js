// The picker of modules. It has a dialog of its own, so that a form in the page's dialog can use it.

import { refreshAll } from "../pages/live.js";
import { element, toast } from "../pages/notices.js";
import { explain, send } from "../pages/requests.js";
import { showTimes } from "../pages/times.js";

const TYPING_MILLISECONDS = 150;

async function open(button) {
  const picker = element("dialog", { id: "module-picker", ariaLabel: "Modules" });
  picker.addEventListener("close", () => picker.remove());
  document.body.append(picker);
  picker.showModal();
  const xhr = await send("GET", button.dataset.pickModule);
  if (!picker.open) return;
  if (xhr.status !== 200) {
    picker.close();
    return toast(explain(xhr), { isProblem: true });
  }
  htmx.swap(picker, xhr.responseText, { swapStyle: "innerHTML", settleDelay: 0 });
  showTimes(picker);
  listen(picker, (names) => {
    picker.close();
    const field = document.getElementById(button.dataset.input);
    if (field) append(field, names);
    button.dispatchEvent(new CustomEvent("modules-chosen", { bubbles: true, detail: names }));
  });
}

function listen(picker, choose) {
  const search = picker.querySelector("#module-search");
  const region = picker.querySelector("#module-choices");
  const choices = () => [...region.querySelectorAll("[data-modules]")];
  let shownFor = search.value;
  let choosesFirst = false; // Enter was pressed before the list had caught up with the typing.
  let timer;

  search.addEventListener("input", () => {
    choosesFirst = false;
    clearTimeout(timer);
    timer = setTimeout(() => htmx.trigger(region, "refresh"), TYPING_MILLISECONDS);
  });
  region.addEventListener("htmx:afterSwap", ({ detail }) => {
    const asked = detail.requestConfig.parameters.q;
    if (asked !== shownFor) region.querySelector("ul")?.scrollTo(0, 0);
    shownFor = asked;
    if (!choosesFirst || shownFor !== search.value) return;
    choosesFirst = false;
    choices()[0]?.click();
  });
  picker.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      const stops = [search, ...choices()];
      stops[stops.indexOf(event.target) + step]?.focus();
    } else if (event.key === "Enter" && event.target === search) {
      if (shownFor === search.value) choices()[0]?.click();
      else choosesFirst = true;
    } else if (event.key === "Escape") {
      picker.close(); // A search field would take the first Escape to clear itself.
    } else {
      return;
    }
    event.preventDefault();
  });
  picker.addEventListener("click", ({ target }) => {
    if (target.closest("[data-cancel]")) picker.close();
    const names = target.closest("[data-modules]")?.dataset.modules;
    if (names) choose(names.split(" "));
  });
  search.focus();
  search.select();
}

function append(field, names) {
  const present = field.value.split(/\s+/).filter(Boolean);
  field.value = [...new Set([...present, ...names])].join(" ");
  for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, { bubbles: true }));
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-pick-module]");
  if (button) open(button);
});

// The button's own request is still under way when this event comes.
document.addEventListener("software-requested", () => setTimeout(refreshAll));
