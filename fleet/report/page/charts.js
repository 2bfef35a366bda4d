// Charts are SVG with horizontal positions in percent, so they follow the page's width with no redrawing.

const at = (share) => `${(100 * share).toFixed(3)}%`;
const tip = (text) => svg("title", null, text);
const BINS = 48;

function linearScale(high) {
  const power = 10 ** Math.floor(Math.log10(high / 5));
  const step = power * [1, 2, 5, 10].find((factor) => high / (power * factor) <= 5.001);
  return { position: (value) => value / high, ticks: Array.from({ length: Math.floor(high / step) + 1 }, (_, i) => i * step) };
}

function logScale(low, high) {
  const from = Math.log10(low) - 0.05, span = Math.log10(high) + 0.05 - from, ticks = [];
  const factors = span > 3 ? [1] : span > 2 ? [1, 3] : [1, 2, 5];
  for (let power = Math.floor(from); power <= from + span; power++) ticks.push(...factors.map((factor) => factor * 10 ** power));
  const position = (value) => (Math.log10(Math.max(value, low)) - from) / span;
  return { position, ticks: ticks.filter((tick) => tick >= low && tick <= high), logarithmic: true };
}

/** Named lanes over one time axis. Each lane is {name, marks, label, aside}. */
function lanes(list, scale, height) {
  const rules = () => scale.ticks.map((tick) => svg("line", { class: "rule", x1: at(scale.position(tick)), x2: at(scale.position(tick)), y1: 0, y2: "100%" }));
  const labels = scale.ticks.map((tick) => svg("text", { x: at(scale.position(tick)), y: 15, "text-anchor": "middle" }, tick ? duration(tick) : "0"));
  return el("div.lanes", null,
    list.map(({ name, marks, label, aside }) => [
      el("div.name", { title: name }, name),
      svg("svg", { height, role: "img", "aria-label": label }, rules(), marks),
      el("div.aside", null, aside)]),
    el("div.name"), svg("svg", { height: 22, "aria-hidden": true }, labels));
}

function mountLatency(root, suite, cases) {
  const measured = [["wall_s", "latency", "Whole answer"], ["ttft_s", "ttft", "First token"]].filter(([, name]) => suite.agents.some((agent) => agent[name]));
  const chart = el("div.card.padded");
  const draw = ([field, name]) => show(chart, histograms(suite, cases, field, name));
  show(root, measured.length > 1 && el("div.toolbar", null, switcher("Time", measured.map((each) => [each, each[2]]), measured[0], draw)), chart);
  draw(measured[0]);
}

function histograms(suite, cases, field, name) {
  const timesOf = (column) => cases.flatMap((item) => item.cells[column].filter((row) => row.status !== "error" && row[field] != null).map((row) => row[field]));
  const series = suite.agents.map((agent, column) => ({ agent, times: timesOf(column) })).filter(({ agent }) => agent[name]);
  let low = Infinity, high = 0.001;
  for (const { agent, times } of series) {
    for (const time of [agent[name].p50, agent[name].p95].concat(times)) [low, high] = [Math.min(low, Math.max(time, 1e-4)), Math.max(high, time)];
  }
  const scale = high / low > 30 ? logScale(low, high) : linearScale(high * 1.04);
  const height = series.length > 10 ? 26 : 46;
  const lane = ({ agent, times }) => {
    const { p50, p95 } = agent[name], counts = new Array(BINS).fill(0);
    for (const time of times) counts[Math.min(BINS - 1, Math.floor(scale.position(time) * BINS))]++;
    const tallest = Math.max(...counts);
    const bar = (amount, bin) => {
      const size = Math.max(2, (amount / tallest) * (height - 10));
      return amount > 0 && svg("rect", { class: "bin", x: at(bin / BINS), width: at(0.86 / BINS), y: height - size, height: size, rx: 1 }, tip(plural(amount, "attempt")));
    };
    const mark = (time, style) => svg("line", { class: style, x1: at(scale.position(time)), x2: at(scale.position(time)), y1: 5, y2: height });
    return {
      name: agent.name,
      marks: [counts.map(bar), mark(p50, "median"), mark(p95, "median tail")],
      label: `${agent.name}: median ${duration(p50)}, 95th percentile ${duration(p95)}`,
      aside: [el("b", null, duration(p50)), ` · ${duration(p95)}`],
    };
  };
  return [lanes(series.map(lane), scale, height), el("p.caption", null, `The solid line is the median; the dashed one is the 95th percentile.${scale.logarithmic ? " The axis is logarithmic." : ""}`)];
}

function mountTimeline(root, suite) {
  const runs = suite.runs.filter((run) => run.waves.length), chart = el("div.card.padded");
  const draw = (run) => show(chart, timeline(run.waves));
  show(root, runs.length > 1 && el("div.toolbar", null, switcher("Run", runs.map((run) => [run, run.name]), runs.at(-1), draw)), chart);
  draw(runs.at(-1));
}

function timeline(waves) {
  // A resumed run may have stood still for a day, which would leave its bars too thin to see.
  const PAUSE = 60, byLane = new Map();
  let origin = null, reached = 0, paused = 0;
  for (const wave of [...waves].sort((a, b) => a.started - b.started)) {
    origin ??= wave.started;
    const idle = wave.started - origin - paused - reached;
    if (idle > PAUSE) paused += idle;
    const start = wave.started - origin - paused, length = Math.max(0, wave.ended - wave.started);
    reached = Math.max(reached, start + length);
    if (!byLane.has(wave.lane)) byLane.set(wave.lane, []);
    byLane.get(wave.lane).push({ ...wave, start, length });
  }
  const scale = linearScale(Math.max(reached, 0.001));
  const bar = ({ kind, label, start, length }) =>
    svg("rect", { class: `wave ${kind}`, x: at(scale.position(start)), width: at(Math.max(scale.position(length), 0.003)), y: 5, height: 16, rx: 3 }, tip(`${label} (${kind}): ${duration(length)}`));
  const lane = ([name, work]) => {
    const busy = duration(work.reduce((sum, wave) => sum + wave.length, 0));
    return { name, marks: work.map(bar), label: `${name}: ${plural(work.length, "stage")}, ${busy} of work`, aside: busy };
  };
  const key = (kind) => el("span.key", null, svg("svg", { width: 10, height: 10 }, svg("rect", { class: `wave ${kind}`, width: 10, height: 10, rx: 3 })), kind);
  return [
    lanes([...byLane].sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true })).map(lane), scale, 26),
    el("p.caption", null, [...new Set(waves.map((wave) => wave.kind))].map(key), paused > 0 && `Pauses of ${duration(paused)} in all are left out.`),
  ];
}

/** One small chart for each agent, all on the same axes, which stays legible where thirty lines in one would not. */
function mountTrend(root, suite) {
  const x = (agent) => at(0.1 + (0.84 * suite.runs.findIndex((run) => run.index === agent.run)) / (suite.runs.length - 1));
  const y = (rate) => 98 - rate * 0.9;
  const panel = (name) => {
    const all = suite.agents.filter((agent) => agent.agents[0] === name);
    const points = suite.runs.flatMap((run) => all.filter((agent) => agent.run === run.index && agent.complete));
    const describe = (agent) => `${agent.name}: ${agent.complete ? agent.rate_text : "incomplete"}`;
    const plot = svg("svg", { height: 106, role: "img", "aria-label": all.map(describe).join("; ") },
      [0, 50, 100].map((rate) => [svg("line", { class: "rule", x1: 24, x2: "100%", y1: y(rate), y2: y(rate) }), svg("text", { x: 0, y: y(rate) + 4 }, String(rate))]),
      points.map((agent, i) => [
        svg("line", { class: "range", x1: x(agent), x2: x(agent), y1: y(agent.interval[0]), y2: y(agent.interval[1]) }),
        i > 0 && svg("line", { class: "path", x1: x(points[i - 1]), y1: y(points[i - 1].rate), x2: x(agent), y2: y(agent.rate) })]),
      points.map((agent) => svg("circle", { class: "point", cx: x(agent), cy: y(agent.rate), r: 4.5 }, tip(describe(agent)))),
      all.map((agent) => !agent.complete && svg("text", { class: "gap", x: x(agent), y: y(0) - 4, "text-anchor": "middle" }, "!", tip(describe(agent)))));
    const ends = points.length > 1 ? [points[0], points.at(-1)] : points;
    return el("div.card.padded", null,
      el("div.spread", null, el("b", null, name), el("span", null, ends.map((agent) => agent.rate_text).join(" → "))), plot,
      el("div.spread.muted", null, el("span", null, suite.runs[0].name), el("span", null, suite.runs.at(-1).name)));
  };
  show(root, el("div.panels", null, [...new Set(suite.agents.map((agent) => agent.agents[0]))].map(panel)));
}
