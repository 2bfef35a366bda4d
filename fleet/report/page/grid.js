// The case-by-agent grid, a page at a time, so that its cost does not grow with the suite.

const PAGE = 100;
const FILTERS = [
  ["all", "All", () => true],
  ["split", "Disagreements", (item) => item.split],
  ["failed", "Failures", (item) => item.failed],
  ...[...NOT_WRONG].map(([kind, label]) => [kind, label, (item) => item.cells.some((rows) => rows.some((row) => failureKind(row) === kind))]),
  ["flaky", "Flaky", (item) => item.flaky],
  ["ungraded", "Not graded", (item) => item.ungraded],
  ["reviewed", "Reviewed", (item) => item.reviewed],
];
const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1], PageUp: [-10, 0], PageDown: [10, 0], Home: [0, -Infinity], End: [0, Infinity] };

function mountGrid(root, suite, cases) {
  const state = { filter: FILTERS[0][2], category: "", query: "", page: 0, shown: cases };
  const body = el("tbody", { onkeydown: move, onclick: pick, onfocusin: (event) => makeCurrent(event.target) });
  const position = el("span", { role: "status" });
  const turner = (label, by) => el("button", { type: "button", onclick: () => draw(state.page + by) }, label);
  const [back, forth] = [turner("Previous page", -1), turner("Next page", 1)];
  const heads = suite.agents.map((agent) => el("th", { scope: "col", title: agent.name }, el("span", null, agent.name)));
  const crowd = suite.agents.length > 7 ? ".several.many" : suite.agents.length > 2 ? ".several" : "";
  const table = el(`table.grid${crowd}`, { role: "grid", "aria-label": "Cases by agent" }, el("thead", null, el("tr", null, el("th", { scope: "col" }, "Case"), heads)), body);
  const frame = el("div.card.scroll.tall", null, table);
  show(root, toolbar(), frame, el("div.pager", null, position, legend(), back, forth));
  draw(0);

  function toolbar() {
    const choices = FILTERS.map(([name, label, test]) => [name, label, test, cases.filter(test).length])
      .filter(([name, , , amount]) => amount || name === "all" || (name === "split" && suite.agents.length > 1))
      .map(([, label, test, amount]) => [test, `${label} `, el("span.tally", null, whole(amount))]);
    const categories = [...new Set(cases.map((item) => item.first.category))].filter(Boolean).sort();
    const options = [el("option", { value: "" }, "All categories"), categories.map((name) => el("option", { value: name }, name))];
    const search = "Search cases";
    return el("div.toolbar", null,
      switcher("Show", choices, state.filter, (filter) => narrow({ filter })),
      categories.length > 1 && el("select", { "aria-label": "Category", onchange: (event) => narrow({ category: event.target.value }) }, options),
      el("input", { type: "search", placeholder: search, "aria-label": search, oninput: (event) => narrow({ query: event.target.value.trim().toLowerCase() }) }));
  }

  function narrow(change) {
    const { filter, category, query } = Object.assign(state, change);
    const holds = (text) => text?.toLowerCase().includes(query);
    const found = (item) => holds(item.id) || holds(item.first.prompt) || item.cells.some((rows) => rows.some((row) => holds(row.response)));
    state.shown = cases.filter((item) => filter(item) && (!category || item.first.category === category) && (!query || found(item)));
    draw(0);
  }

  function draw(page) {
    state.page = page;
    const start = page * PAGE, total = state.shown.length, items = state.shown.slice(start, start + PAGE);
    show(body, items.map(gridRow), !total && el("tr", null, el("td.empty", { colspan: heads.length + 1 }, "No case matches.")));
    makeCurrent(body.querySelector("button"));
    position.textContent = total > PAGE ? `${whole(start + 1)}–${whole(start + items.length)} of ${plural(total, "case")}` : plural(total, "case");
    back.hidden = forth.hidden = total <= PAGE;
    back.disabled = page === 0;
    forth.disabled = start + PAGE >= total;
    frame.scrollTop = 0;
  }

  function gridRow(item) {
    const { first } = item;
    const title = el("span.title", null, el("b", null, item.id), first.priority && el("span.tag", null, first.priority), first.category && el("span.muted", null, first.category));
    const label = el("span.label", null, title, el("span.gist", null, (first.prompt ?? first.reference ?? "").slice(0, 240)));
    return el("tr", null,
      el("th", { scope: "row" }, el("button.case", { type: "button", tabindex: -1 }, thumbnail(first.run, first.inputs?.[0]), label)),
      item.cells.map((rows, i) => el("td", null, cell(rows, `${suite.agents[i].name}, ${item.id}`))));
  }

  function cell(rows, subject) {
    if (!rows.length) return el("button.cell", { type: "button", tabindex: -1, "aria-label": `${subject}: not asked` }, "·");
    const status = statusOf(rows), passed = rows.filter((row) => row.passed).length;
    const reviewed = rows.some((row) => row.reviews);
    const outcome = rows.length > 1 && status !== "error" ? `${passed} of ${rows.length} ${suite.valid_output_only ? "valid" : "passed"}` : statusLabel(suite, status, rows.length > 1 ? null : rows[0]);
    const label = `${subject}: ${outcome}${reviewed ? ", reviewed" : ""}`;
    return el(`button.cell.${status}${reviewed ? ".reviewed" : ""}`, { type: "button", tabindex: -1, "aria-label": label, title: label },
      suite.modality === "imagegen" && thumbnail(rows[0].run, rows[0].artifact),
      rows.length > 1 && status !== "error" ? `${passed}/${rows.length}` : STATUS[status][0],
      suite.modality === "task" && rows.length === 1 && rows[0].reward % 1 ? ` ${figure(rows[0].reward)}` : null);
  }

  function legend() {
    const present = ["passed", "failed", cases.some((item) => item.flaky) && "mixed", cases.some((item) => item.ungraded) && "error"];
    return el("span.legend", null, present.filter(Boolean).map((status) => pill(suite, status)), cases.some((item) => item.reviewed) && el("span.pill.reviewed", null, "Reviewed"));
  }

  // The grid is one stop for the Tab key; the arrow keys move within it.
  function makeCurrent(button) {
    body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
    button?.setAttribute("tabindex", 0);
  }

  function focusAt(line, column) {
    const within = (value, list) => list[Math.max(0, Math.min(value, list.length - 1))];
    within(column, within(line, body.rows).cells).firstChild.focus();
  }

  function positionOf(event) {
    const cell = event.target.closest("button")?.parentElement;
    return cell && [cell.parentElement.sectionRowIndex, cell.cellIndex];
  }

  function move(event) {
    const step = MOVES[event.key], at = positionOf(event);
    if (!step || !at || event.altKey || event.metaKey) return;
    event.preventDefault();
    focusAt(at[0] + step[0], at[1] + step[1]);
  }

  function pick(event) {
    const at = positionOf(event);
    if (!at) return;
    openCase(suite, state.shown, state.page * PAGE + at[0], at[1] - 1, (index) => {
      if (Math.floor(index / PAGE) !== state.page) draw(Math.floor(index / PAGE));
      focusAt(index % PAGE, at[1]);
    });
  }
}
