// The terminals' font size, colours and screen-reader mode, which the browser remembers.

const STORED_AS = "jobdeck-terminal";
const ANSI_NAMES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];

function theme(basics, normal, bright) {
  const colours = ANSI_NAMES.flatMap((name, index) => [
    [name, normal[index]],
    [`bright${name[0].toUpperCase()}${name.slice(1)}`, bright[index]],
  ]);
  return { ...basics, cursorAccent: basics.background, ...Object.fromEntries(colours) };
}

const THEMES = {
  light: theme(
    { background: "#ffffff", foreground: "#1b2230", cursor: "#3451d1", selectionBackground: "#c5d1fa" },
    ["#1b2230", "#bf2330", "#17753a", "#8a5a00", "#3451d1", "#7440c9", "#0a6c74", "#c3cad4"],
    ["#596375", "#d92d3b", "#1a8542", "#9c6700", "#4763e4", "#8a55e0", "#0c7d87", "#e9edf2"],
  ),
  dark: theme(
    { background: "#12161c", foreground: "#e4e9f0", cursor: "#8fa7ff", selectionBackground: "#34427a" },
    ["#1d232c", "#f2666e", "#45bd6e", "#d9a73a", "#7691f7", "#b08cf7", "#45bfcb", "#c3cad4"],
    ["#7c8797", "#ff8a8f", "#6fe096", "#f3c969", "#a3b7ff", "#cdb4ff", "#7fe0e9", "#ffffff"],
  ),
};

const form = document.querySelector("#terminal-settings");
const { fontSize, theme: themeName, screenReaderMode } = form.elements;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");

const settings = {
  fontSize: innerWidth < 640 ? 12 : 14,
  theme: "system",
  screenReaderMode: false,
  ...JSON.parse(localStorage.getItem(STORED_AS)),
};
fontSize.value = settings.fontSize;
themeName.value = settings.theme;
screenReaderMode.checked = settings.screenReaderMode;

export function terminalOptions() {
  return {
    fontFamily: getComputedStyle(document.body).getPropertyValue("--mono"),
    fontSize: settings.fontSize,
    theme: THEMES[settings.theme] ?? THEMES[prefersDark.matches ? "dark" : "light"],
    // Programs choose their colours for a dark terminal, and some would vanish on a light one.
    minimumContrastRatio: 3,
    screenReaderMode: settings.screenReaderMode,
  };
}

export function onSettingsChange(apply) {
  prefersDark.addEventListener("change", apply);
  form.addEventListener("input", () => {
    if (fontSize.value && fontSize.validity.valid) settings.fontSize = fontSize.valueAsNumber;
    Object.assign(settings, { theme: themeName.value, screenReaderMode: screenReaderMode.checked });
    localStorage.setItem(STORED_AS, JSON.stringify(settings));
    apply();
  });
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("click", (event) => event.stopPropagation()); // The menu stays open.
