// Loads the scripts of the page that browses files, and handles its small controls.

import "./activity.js";
import "./keyboard.js";
import "./uploads.js";

const goTo = document.querySelector("#go-to");

function showPathField(isShown) {
  goTo.hidden = !isShown;
  document.querySelector("#crumbs").hidden = isShown;
  const field = goTo.elements.path;
  (isShown ? field : document.querySelector("#type-path")).focus();
  field.setSelectionRange(field.value.length, field.value.length);
}

document.querySelector("#type-path")?.addEventListener("click", () => showPathField(goTo.hidden));
goTo?.addEventListener("keydown", ({ key }) => key === "Escape" && showPathField(false));
document.querySelector("#full-screen")?.addEventListener("click", () => {
  document.querySelector("#report").requestFullscreen();
});

function scrollTo(shown, within) {
  const box = shown?.closest(within);
  if (!box) return;
  const [inner, outer] = [shown, box].map((each) => each.getBoundingClientRect());
  box.scrollBy(Math.max(inner.right - outer.right + 40, 0), inner.top - outer.top - outer.height / 2);
}
scrollTo(document.querySelector("#match"), ".text-window");
scrollTo(document.querySelector("#files [aria-current]"), ".files, .gallery-of-files");
