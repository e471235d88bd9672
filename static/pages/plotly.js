// Loads Plotly at its first use, and gives it the colours of the page.

import { element } from "./notices.js";

let library;

export function loadLibrary() {
  library ??= new Promise((resolve, reject) => {
    const src = document.querySelector("meta[name=chart-library]").content;
    document.head.append(element("script", { src, onload: resolve, onerror: reject }));
  }).catch(() => {
    library = undefined;
    throw new Error("The chart library could not be loaded.");
  });
  return library;
}

// Plotly cannot read the light-dark() in the design tokens, so the browser resolves it on a
// temporary element.
export function colour(token, opacity = 1) {
  const probe = element("span");
  probe.style.color = `var(--${token})`;
  document.body.append(probe);
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red}, ${green}, ${blue}, ${opacity})`;
}
