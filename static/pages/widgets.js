// The behaviour of buttons, menus and the dialog, and the warning about unsaved changes.

import { dialog, toast } from "./notices.js";

// If data-unsaved has a value, it is a message that tells the user what to wait for.
const findUnsaved = () => document.querySelector("[data-unsaved]");

function whyDisabled(button) {
  if (!button) return "";
  if (button.getAttribute("aria-disabled") === "true") return button.title;
  if (button.matches("[aria-busy] form button")) return "Your choice is still loading.";
  const unsaved = button.matches("[data-needs-saved]") && findUnsaved();
  return unsaved ? unsaved.dataset.unsaved || "Save your changes first." : "";
}

// Disabled buttons can still be focused and clicked, so that they can explain why they are
// disabled.
document.addEventListener(
  "click",
  (event) => {
    // A question may appear under the pointer between the two clicks of a double click.
    if (event.detail > 1 && event.target.closest("[data-question]")) event.preventDefault();
    const reason = whyDisabled(event.target.closest("button, .button"));
    if (!reason) return;
    event.preventDefault();
    event.stopPropagation();
    toast(reason);
  },
  { capture: true },
);

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-close]")) dialog.close();
  const text = target.closest("[data-copy]")?.dataset.copy;
  if (text) {
    navigator.clipboard.writeText(text).then(
      () => toast("Copied."),
      () => toast("The browser did not allow that. Select the text and copy it."),
    );
  }
  for (const menu of document.querySelectorAll(".menu[open]")) {
    const staysOpen = menu.contains(target) && target.closest("summary, [data-dates]");
    if (!staysOpen) menu.open = false;
  }
});

document.addEventListener("focusin", ({ target }) => {
  const menu = document.querySelector(".menu[open]");
  if (menu && !target.contains(menu) && !menu.contains(target)) menu.open = false;
});

document.addEventListener("keydown", ({ key }) => {
  const menu = document.querySelector(".menu[open]");
  if (key !== "Escape" || !menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

// A live region in a closed dialog would go on refreshing.
dialog.addEventListener("close", () => dialog.querySelector("[data-live]")?.remove());

// The dialog opens at once, and is filled when the server responds.
document.addEventListener("htmx:beforeRequest", ({ detail: { elt, target } }) => {
  if (target !== dialog || dialog.open) return;
  // On closing, the focus returns to where it was. An item of a closed menu cannot take it, so the
  // menu's button is focused first.
  elt.closest(".menu")?.querySelector("summary").focus();
  dialog.replaceChildren();
  dialog.showModal();
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  // htmx would process the form a moment later. Until then, Enter would send it as a plain page
  // load.
  if (dialog.contains(target)) htmx.process(dialog);
  if (target !== dialog || dialog.contains(document.activeElement?.closest("form"))) return;
  const first =
    dialog.querySelector("[aria-invalid=true], [data-question]") ??
    dialog.querySelector("input:not([type=hidden]), button:not([hidden])");
  first?.focus();
  if (first?.type === "text") first.select();
});

document.addEventListener("htmx:afterOnLoad", ({ target }) => {
  if (target.matches("form")) target.querySelector("[aria-invalid=true], [data-question]")?.focus();
});

document.addEventListener("input", ({ target }) => {
  target.closest("[data-warn-unsaved]")?.toggleAttribute("data-unsaved", true);
});

document.addEventListener("click", ({ target }) => {
  target.closest("[data-warn-unsaved] [data-edits]")?.form.toggleAttribute("data-unsaved", true);
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt, xhr } }) => {
  if (!xhr.getResponseHeader("HX-Redirect")) return;
  // Unsaved changes to something that has just been deleted need no warning.
  const discards = elt.querySelector("[data-discards]");
  const settled = discards ? document.querySelectorAll("[data-unsaved]") : [elt];
  for (const each of settled) each.removeAttribute("data-unsaved");
});

addEventListener("beforeunload", (event) => {
  if (findUnsaved()) event.preventDefault();
});
