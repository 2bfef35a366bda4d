#!/bin/sh
# Harbor itself must accept the shipped tasks, and a job that fleet has just written. It gets an environment of its own.
set -eu
cd "$(dirname "$0")/.."
export HARBOR_TELEMETRY=0 LITELLM_LOCAL_MODEL_COST_MAP=True
harbor=${HARBOR_ENV:-${XDG_CACHE_HOME:-$HOME/.cache}/fleet-harbor-0.26.0}

if [ ! -x "$harbor/bin/harbor" ]; then
    for python in "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.12.*/bin/python python3.12 ""; do
        "$python" -c '' 2> /dev/null && break
    done
    [ -n "$python" ] || { echo "Harbor needs Python 3.12. Put python3.12 on PATH." >&2; exit 1; }
    "$python" -m venv "$harbor"
    "$harbor/bin/pip" install --quiet uv
    UV_SYSTEM_CERTS=1 "$harbor/bin/uv" pip install --quiet -p "$harbor/bin/python" harbor==0.26.0 harbor-rewardkit==0.2.3
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/tasks"
cp -r suites/agent-ops/mend-service suites/agent-ops/restore-backup suites/agent-ops/rotate-token "$work/tasks"
PYTHONPATH=. .venv/bin/python .ci/harbor/write_jobs.py "$work"
"$harbor/bin/python" .ci/harbor/accept.py suites/agent-ops "$work"
