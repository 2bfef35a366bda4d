// One case: what was asked and expected, then each agent's answer side by side.

const CHECKS = {
  reference_answer: "A good answer",
  answer: "States any of",
  choices: "Among",
  expected_contains: "Contains any of",
  expected_all_contains: "Contains all of",
  forbidden_contains: "Contains none of",
  exact_match: "Is exactly",
  regex_match: "Matches",
  expected_number: "States the number",
  json_schema: "JSON schema",
  tool_call: "Tool call",
  expected_tool_calls: null,
  code: "Code",
  judge: "Judge",
  reference: "Reference",
  relevant: "Relevant documents",
};

function openCase(suite, items, index, column, leave) {
  const content = el("div.content", { tabindex: 0, autofocus: "" });
  const title = el("h2", { id: "case-title" }), position = el("span.muted");
  const button = (label, sign, onclick) => el("button", { type: "button", "aria-label": label, title: label, onclick }, sign);
  const back = button("Previous case", "←", () => go(index - 1)), forth = button("Next case", "→", () => go(index + 1));
  const dialog = el("dialog", { "aria-labelledby": "case-title", onkeydown, onclose, onmousedown },
    el("header", null, title, position, back, forth, button("Close", "✕", () => dialog.close())), content);
  document.body.append(dialog);
  dialog.showModal();
  go(index);
  content.querySelector(".chosen > header")?.scrollIntoView({ block: "nearest" });

  function go(to) {
    const item = items[to];
    if (!item) return;
    index = to;
    show(title, item.id, [item.first.priority, item.first.category].map((tag) => tag && el("span.tag", null, tag)));
    position.textContent = `${whole(index + 1)} of ${whole(items.length)}`;
    back.disabled = index === 0;
    forth.disabled = index === items.length - 1;
    const answers = item.cells.map((rows, i) => rows.length > 0 && answerCard(suite, suite.agents[i], rows, i === column));
    show(content, question(item.first), el(suite.modality === "task" ? "div.answers.wide" : "div.answers", null, answers));
    content.scrollTop = 0;
    if (!dialog.contains(document.activeElement) || document.activeElement.disabled) content.focus();
  }

  function onkeydown(event) {
    const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (by && !event.altKey && !event.metaKey && !event.shiftKey && event.target.tagName !== "AUDIO") go(index + by);
  }

  function onmousedown(event) {
    if (event.target === dialog) dialog.close();
  }

  function onclose() {
    dialog.remove();
    leave(index);
  }
}

function expectation(field, label, row) {
  const value = row[field];
  if (field === "expected_tool_calls") return expectedCalls(value, row.ordered);
  const title = el("h5", null, label), literal = (item) => el("code", null, asText(item));
  if (field === "regex_match" && value.length > 60) return fold("Matches a pattern", () => block(value, "code"));
  if (field.startsWith("reference")) return [title, block(value)];
  if (Array.isArray(value) || typeof value !== "object") return [title, el("div.literals", null, [value].flat().map(literal))];
  if (field === "json_schema") return [title, block(value, "code")];
  return [title, settingsOf(value)];
}

function expectedCalls(calls, ordered) {
  if (!calls.length) return el("h5", null, "No tool call");
  return [el("h5", null, ordered ? "Tool calls, in this order" : "Tool calls, in any order"), calls.map(settingsOf)];
}

/** An object's fields, without those that are unset. */
function settingsOf(value) {
  const settings = Object.entries(value).filter(([, item]) => item != null && item !== false && !(Array.isArray(item) && !item.length));
  const write = (item) => (typeof item !== "string" ? JSON.stringify(item) : item.includes("\n") ? `\n${item.trimEnd()}` : item);
  return el("pre.code", { tabindex: 0 }, settings.map(([name, item]) => [el("b", null, `${name} `), `${write(item)}\n`]));
}

function question(row) {
  const expected = Object.entries(CHECKS).filter(([field]) => row[field] != null).map(([field, label]) => expectation(field, label, row));
  return el("div.question", null,
    row.inputs && el("div.stack", null, el("h4", null, "Input"), row.inputs.map((path) => media(row.run, path))),
    row.prompt && el("div.stack", null, el("h4", null, "Prompt"), block(row.prompt)),
    (expected.length > 0 || row.metadata) && el("div.stack", null,
      expected.length > 0 && el("h4", null, "Expected"), expected,
      row.metadata && fold("Metadata", () => block(row.metadata, "code"))));
}

function answerCard(suite, agent, rows, chosen) {
  const body = el("div.stack"), verdict = el("span");
  const pick = (row) => {
    show(verdict, pill(suite, row.status, row));
    show(body, answer(row, suite.modality));
  };
  const first = rows.find((row) => !row.passed) ?? rows[0];
  const attempts = rows.map((row) => [row, el(`span.ink.${row.status}`, null, `${STATUS[row.status][0]} `), String(row.attempt)]);
  pick(first);
  return el(chosen ? "article.card.stack.chosen" : "article.card.stack", null,
    el("header", null, el("div", null, el("h3", null, agent.name), !agent.name.endsWith(`/${agent.model}`) && el("div.muted", null, agent.model)), verdict),
    rows.length > 1 && switcher("Attempt", attempts, first, pick), body);
}

function answer(row, modality) {
  const checks = [...(row.checks ?? [])].sort((a, b) => a.passed - b.passed);
  return [
    row.error && el(`p.callout.${row.status}`, null, el("b", null, `${row.error.kind}: `), row.error.message),
    row.evidence_complete === false && el("p.callout.error", null, "Required evidence is missing."),
    row.reasoning && fold("Reasoning", () => block(row.reasoning)),
    row.artifact && media(row.run, row.artifact),
    response(row, modality),
    row.stated_answer != null && el("p.stated", null, el("span.muted", null, "Stated answer: "), el("code", null, row.stated_answer)),
    row.tool_calls?.map((call) => toolCall(call.name, call.arguments)),
    checks.length > 0 && el("ul.checks", null, checks.map(({ check, passed, detail }) => checkLine(el("code", null, check), passed, detail))),
    row.answers && [el("h5", null, "Questions about the image"), el("ul.checks", null, row.answers.map((each) => checkLine(each.question, each.passed, each.answer)))],
    row.judge_reasoning && fold("The judge's reasoning", () => block(row.judge_reasoning)),
    row.reviews?.map(reviewNote),
    taskEvidence(row),
    measures(row, modality),
  ];
}

function response(row, modality) {
  if (row.retrieved) return retrieved(row);
  if (row.response?.trim()) return [modality === "tts" && el("h5", null, "Heard as"), block(row.response)];
  const expectsText = ["inference", "vision", "stt"].includes(modality) && row.status !== "error" && !row.tool_calls;
  return expectsText && el("p.absent", null, "The answer is empty.");
}

function checkLine(subject, passed, detail) {
  const status = passed ? "passed" : "failed";
  return el(`li.${status}`, null,
    el("span", { role: "img", "aria-label": STATUS[status][1] }, STATUS[status][0]),
    el("div", null, subject, detail && el(detail.includes("\n") ? "div.why.code" : "div.why", null, detail)));
}

function retrieved(row) {
  const line = (id) => (row.relevant?.includes(id) ? el("li", null, el("b", null, id), " ", el("span.pill.passed", null, "relevant")) : el("li", null, id));
  return el("ol.retrieved", { "aria-label": "Retrieved documents" }, row.retrieved.map(line));
}

function reviewNote(review) {
  const about = [review.reviewer, review.decision_id && `decision ${review.decision_id}`, review.timestamp?.slice(0, 10), "the score is unchanged"];
  return el("div.callout.review", null, el("b", null, `Review: ${review.verdict}`), review.note && el("div", null, review.note), el("div.muted", null, about.filter(Boolean).join(" · ")));
}

function measures(row, modality) {
  const share = (value) => value.toFixed(3);
  return facts([
    ["Reward", modality === "task" || row.reward % 1 ? row.reward : null, figure],
    ["CER", row.cer, share],
    ["WER", row.wer, share],
    ["Reciprocal rank", row.reciprocal_rank, share],
    ["nDCG@10", row.ndcg_at_10, share],
    ["Recall@k", row.recall_at_k, share],
    ["Adherence", row.adherence, share],
    ["Judge", row.judge_score, figure],
    ["Word errors", row.word_errors, (errors) => `${errors} of ${row.reference_words}`],
    ["Chunks", row.chunks > 1 ? row.chunks : null],
    ["Silence", row.silence_share, (part) => `${Math.round(100 * part)}%`],
    ["Voice", row.voice],
    ["Audio", row.audio_s, duration],
    ["RTF", row.rtf, figure],
    ["Size", row.width && `${row.width}×${row.height}`],
    ["Latency", row.wall_s, duration],
    ["First token", row.ttft_s, duration],
    ["Tokens in", row.prompt_tokens, whole],
    ["Tokens out", row.completion_tokens, whole],
    ["Tok/s", row.tps, figure],
    ["Cost", row.cost_usd, (cost) => `$${figure(cost)}`],
    ["Retries", row.retries || null],
    ["Finish", row.finish_reason === "stop" ? null : row.finish_reason],
    ["Failure", row.failure_category, (name) => name.replace(/[-_]/g, " ")],
    ["Base image", row.base_image],
  ]);
}
