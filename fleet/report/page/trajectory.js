// A task's evidence: its ATIF trajectory, its rewards and what its verifier printed.
// Other tools write these files too, so no field is taken for granted.

const OPEN_STEPS = 40;

function taskEvidence(row) {
  const rewards = Object.entries(row.rewards ?? {}), paths = row.trajectories ?? [];
  const logs = row.trial ? Object.entries(attachment(row.run, row.trial).logs ?? {}) : [];
  return [
    row.notes?.map((note) => el("p.muted", null, note)),
    rewards.length > 1 && facts(rewards.map(([name, value]) => [name, value, figure])),
    row.reward_details != null && fold("Reward details", () => rewardDetail(null, row.reward_details), true),
    paths.map((path) => trajectory(row.run, path, paths.length > 1)),
    logs.length > 0 && fold("Verifier output", () => logs.map(([name, text]) => [el("h5", null, name), block(text, "code")]), !row.passed),
  ];
}

/** RewardKit's details: a score, with criteria or with components that have details of their own. */
function rewardDetail(name, detail, weight) {
  if (Array.isArray(detail)) return detail.map((part) => rewardDetail(name, part));
  if (detail === null || typeof detail !== "object") return criterion(name, detail);
  if (!("criteria" in detail || "components" in detail)) {
    return [name && el("h5", null, name), Object.entries(detail).map(([key, part]) => rewardDetail(key, part))];
  }
  return el("div.reward", null,
    criterion(el("b", null, asText(name ?? "Reward")), detail.score, weight),
    el("div.parts", null,
      listOf(detail.criteria).map((part) => criterion(asText(part?.name), part?.value, part?.weight, [part?.description, part?.reasoning, part?.error])),
      listOf(detail.components).map((part) => rewardDetail(part?.name, part?.detail, part?.weight))));
}

function criterion(name, value, weight, remarks = []) {
  const status = typeof value !== "number" ? "" : value >= 1 ? ".passed" : value > 0 ? ".mixed" : ".failed";
  return el("div.criterion", null,
    el("div", null, name, weight != null && weight !== 1 && el("span.muted", null, ` × ${asText(weight)}`), remarks.filter(Boolean).map((text) => el("div.muted", null, asText(text)))),
    el(`span.pill${status}`, null, status ? figure(value) : asText(value)));
}

function trajectory(run, path, named) {
  const file = attachment(run, path);
  if (file.absent) return absence(path, file);
  const steps = listOf(file.trajectory?.steps), part = named ? ` of ${path.match(/steps\/([^/]+)/)?.[1] ?? path}` : "";
  return fold(`Trajectory${part}, ${plural(steps.length, "step")}`, () => stepList(file.trajectory), steps.length <= OPEN_STEPS);
}

function stepList(document) {
  return [
    el("ol.steps", null, listOf(document?.steps).filter(Boolean).map(step)),
    document?.notes && el("p.muted", null, asText(document.notes)),
    listOf(document?.subagent_trajectories).map((sub) => fold(`Subagent ${asText(sub?.agent?.name) ?? ""}`, () => stepList(sub))),
  ];
}

function step({ step_id, source, message, reasoning_content, tool_calls, observation, metrics, timestamp }) {
  const calls = listOf(tool_calls).filter(Boolean), results = listOf(observation?.results).filter(Boolean);
  const answers = (call) => results.filter((result) => result.source_call_id === call.tool_call_id);
  const loose = results.filter((result) => !calls.some((call) => call.tool_call_id === result.source_call_id));
  const output = (result) => block(contentText(result.content) || "(no output)", "code.output");
  const usage = [
    metrics?.prompt_tokens != null && `${asText(metrics.prompt_tokens)} in`,
    metrics?.completion_tokens != null && `${asText(metrics.completion_tokens)} out`,
    typeof metrics?.cost_usd === "number" && `$${figure(metrics.cost_usd)}`,
    typeof metrics?.extra?.wall_s === "number" && duration(metrics.extra.wall_s),
    typeof timestamp === "string" && timestamp.slice(11, 19),
  ];
  const text = contentText(message);
  return el(source === "agent" ? "li.stack.agent" : "li.stack", null,
    el("div.speaker", null, el("b", null, `${asText(step_id)} · ${asText(source)}`), el("span.muted", null, usage.filter(Boolean).join(" · "))),
    reasoning_content && fold("Reasoning", () => block(reasoning_content)),
    text && (source === "agent" ? block(text) : fold(text.slice(0, 70) + (text.length > 70 ? "…" : ""), () => block(text))),
    calls.map((call) => el("div.call", null, toolCall(call.function_name, call.arguments), answers(call).map(output))),
    loose.map(output));
}

function contentText(content) {
  if (!Array.isArray(content)) return content == null ? "" : asText(content);
  return content.map((part) => (part?.type === "text" ? asText(part.text) : `[${asText(part?.type)}: ${asText(part?.source?.path)}]`)).join("\n");
}

/** A lone `command` argument is shown as a terminal would show it. */
function toolCall(name, parameters) {
  const lone = typeof parameters?.command === "string" && Object.keys(parameters).length === 1;
  return el("pre.code", { tabindex: 0 }, el("b", null, `${asText(name)} `), lone ? `$ ${parameters.command}` : asText(parameters));
}
