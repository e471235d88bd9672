// Uploads files and folders, picked or dropped, into the folder that is shown.

import { refreshAll } from "../pages/live.js";
import { choose, toast } from "../pages/notices.js";
import { explain, send } from "../pages/requests.js";
import { sendAll, whyTooLarge } from "./sending.js";

const workspace = document.querySelector("#workspace");
const { address, directory } = workspace.dataset;
const CLASHES = { skip: "Skip", "keep-both": "Keep both", replace: "Replace" };

const count = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
const topOf = (path) => path.split("/")[0];

// Each item is { path, file }. An empty folder has no file, and its path ends in a slash.
async function upload(items) {
  if (!items.length) return;
  const tooLarge = whyTooLarge(items);
  if (tooLarge) return toast(`Nothing was uploaded: ${tooLarge}`, { isProblem: true });
  const names = JSON.stringify([...new Set(items.map(({ path }) => topOf(path)))]);
  const xhr = await send("POST", `${address}taken/?${new URLSearchParams({ path: directory })}`, names);
  if (xhr.status !== 200) return toast(explain(xhr), { isProblem: true });
  const freeNames = new Map(Object.entries(JSON.parse(xhr.responseText).taken));

  // A file that appears only while this is under way is not replaced unasked.
  const clash = freeNames.size ? await askAbout([...freeNames.keys()]) : "keep-both";
  if (!clash) return;
  if (clash === "keep-both") {
    for (const item of items) item.path = item.path.replace(/^[^/]+/, (top) => freeNames.get(top) ?? top);
  }
  const { uploaded, skipped, problem } = await sendAll(items, { address, directory, clash });
  const prefix = directory.replace(/(?<=[^/])$/, "/");
  document.dispatchEvent(new CustomEvent("uploaded", { detail: uploaded.map((path) => prefix + path) }));
  if (problem) toast(problem, { isProblem: true });
  else toast(`Uploaded ${count(uploaded.length, "file")}${skipped ? `, and skipped ${skipped.toLocaleString()}` : ""}.`);
  refreshAll();
}

function askAbout(taken) {
  const more = taken.length > 5 ? ` and ${taken.length - 5} more` : "";
  const text = `Already here: ${taken.slice(0, 5).join(", ")}${more}. Skip and Replace merge folders, and Replace cannot be undone.`;
  return choose("Some names are taken", text, CLASHES);
}

async function itemsIn(entry, parent = "") {
  const path = parent + entry.name;
  if (entry.isFile) return [{ path, file: await new Promise((...settle) => entry.file(...settle)) }];
  const reader = entry.createReader();
  const items = [];
  // A directory reader returns only about a hundred entries at a time.
  for (let batch; (batch = await new Promise((...settle) => reader.readEntries(...settle))).length; ) {
    for (const child of batch) items.push(...(await itemsIn(child, `${path}/`)));
  }
  return items.length ? items : [{ path: `${path}/` }];
}

// A file that is dragged out of another program may not exist on the disk, and then has no entry.
function droppedItems(item) {
  const entry = item.webkitGetAsEntry();
  if (entry) return itemsIn(entry);
  const file = item.getAsFile();
  return file ? [{ path: file.name, file }] : [];
}

let uploading = Promise.resolve();

function queue(items) {
  uploading = uploading
    .then(async () => upload(await items))
    .catch((error) => toast(`The files cannot be read: ${error.message}`, { isProblem: true }));
}

for (const button of workspace.querySelectorAll("[data-pick]")) {
  const picker = document.getElementById(button.dataset.pick);
  button.addEventListener("click", () => picker.click());
  picker.addEventListener("change", () => {
    queue([...picker.files].map((file) => ({ path: file.webkitRelativePath || file.name, file })));
    picker.value = "";
  });
}

// The whole page accepts the drop, because the browser would open a file that missed the target.
for (const kind of ["dragover", "dragleave", "drop"]) {
  const handle = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    event.stopPropagation();
    workspace.classList.toggle("is-drop-target", kind === "dragover");
    if (kind !== "drop") return;
    const found = [...event.dataTransfer.items].map(droppedItems);
    queue(Promise.all(found).then((lists) => lists.flat()));
  };
  document.addEventListener(kind, handle, { capture: true });
}
