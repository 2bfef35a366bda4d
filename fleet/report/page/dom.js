// Elements are only ever built from nodes and text, so nothing that a model wrote can become markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null) node.setAttribute(name, value);
  }
  return show(node, children);
}

/** Replaces a node's children. Those that are null, false or empty are skipped. */
function show(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

/** `el("td.wide.muted", {title: "…"}, child, …)`. */
function el(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  return fill(node, attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** Buttons of which one is pressed. */
function switcher(label, choices, chosen, choose) {
  const buttons = choices.map(([value, ...content]) => {
    const onclick = () => {
      for (const other of buttons) other.setAttribute("aria-pressed", other === button);
      choose(value);
    };
    const button = el("button", { type: "button", "aria-pressed": value === chosen, onclick }, content);
    return button;
  });
  return el("div.switcher", { role: "group", "aria-label": label }, buttons);
}

/** A closed section whose content is built when it is first opened. */
function fold(title, build, open = false) {
  const details = el("details", { open: open ? "" : null }, el("summary", null, title));
  const load = () => details.childElementCount === 1 && details.append(el("div.stack", null, build()));
  if (open) load();
  else details.addEventListener("toggle", load);
  return details;
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
const block = (value, style = "prose") => el(`pre.${style}`, { tabindex: 0 }, asText(value));
const whole = (value) => value.toLocaleString("en");
const figure = (value) => value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const plural = (amount, noun) => `${whole(amount)} ${noun}${amount === 1 ? "" : "s"}`;
const duration = (seconds) => (seconds && seconds < 0.9995 ? `${figure(seconds * 1000)} ms` : `${figure(seconds)} s`);
const listOf = (value) => (Array.isArray(value) ? value : []);

const STATUS = {
  passed: ["✓", "Passed"],
  failed: ["✕", "Failed"],
  mixed: ["◐", "Some passed"],
  error: ["!", "Not graded"],
};
// Where nothing checked the content, an attempt is only valid or not.
const VALIDITY = { passed: "Valid output", failed: "Invalid output", mixed: "Some valid" };
// Failures that are not wrong answers, by their rows' `error.kind`.
const NOT_WRONG = new Map([["truncated", "Cut off"], ["format", "Bad format"]]);

const failureKind = (row) => (row?.status === "failed" ? row.error?.kind : undefined);
const statusLabel = (suite, status, row) => NOT_WRONG.get(failureKind(row)) ?? ((suite.valid_output_only && VALIDITY[status]) || STATUS[status][1]);
const pill = (suite, status, row) => el(`span.pill.${status}`, null, `${STATUS[status][0]} ${statusLabel(suite, status, row)}`);

/** Labelled figures; those that are unknown are left out. */
function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null);
  const fact = ([label, value, write = String]) => el("div", null, el("dt", null, label), el("dd", null, write(value)));
  return known.length > 0 && el("dl.facts", null, known.map(fact));
}
