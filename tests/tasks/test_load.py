import random

import pytest

from fleet.errors import InputError
from fleet.suite.freeze import freeze
from fleet.tasks.format.dockerfile import CopyInstruction, RunInstruction
from fleet.tasks.format.load import is_task_folder, load_tasks
from tests.support.tasks import OFFLINE, write_task


def case_of(folder):
    (case,) = load_tasks(folder).cases
    return case


def image_of(folder):
    return case_of(folder).task.environment.image


def test_a_frozen_copy_is_the_same_suite(tmp_path):
    for name in ("b", "group/a"):
        (write_task(tmp_path / "tasks" / name) / "environment/empty").mkdir()
    suite = load_tasks(tmp_path / "tasks")
    assert [case.id for case in suite.cases] == ["b", "a"]
    assert load_tasks(freeze(suite, tmp_path / "copy").path).sha256 == suite.sha256
    (tmp_path / "tasks/b/tests/test.sh").write_text("true")
    assert load_tasks(tmp_path / "tasks").sha256 != suite.sha256
    assert not is_task_folder(tmp_path / "tasks/b/tests")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_read_the_same(write, encoding):
    folder = write(
        dockerfile="RUN a \\\n  b\nENV X=é\n", files={"instruction.md": "<!-- canary 1 -->\n\nDo é.\nNow.\n"}
    )
    clean = case_of(folder)
    for name in ("task.toml", "instruction.md", "environment/Dockerfile"):
        (folder / name).write_text((folder / name).read_text(), encoding, newline="\r\n")
    assert case_of(folder).task == clean.task
    assert clean.instruction == "Do é.\nNow."


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"toml": '[environment]\nos = "windows"'}, "Windows"),
        ({"toml": "[environment]\ngpus = 1"}, "GPU"),
        ({"toml": '[[environment.mcp_servers]]\nname = "x"'}, "MCP"),
        ({"toml": '[agent]\nnetwork_mode = "allowlist"'}, "allow-list"),
        ({"toml": '[verifier.environment]\nnetwork_mode = "allowlist"'}, "allow-list"),
        ({"toml": 'artifacts = [{source = "/x", service = "db"}]'}, "sidecar db"),
        ({"toml": 'schema_version = "2.0"'}, "format 2.0"),
        ({"files": {"environment/docker-compose.yaml": ""}}, "sidecars"),
        ({"dockerfile": "FROM ubuntu"}, "several stages"),
        ({"dockerfile": "COPY --from=other /a /b"}, "--from"),
        ({"dockerfile": "RUN --mount=type=secret,id=a true"}, "--mount"),
        ({"dockerfile": "ADD https://files.example/a /a"}, "URL"),
        ({"dockerfile": "ENV A=${B#x}"}, "substitution"),
    ],
)
def test_what_cannot_be_honoured_is_named(write, given, reason):
    case = case_of(write(**given))
    assert case.task is None
    assert reason in case.unsupported


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"toml": "[agent"}, "not valid TOML.*line 1|not valid TOML.*end of document"),
        ({"toml": "[agent]\ntimeout_sec = -1"}, "agent.timeout_sec"),
        ({"toml": "[agent]\ntimeout = 5"}, "Did you mean timeout_sec"),
        ({"toml": "[metadata]\nallowed_mutation = []"}, "Did you mean allowed_mutations"),
        ({"toml": 'artifacts = [{source = "/a", destination = "../a"}]'}, r"without `\.\.`"),
        ({"toml": 'artifacts = [{source = "/a", destination = "/a"}]'}, "relative path"),
        ({"toml": '[[steps]]\nname = ".."'}, "steps.0.name"),
        ({"files": {"task.toml": None}}, "task.toml cannot be read"),
        ({"files": {"tests/test.sh": None}}, "test.sh is missing"),
        ({"files": {"tests/test.sh": "#!/bin/sh\r\n"}}, "Windows line ends"),
        ({"dockerfile": "COPY absent /"}, "line 2: absent is not among"),
        ({"dockerfile": "RNU true"}, "line 2: RNU is not"),
        ({"dockerfile": "RUN <<EOF\ntrue"}, "no line holds EOF"),
    ],
)
def test_a_faulty_task_is_refused(write, given, message):
    with pytest.raises(InputError, match=message):
        load_tasks(write(**given))


def test_a_link_cannot_carry_the_controllers_files_into_a_task(write, tmp_path):
    (tmp_path / "private").write_text("mine")
    folder = write()
    (folder / "environment/data").symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match="is a link"):
        load_tasks(folder)


def test_older_settings_are_read_and_idle_ones_noted(write):
    case = case_of(
        write('version = "1.0"\ncolour = 1\n[environment]\nmemory = "2G"\nstorage = "1G"\nallow_internet = false')
    )
    assert case.task.environment.settings.memory_mb == 2048
    assert not case.task.steps[0].agent.network
    assert [note.split()[0] for note in case.notes] == ["colour", "environment.storage_mb"]


def test_steps_inherit_as_in_harbor(write):
    toml = '[agent]\ntimeout_sec = 7\nuser = 1000\n[verifier]\ntimeout_sec = 8\n[[steps]]\nname = "a"\nmin_reward = 0.5'
    (step,) = case_of(write(toml, files={"steps/a/instruction.md": "Go.", "steps/a/tests/more": ""})).task.steps
    assert (step.agent.timeout_s, step.agent.user, step.verifier.timeout_s) == (7, "1000", 600)
    assert (set(step.tests), step.min_reward) == ({"test.sh", "more"}, {"reward": 0.5})


def test_variables_are_filled_in_as_docker_does(write):
    dockerfile = """\
        ARG V=12
        ARG EARLY=no
        FROM debian:${V}-slim AS only
        ARG V
        ARG LOCAL=l
        ENV A="b c" OLD=$A LITERAL='$V ${V:-x}' D=${UNSET:-d} E=${V:+e} F=$EARLY
        ENV LEGACY $A and $V
        ENV PATH=/opt/bin:$PATH
        WORKDIR /srv
        WORKDIR $LOCAL
        RUN ["echo", "$A"]
    """
    image = image_of(write(files={"environment/Dockerfile": dockerfile}))
    assert (image.base, image.workdir) == ("debian:12-slim", "/srv/l")
    expected = {"A": "b c", "OLD": "", "LITERAL": "$V ${V:-x}", "D": "d", "E": "e", "F": "", "LEGACY": "b c and 12"}
    assert image.env == expected | {"PATH": image.env["PATH"]}
    assert image.env["PATH"].startswith("/opt/bin:/usr/local/sbin:")
    assert (image.steps[-1].argv, image.steps[-1].env["LOCAL"]) == (("echo", "$A"), "l")


def test_here_documents_are_not_read_as_instructions(write):
    dockerfile = """
        ENV N=1
        RUN cat > /a <<'EOF'
        FROM x
        EOF
        COPY <<EOF /b
        "$N" \\$N
        EOF
        RUN cat << "END"

        END
        RUN echo "a <<NOT b" \\

        more
    """
    run, copy, spaced, last = image_of(write(dockerfile=dockerfile)).steps
    assert run.argv[-1] == "cat > /a <<'EOF'\nFROM x\nEOF"
    assert (copy.tree, copy.to, copy.rename) == ({"EOF": b'"1" $N\n'}, "/b", True)
    assert spaced.argv[-1] == 'cat << "END"\n\nEND'
    assert (last.label, last.argv[-1]) == ("Dockerfile line 13 (RUN)", 'echo "a <<NOT b" more')


def test_ignore_files_are_heeded(write):
    files = dict.fromkeys(["environment/a.log", "environment/d/a.log", "tests/notes.md"], "")
    files |= {"environment/.dockerignore": "*.log\nDockerfile", ".harborignore": "*.md"}
    task = case_of(write(dockerfile="COPY . /x", files=files)).task
    assert set(task.environment.image.steps[0].tree) == {".dockerignore", "d", "d/a.log"}
    assert set(task.steps[0].tests) == {"test.sh"}


def test_any_dockerfile_is_read_or_explained(write):
    pieces = (
        "RUN COPY ENV ARG USER SHELL HEALTHCHECK WORKDIR . / a=b $A ${A ${A:-} [ ] \" ' \\ <<E E --chmod=x --retries=x"
    )
    choices, rng = [*pieces.split(), "\n", "\n", "\nCOPY", "\nENV", "\nRUN"], random.Random(6)
    read = 0
    for _ in range(300):
        try:
            case = case_of(write(OFFLINE, " ".join(rng.choices(choices, k=rng.randint(1, 6)))))
        except InputError as error:
            assert "Dockerfile" in str(error)
            continue
        read += bool(
            case.task
            and all(isinstance(step, RunInstruction | CopyInstruction) for step in case.task.environment.image.steps)
        )
    assert read > 30
