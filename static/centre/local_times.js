// Lets an admin give times in their own zone. The form sends each as a moment, in a hidden field, so
// the browser's rules decide on summer time.

import { dialog } from "../pages/notices.js";

const momentField = (input) => document.getElementById(input.dataset.localTimeOf);

function asLocal(moment) {
  return new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

dialog.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target !== dialog) return;
  for (const input of dialog.querySelectorAll("[data-local-time-of]")) {
    const moment = new Date(momentField(input).value);
    if (moment.getTime()) input.value = asLocal(moment);
  }
  dialog.querySelector("[data-time-zone]")?.append(Intl.DateTimeFormat().resolvedOptions().timeZone);
});

dialog.addEventListener("input", ({ target }) => {
  if (!target.matches("[data-local-time-of]")) return;
  momentField(target).value = new Date(target.value).toJSON() ?? "";
});
