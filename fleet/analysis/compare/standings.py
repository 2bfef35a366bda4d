"""One agent's figures, from its scores."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from fleet.analysis.compare.comparison import Score, Standing
from fleet.analysis.scores import CaseScore, Scores
from fleet.analysis.statistics import pass_all_k, pass_at_k
from fleet.results.measures import wilson
from fleet.results.stats import mean
from fleet.results.summary import Summary


def standing(name: str, agent: Scores, run: int, summary: Summary) -> Standing:
    """`rank` and `behind` are left empty, since they depend on the other agents."""
    first, totals, timings = agent.hosts[0], agent.stats.totals(), agent.stats.agent_fields()
    timeouts = mean(case.timeout_rate for case in agent.cases.values())
    return Standing(
        **dict(_score(agent.cases, Counter({case: count for (case, _), count in agent.ungraded.items()}))),
        name=name,
        run=run,
        run_id=summary.run_id,
        agents=tuple(host.agent for host in agent.hosts),
        model=first.model,
        served_model=next((host.served_model for host in agent.hosts if host.served_model), None),
        kind=first.kind,
        same_profile_as=first.same_profile_as,
        complete=agent.complete,
        rank=None,
        behind=(),
        categories=_categories(agent),
        failures=dict(agent.failures.most_common()),
        truncated=agent.stats.truncated,
        misformatted=agent.stats.misformatted,
        timeout_rate=None if timeouts is None else 100 * timeouts,
        latency_s=timings["latency_s"],
        ttft_s=timings["ttft_s"],
        concurrency=summary.concurrency,
        prompt_tokens=totals["total_prompt_tokens"],
        completion_tokens=totals["total_completion_tokens"],
        cost_usd=agent.cost_usd,
        cost_per_pass=agent.cost_per_pass,
        # Figures such as a corpus's word error rate cannot be rebuilt from each shard's.
        metrics=first.metrics if len(agent.hosts) == 1 else {},
    )


def _categories(agent: Scores) -> dict[str, Score]:
    cases: defaultdict[str, dict[str, CaseScore]] = defaultdict(dict)
    errors: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, case in agent.cases.items():
        if case.category is not None:
            cases[case.category][name] = case
    for (name, category), count in agent.ungraded.items():
        if category is not None:
            errors[category][name] = count
    return {category: _score(cases[category], errors[category]) for category in sorted(cases.keys() | errors.keys())}


def _score(cases: Mapping[str, CaseScore], errors: Counter[str]) -> Score:
    outcomes = Counter((case.attempts, case.passes) for case in cases.values())
    attempts = sum(n * count for (n, _), count in outcomes.items()) + errors.total()
    passed = sum(c * count for (_, c), count in outcomes.items())
    planned = len(cases) + sum(name not in cases for name in errors)
    rate = passed / attempts if attempts else 0.0
    low, high = wilson(rate, planned)
    k = min((n for n, _ in outcomes), default=0)
    any_k, all_k = (
        100 * sum(chance(n, c, k) * count for (n, c), count in outcomes.items()) / len(cases) if k > 1 else None
        for chance in (pass_at_k, pass_all_k)
    )
    return Score(
        cases=planned,
        attempts=attempts,
        passed=passed,
        errors=errors.total(),
        pass_rate=100 * rate,
        pass_rate_ci=(100 * low, 100 * high),
        mean_reward=mean(case.mean_reward for case in cases.values()),
        k=k,
        pass_at_k=any_k,
        pass_all_k=all_k,
        flaky=tuple(name for name, case in cases.items() if case.flaky),
    )
