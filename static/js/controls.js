// Buttons, menus, the dialog, and the warning about unsaved changes.

import { dialog, toast } from "./notices.js";

const hasUnsaved = () => document.querySelector("[data-unsaved]") !== null;

function whyNot(button) {
  if (button?.getAttribute("aria-disabled") === "true") return button.title;
  if (button?.matches("[data-needs-saved]") && hasUnsaved()) return "Save your changes first.";
  return "";
}

// Disabled buttons can still be focused and clicked, so that they can say why.
document.addEventListener(
  "click",
  (event) => {
    const reason = whyNot(event.target.closest("button"));
    if (!reason) return;
    event.preventDefault();
    event.stopPropagation();
    toast(reason);
  },
  { capture: true },
);

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-close]")) dialog.close();
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.querySelector("summary").contains(target)) menu.open = false;
  }
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key !== "Escape" || !menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

// The dialog opens at once, and fills when the server answers.
document.addEventListener("htmx:beforeRequest", ({ detail: { target } }) => {
  if (target !== dialog || dialog.open) return;
  dialog.replaceChildren();
  dialog.showModal();
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== dialog) return;
  const first = dialog.querySelector("input:not([type=hidden]), button");
  first?.focus();
  if (first?.type === "text") first.select();
});

document.addEventListener("input", ({ target }) => {
  target.closest("[data-warn-unsaved]")?.toggleAttribute("data-unsaved", true);
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (xhr.getResponseHeader("HX-Redirect")) elt.removeAttribute("data-unsaved");
});

addEventListener("beforeunload", (event) => {
  if (hasUnsaved()) event.preventDefault();
});
