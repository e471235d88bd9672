// Shows each <time data-style> in the viewer's time zone, and keeps ages and running times current.
// Ages are measured by the server's clock, because the viewer's may be wrong.

const serverTime = document.querySelector("meta[name=server-time]").content * 1000;
const responseStart = performance.getEntriesByType("navigation")[0]?.responseStart ?? 0;
const clockError = Date.now() - (performance.now() - responseStart) - serverTime;

const UNITS = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit" };
const withoutDate = new Intl.DateTimeFormat(undefined, CLOCK);
const withoutYear = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
const inFull = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

function duration(seconds, maxParts) {
  const parts = [];
  for (const [unit, length] of UNITS) {
    const count = Math.floor(seconds / length);
    seconds %= length;
    if (count || parts.length) parts.push(count + unit);
  }
  return parts.slice(0, maxParts).join(" ") || "0s";
}

function when(moment) {
  const now = new Date();
  if (moment.toDateString() === now.toDateString()) return withoutDate.format(moment);
  return (moment.getFullYear() === now.getFullYear() ? withoutYear : inFull).format(moment);
}

const STYLES = {
  when,
  ago: (moment, age) => (age < 2 ? "just now" : `${duration(age, 1)} ago`),
  elapsed: (moment, age) => duration(age, 2),
  left: (moment) => `${duration(Math.max(0, (moment - Date.now() + clockError) / 1000), 2)} left`,
};

export function showTimes(root) {
  for (const time of root.querySelectorAll("time[data-style]")) {
    const moment = new Date(time.dateTime);
    const age = Math.max(0, (Date.now() - clockError - moment) / 1000);
    const text = STYLES[time.dataset.style](moment, age);
    if (time.textContent !== text) time.textContent = text;
    time.title ||= inFull.format(moment);
  }
}

showTimes(document);
setInterval(() => document.hidden || showTimes(document), 1000);
