"""Reference agents, which test a task rather than an agent: the oracle runs its solution, and nop does nothing."""

from dataclasses import replace

from fleet.tasks.facts import TrialError
from fleet.tasks.format.task import Step, Task
from fleet.tasks.trial.action_queue import ActionQueue, ActionResult, ExecOptions, ToolResult, bash
from fleet.tasks.trial.agent import AgentOutcome, TrialAgent, process_ending
from fleet.tasks.trial.atif import Trajectory
from fleet.tasks.trial.variables import Variables

_SOLUTION = "/solution/solve.sh"


class OracleDriver(TrialAgent):
    kind = "oracle"
    harbor_name = "oracle"
    uses_profile = False

    def check_task(self, task: Task, variables: Variables) -> None:
        variables.resolve(task.config.solution.env)
        for step in task.steps:
            if "solve.sh" not in step.solution:
                raise TrialError("no_solution", f"the oracle needs {step.folder}solution/solve.sh, and there is none")

    def queue_files(self, actions: ActionQueue, step: Step) -> None:
        actions.copy(step.solution, "/solution", mode=0o755)

    def queue_work(self, actions: ActionQueue, task: Task, step: Step, options: ExecOptions) -> int:
        env = options.env | {"DEBIAN_FRONTEND": "noninteractive"} | actions.variables.resolve(task.config.solution.env)
        keep = ("agent/oracle.txt", "agent/oracle-stderr.txt")
        return actions.command(
            "run", "the oracle", replace(options, env=env), bash(_SOLUTION), step.agent.timeout_s, keep=keep
        )

    def read_work(self, result: ActionResult, step: Step, trajectory: Trajectory) -> AgentOutcome:
        output = ToolResult(content=result.stdout + result.stderr, exit_code=result.exit_code)
        trajectory.ran_script(_SOLUTION, output, result.started)
        return AgentOutcome(result.stdout.strip(), process_ending(result, step))


class NopDriver(TrialAgent):
    kind = "nop"
    harbor_name = "nop"
    uses_profile = False

    def queue_work(self, actions: ActionQueue, task: Task, step: Step, options: ExecOptions) -> int:
        return actions.add("remove", paths=[])

    def read_work(self, result: ActionResult, step: Step, trajectory: Trajectory) -> AgentOutcome:
        trajectory.say("agent", "", result.started, llm_call_count=0)
        return AgentOutcome(None, None)
