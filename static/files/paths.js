// Helps with a field that takes a path on a cluster: completion while typing, and the picker.

import { element, toast } from "../pages/notices.js";
import { explain, send } from "../pages/requests.js";

const TYPING_MILLISECONDS = 150;
let timer;

// The address is for the cluster that the form had at first, and the user may have chosen another.
function addressFor(control, address, query) {
  const cluster = document.getElementById(control.dataset.clusterInput)?.value;
  const url = new URL(cluster ? address.replace(/[^/]+(?=\/[^/]+\/[^/]*$)/, cluster) : address, location.href);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  return url;
}

async function complete(field) {
  const typed = field.value;
  const xhr = await send("GET", addressFor(field, field.dataset.complete, { path: typed }));
  if (xhr.status !== 200 || field.value !== typed || !field.isConnected) return;
  if (!field.list) {
    // Outside the field's form, it outlasts the form's refreshes.
    document.querySelector("#completions") ?? document.body.append(element("datalist", { id: "completions" }));
    field.setAttribute("list", "completions");
  }
  field.list.replaceChildren(...JSON.parse(xhr.responseText).paths.map((value) => element("option", { value })));
}

document.addEventListener("input", ({ target: field, isTrusted }) => {
  if (!isTrusted || !field.matches("[data-complete]")) return;
  clearTimeout(timer);
  timer = setTimeout(() => complete(field), TYPING_MILLISECONDS);
});

// Tab completes as far as all choices agree, as in a shell.
document.addEventListener("keydown", (event) => {
  const field = event.target;
  if (event.key !== "Tab" || event.shiftKey || !field.matches("[data-complete]")) return;
  const choices = [...(field.list?.options ?? [])].map(({ value }) => value).filter((x) => x.startsWith(field.value));
  let common = choices[0] ?? "";
  for (const choice of choices) while (!choice.startsWith(common)) common = common.slice(0, -1);
  if (common.length <= field.value.length || field.value.endsWith("/")) return;
  event.preventDefault();
  fill(field, common);
  complete(field);
});

function fill(field, path) {
  field.value = path;
  for (const name of ["input", "change"]) field.dispatchEvent(new Event(name, { bubbles: true }));
}

// The picker has a dialog of its own, so that a form in the page's dialog can use it.
function openPicker(button) {
  const field = document.getElementById(button.dataset.input);
  const picker = element("dialog", { id: "path-picker", ariaLabel: "Choose a path" });
  let wanted;

  async function enter(path, isFirst) {
    wanted = path;
    const query = { path, files: button.dataset.files };
    const xhr = await send("GET", addressFor(button, `${button.dataset.pickPath}pick/`, query));
    if (!picker.open || wanted !== path) return;
    if (xhr.status === 200) {
      picker.innerHTML = xhr.responseText;
      picker.querySelector("#path-choices button, .dialog-buttons :last-child").focus();
    } else if (isFirst && path) {
      enter("", true);
    } else {
      if (isFirst) picker.close();
      toast(explain(xhr), { isProblem: true });
    }
  }

  picker.addEventListener("close", () => picker.remove());
  picker.addEventListener("click", ({ target }) => {
    const pressed = target.closest("button")?.dataset ?? {};
    if ("enter" in pressed) enter(pressed.enter || ".");
    if ("choose" in pressed || "cancel" in pressed) picker.close();
    if ("choose" in pressed) fill(field, pressed.choose);
  });
  picker.addEventListener("keydown", (event) => {
    const sibling = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
    if (!sibling) return;
    event.preventDefault();
    event.target[sibling]?.focus();
  });
  document.body.append(picker);
  picker.showModal();
  enter(field.value.split("\n")[0], true);
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-pick-path]");
  if (button) openPicker(button);
});
