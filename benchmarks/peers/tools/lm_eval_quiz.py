"""The suite in $QUIZ as an lm-eval task. As a script: lm_eval_quiz.py URL CONCURRENCY OUT, through its Python API."""

import json
import os
import sys
from pathlib import Path


def load(**_):
    import datasets

    cases = json.loads(Path(os.environ["QUIZ"]).read_text())
    rows = [{"prompt": case["prompt"], "target": case["expected_contains"][0]} for case in cases]
    return {"test": datasets.Dataset.from_list(rows)}


def score(doc, results):
    return {"contains": float(doc["target"] in results[0])}


if __name__ == "__main__":
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    url, concurrency, out = sys.argv[1:]
    results = simple_evaluate(
        model="local-chat-completions",
        model_args={"model": "mock", "base_url": f"{url}/chat/completions", "num_concurrent": int(concurrency)},
        tasks=["quiz"],
        task_manager=TaskManager(include_path=str(Path(__file__).parent), include_defaults=False),
        apply_chat_template=True,
        log_samples=True,
        bootstrap_iters=0,
    )
    Path(out).write_text(json.dumps(results, default=str))
    sys.exit(results["results"]["quiz"]["contains,none"] != 1)
