// Reads the rows and attachments that the page carries as JSON.

const read = (script) => JSON.parse(script.textContent);

const attachments = new Map();
for (const script of document.querySelectorAll("script[data-file]")) {
  attachments.set(JSON.parse(script.dataset.file), script);
}

function parsed(key) {
  if (attachments.get(key) instanceof Element) attachments.set(key, read(attachments.get(key)));
  return attachments.get(key);
}

function attachment(run, path) {
  const file = parsed(`${run}:${path}`);
  return file.same ? parsed(file.same) : file;
}

/** The suite's cases, in their order. `cells[i]` holds the attempts of `suite.agents[i]`. */
function casesOf(suite) {
  const cases = new Map();
  for (const run of suite.runs) {
    const columns = new Map(suite.agents.flatMap((agent, i) => (agent.run === run.index ? agent.agents.map((name) => [name, i]) : [])));
    const reviews = new Map();
    for (const review of run.reviews) {
      const key = JSON.stringify([review.agent, review.id, review.attempt]);
      reviews.set(key, [...(reviews.get(key) ?? []), review]);
    }
    for (const script of document.querySelectorAll(`script[data-rows="${run.index}"]`)) {
      for (const row of read(script)) {
        row.run = run.index;
        if (reviews.size) row.reviews = reviews.get(JSON.stringify([row.agent, row.id, row.attempt]));
        if (!cases.has(row.id)) cases.set(row.id, { id: row.id, first: row, cells: suite.agents.map(() => []) });
        cases.get(row.id).cells[columns.get(row.agent)]?.push(row);
      }
    }
  }
  return Array.from(cases.values(), classify);
}

function statusOf(rows) {
  if (rows.some((row) => row.status === "error")) return "error";
  return rows.every((row) => row.passed) ? "passed" : rows.some((row) => row.passed) ? "mixed" : "failed";
}

function classify(item) {
  const rates = new Set();
  for (const rows of item.cells) {
    rows.sort((a, b) => a.attempt - b.attempt);
    // An outage is no answer, so it neither agrees nor disagrees with one.
    const graded = rows.filter((row) => row.status !== "error").length;
    const passed = rows.filter((row) => row.passed).length;
    if (graded) rates.add(passed / graded);
    item.failed ||= passed < graded;
    item.flaky ||= passed > 0 && passed < graded;
    item.ungraded ||= graded < rows.length;
    item.reviewed ||= rows.some((row) => row.reviews);
  }
  item.split = rates.size > 1;
  return item;
}
