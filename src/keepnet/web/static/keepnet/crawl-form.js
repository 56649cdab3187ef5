// The plain choices of a crawl's form. They only fill in its real fields, and only when the user changes them.
import { debounced, fill } from "./requests.js";

const form = document.getElementById("crawl");
const { depth, no_parent: staysBelow, schedule, timezone } = form.elements;
const [every, weekday, time] = ["every", "weekday", "time"].map((id) => document.getElementById(id));
const REACHES = { site: ["", false], folder: ["", true], linked: ["1", false], page: ["0", false] };
const reaches = [...document.querySelectorAll("#reach input")];

function showReach() {
  const found = Object.keys(REACHES).find((name) => REACHES[name][0] === depth.value.trim() && REACHES[name][1] === staysBelow.checked);
  for (const radio of reaches) radio.checked = radio.value === (found ?? "other");
  reaches.at(-1).parentElement.hidden = Boolean(found);
}

for (const radio of reaches) {
  radio.addEventListener("change", () => {
    if (radio.value in REACHES) [depth.value, staysBelow.checked] = REACHES[radio.value];
    showReach();
  });
}
for (const field of [depth, staysBelow]) field.addEventListener("input", showReach);
showReach();

function expressions() {
  const [hour, minute] = (time.value || "03:00").split(":").map(Number);
  const daily = `${minute} ${hour}`;
  return { "": "", minutes: "*/15 * * * *", hour: "0 * * * *", day: `${daily} * * *`, week: `${daily} * * ${weekday.value}`, month: `${daily} 1 * *` };
}

function showSchedule() {
  for (const part of document.querySelectorAll("[data-for]")) {
    part.hidden = !part.dataset.for.split(" ").includes(every.value) && !part.querySelector("[aria-invalid]");
  }
  fill(document.getElementById("times"), `/crawls/-/times/?${new URLSearchParams({ schedule: schedule.value, timezone: timezone.value })}`);
}

const [, minute, hour, day] = schedule.value.match(/^(\d+) (\d+) \S+ \S+ (\S+)$/) ?? [];
if (minute) time.value = `${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
if (/^[0-6]$/.test(day)) weekday.value = day;
every.value = Object.entries(expressions()).find(([, text]) => text === schedule.value)?.[0] ?? "cron";

document.getElementById("picker").addEventListener("input", () => {
  const isFirst = !schedule.value && !timezone.value;
  schedule.value = expressions()[every.value] ?? schedule.value;
  if (isFirst) timezone.value = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "";
  showSchedule();
});
for (const field of [schedule, timezone]) field.addEventListener("input", debounced(showSchedule, 250));
showSchedule();
