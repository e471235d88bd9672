// Sets up the code editor, and saves its text.

import { keepChecking } from "../composer/checks.js";
import { insertModuleLoad } from "../software/module_lines.js";
import { refreshAll } from "../pages/live.js";
import { ask, dialog, toast } from "../pages/notices.js";
import { explain, readPageAgain, send } from "../pages/requests.js";

const SHELL = "ace/mode/sh";

const holder = document.querySelector("#editor");
const saveButton = document.querySelector("#save");
const saveState = document.querySelector("#save-state");
const warningList = document.querySelector("#script-warnings");
const openedIn = (page) => JSON.parse(page.querySelector("#opened-file")?.textContent ?? "null");
const opened = openedIn(document);

let { text: savedText, version } = opened;
let saving = Promise.resolve();

function modeFor(name, text) {
  const mode = ace.require("ace/ext/modelist").getModeForPath(name).mode;
  const isShell = /\.(pbs|sbatch|slurm|sge|lsf|bsub|ll|job|sub|submit)$/.test(name) || /^#!.*sh\b/.test(text);
  return mode === "ace/mode/text" && isShell ? SHELL : mode;
}

function withDirectives({ Mode }) {
  const mode = new Mode();
  const ShellRules = mode.HighlightRules;
  mode.HighlightRules = function () {
    const rules = new ShellRules();
    rules.getRules().start.unshift({ token: "directive", regex: holder.dataset.directive });
    return rules;
  };
  return mode;
}

ace.config.set("useStrictCSP", true);
const editor = ace.edit(holder, {
  value: savedText,
  newLineMode: "unix", // The server restores the file's own line endings.
  useWorker: false,
  useSoftTabs: !savedText.includes("\t"),
  showPrintMargin: false,
  textInputAriaLabel: holder.dataset.name,
});
const mode = modeFor(holder.dataset.name, savedText);
if (mode === SHELL) ace.config.loadModule(SHELL, (shell) => editor.session.setMode(withDirectives(shell)));
else editor.session.setMode(mode);
editor.setTheme({ cssClass: "ace-jobdeck" });
editor.renderer.setScrollMargin(8, 8);
editor.commands.addCommand({ name: "leave", bindKey: "Esc", exec: () => saveButton.focus() });

function goToLine(line) {
  editor.gotoLine(line);
  editor.focus();
}

function showWhetherSaved() {
  const isUnsaved = editor.getValue() !== savedText;
  holder.toggleAttribute("data-unsaved", isUnsaved);
  saveState.textContent = isUnsaved ? "Unsaved changes" : "Saved";
}

async function save() {
  const text = editor.getValue();
  saveState.textContent = "Saving…";
  let xhr = await send("PUT", `${holder.dataset.save}&version=${version}`, text);
  if (xhr.status === 409) {
    const question = `${explain(xhr)} Saving now would replace those changes with your text.`;
    if (!(await ask("Replace the other version?", question, "Replace it"))) {
      return showWhetherSaved();
    }
    xhr = await send("PUT", holder.dataset.save, text);
  }
  if (xhr.status === 200) {
    const answer = JSON.parse(xhr.responseText);
    [savedText, version] = [text, answer.version];
    refreshAll();
  } else {
    toast(`The file was not saved. ${explain(xhr)}`, { isProblem: true });
  }
  showWhetherSaved();
}

// Saves run one at a time. Otherwise a second Ctrl-S would mistake the first for someone else's
// change.
function queueSave() {
  saving = saving.then(save);
}

async function readAgain() {
  const page = await readPageAgain();
  return page && openedIn(page);
}

// A fix that converts line endings gives the file a new version, although its text is the same.
async function acceptSameText() {
  const fresh = await readAgain();
  if (fresh?.text === savedText) version = fresh.version;
}

// Shows the text of a file that an upload has replaced. Unsaved text is kept instead, and saving it
// then asks for confirmation.
async function showUploadedText() {
  const fresh = await readAgain();
  if (!fresh || editor.getValue() !== savedText) return;
  ({ text: savedText, version } = fresh);
  editor.setValue(savedText, -1);
  showWhetherSaved();
}

document.addEventListener("uploaded", ({ detail: paths }) => {
  if (paths.includes(holder.dataset.path)) saving = saving.then(showUploadedText);
});
editor.on("change", () => holder.toggleAttribute("data-unsaved", true));
editor.on("input", showWhetherSaved);
saveButton.addEventListener("click", queueSave);
document.addEventListener("keydown", (event) => {
  if (event.key?.toLowerCase() !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  if (!event.repeat && !dialog.open) queueSave();
});

const modulePicker = document.querySelector("#insert-module");
// An HTCondor submit file is highlighted as a shell script, but runs no commands.
modulePicker.hidden = mode !== SHELL || /^queue\b/im.test(savedText);
modulePicker.addEventListener("modules-chosen", ({ detail: names }) => {
  insertModuleLoad(editor, names, new RegExp(holder.dataset.directive));
});

if (warningList) {
  const afterFix = () => (saving = saving.then(acceptSameText));
  keepChecking(editor, warningList, { goToLine, afterFix });
}
const [, wantedLine] = location.hash.match(/^#L(\d+)$/) ?? [];
if (wantedLine) goToLine(Number(wantedLine));
