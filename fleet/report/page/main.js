const MOUNTS = { grid: mountGrid, latency: mountLatency, timeline: mountTimeline, trend: mountTrend };

const suites = read(document.getElementById("suites"));
document.querySelectorAll("main > .suite").forEach((section, index) => {
  const cases = casesOf(suites[index]);
  for (const root of section.querySelectorAll("[data-mount]")) MOUNTS[root.dataset.mount](root, suites[index], cases);
});

const theme = document.getElementById("theme");
const isDark = () => document.documentElement.dataset.theme === "dark" || (!document.documentElement.dataset.theme && matchMedia("(prefers-color-scheme: dark)").matches);
theme.hidden = false;
theme.addEventListener("click", () => (document.documentElement.dataset.theme = isDark() ? "light" : "dark"));
document.documentElement.dataset.ready = "";
