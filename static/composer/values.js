// Uploads the files that were picked in a template's form. The form sends only their names, and
// their contents follow once the job exists.

import { tell, toast } from "../pages/notices.js";
import { sendAll, whyTooLarge } from "../files/sending.js";

const PICKERS = "input[type=file][data-into]";

function itemsOf(picker) {
  const safe = (name) => name.replace(/[\p{Cc}\p{Zl}\p{Zp}]/gu, "_").trim();
  return [...picker.files].map((file) => ({ path: picker.dataset.into + safe(file.name), file }));
}

const earlier = new WeakMap();

// This listens in the capture phase, so that the names are filled in before the same event requests
// the preview.
document.addEventListener(
  "input",
  ({ target: picker }) => {
    if (!picker.matches(PICKERS)) return;
    const paths = picker.parentElement.querySelector("textarea");
    if (!earlier.has(picker)) earlier.set(picker, paths.value);
    const problem = whyTooLarge(itemsOf(picker));
    if (problem) {
      toast(problem, { isProblem: true });
      picker.value = "";
    }
    paths.value = itemsOf(picker).map(({ path }) => path).join("\n") || earlier.get(picker);
  },
  { capture: true },
);

document.addEventListener("htmx:beforeOnLoad", async (event) => {
  const { elt: form, xhr } = event.detail;
  const [files, next] = ["Files-At", "HX-Redirect"].map((name) => xhr.getResponseHeader(name));
  const pickers = [...form.querySelectorAll(PICKERS)].filter((picker) => picker.files.length);
  if (!files || !pickers.length) return;
  event.preventDefault();

  // The form is disabled, because the job now exists and a second click would create another.
  const rest = document.querySelectorAll("#template-list, form.card > :not(#upload)");
  for (const part of rest) part.inert = true;
  // The form of a chain has made a job for each step.
  const addressOf = (picker) => files.split(" ")[picker.closest("[data-step]")?.dataset.step ?? 0];
  for (const [address, some] of Map.groupBy(pickers, addressOf)) {
    const sending = sendAll(some.flatMap(itemsOf), { address, directory: "", clash: "replace" });
    form.querySelector("#upload").scrollIntoView({ block: "nearest" });
    const { problem } = await sending;
    if (problem) {
      await tell("The job lacks its files", problem, "Choose them again");
      return location.assign(new URL("../values/", new URL(address, location.href)));
    }
  }
  location.assign(next);
});
