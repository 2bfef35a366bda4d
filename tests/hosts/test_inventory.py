"""An inventory is read as Ansible reads it, or refused where that is not what was meant."""

import re
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.agents.profile import profile_of
from fleet.cluster.discovery import find_hosts
from fleet.errors import InputError
from fleet.hosts.ansible import Ansible, default_inventory
from fleet.hosts.inventory_files import check_ini, check_names, check_yaml
from fleet.hosts.templates import TEXT_VARIABLES, is_template
from fleet.results.config import Selection

USED = ("vmid", "fleet_model", "fleet_template", *TEXT_VARIABLES)
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("ANSIBLE_CONFIG", "ANSIBLE_INVENTORY"):
        monkeypatch.delenv(name, raising=False)


def read(files, inventory=None):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(content)
    with Ansible(default_inventory(inventory)) as ansible:
        return ansible.inventory()


PLUGIN = """
from ansible.plugins.inventory import BaseInventoryPlugin
DOCUMENTATION = "name: own"
class InventoryModule(BaseInventoryPlugin):
    NAME = "own"
    def verify_file(self, path):
        return path.endswith(".own")
    def parse(self, inventory, loader, path, cache=True):
        inventory.add_host("found", inventory.add_group("agents"))
        inventory.set_variable("found", "proxmox_vmid", 201)
        inventory.add_host("listed-twice")
        inventory.set_variable("listed-twice", "proxmox_vmid", 200)
"""


def test_ansible_cfg_gives_the_inventories_their_plug_ins_and_the_precedence():
    inventory = read(
        {
            "ansible.cfg": "[defaults]\ninventory = site/hosts.yml, site/cluster.own, gone\ninventory_plugins = own\n"
            "precedence = groups_inventory, all_inventory\n[inventory]\nenable_plugins = own, yaml\n",
            "own/own.py": PLUGIN,
            "site/cluster.own": "",
            "site/hosts.yml": "all: {vars: {fleet_endpoint: all}}\nagents:\n  vars: {fleet_endpoint: group}\n  hosts:\n"
            "    a: &base {vmid: 200, proxmox_vmid: 999, fleet_model: small}\n    b: {<<: *base, fleet_model: large}\n",
        }
    )
    assert {name: host.vars for name, host in inventory.hosts.items()} == {
        "a": {"vmid": 200, "fleet_model": "small", "fleet_endpoint": "all"},
        "b": {"vmid": 200, "fleet_model": "large", "fleet_endpoint": "all"},
        "found": {"vmid": 201, "fleet_endpoint": "all"},
        "listed-twice": {"fleet_endpoint": "all"},
    }
    assert default_inventory(default_inventory(None)) == default_inventory(None)


def test_inventory_hosts_yml_comes_before_ansible_cfg_and_only_group_vars_beside_it_count():
    files = {
        "inventory/hosts.yml": "agents: {hosts: {a: }, vars: {fleet_model: group}}",
        "inventory/group_vars/all.yml": "fleet_endpoint: beside",
        "inventory/group_vars/agents.yml": "fleet_endpoint: group",
        "group_vars/all.yml": "fleet_system_prompt: of a playbook here",
        "ansible.cfg": "[defaults]\ninventory = ansible.cfg\nrun_vars_plugins = start\n",
    }
    assert read(files).hosts["a"].vars == {"fleet_model": "group", "fleet_endpoint": "group"}


def test_templates_are_rendered_and_other_braces_are_never_run_or_changed():
    prompts = {
        "file": "\"{{ lookup('file', 'prompt.txt') }}\"",
        "variable": "I am {{ inventory_hostname }}, {{ tone | upper }}.",
        "raw": "Be {{ tone }} {% raw %}{{ tone }}{% endraw %}",
        "unsafe": "!unsafe \"{{ lookup('pipe', 'touch ran') }}\"",
        "stray": "'Fill {{ groups }} and {{ query }} as {{\"a\": 1}} {# b #}'",
        "mixed": "'Be {{ tone }} {# b #}'",
        "typo": "Be {{ tones }}",
        "broken": "Be {{ tone",
    }
    hosts = "".join(f"    {name}:\n      fleet_system_prompt: {prompt}\n" for name, prompt in prompts.items())
    shared = "{tone: terse, heat: 0.5, fleet_params: {temperature: '{{ heat }}'}, fleet_model: '{{ ansible_host }}'}"
    inventory = read(
        {
            "inventory/hosts.yml": f"agents:\n  vars: {shared}\n  hosts:\n{hosts}",
            "prompt.txt": "Say {{ lookup('pipe', 'touch ran') }}\n",
            **{f"inventory/host_vars/{name}": "ansible_host: a.example" for name in prompts},
        }
    )
    profiles = {name: profile_of(inventory.hosts[name].vars)[0] for name in list(prompts)[:5]}
    assert {name: profile.system_prompt for name, profile in profiles.items()} == {
        "file": "Say {{ lookup('pipe', 'touch ran') }}",
        "variable": "I am variable, TERSE.",
        "raw": "Be terse {{ tone }}",
        "unsafe": "{{ lookup('pipe', 'touch ran') }}",
        "stray": 'Fill {{ groups }} and {{ query }} as {{"a": 1}} {# b #}',
    }
    assert profiles["file"].params == {"temperature": 0.5}
    assert not Path("ran").exists()
    for name in ("mixed", "typo", "broken"):
        with pytest.raises(InputError, match=r"fleet_system_prompt cannot be rendered.*!unsafe"):
            profile_of(inventory.hosts[name].vars)

    (local,) = find_hosts(Selection(local=1), inventory)
    with pytest.raises(InputError, match=r"fleet_model cannot be rendered.*ansible_host"):
        profile_of(local.vars)
    assert profile_of(local.vars, model="given")[0].model == "given"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{ tone }} {{ query }}", "query is undefined"),
        ("{{ tone }} {{ 7 * 7 }}", "name no variable"),
        ("{{ tone }} ${#list}", "not a valid template"),
        ("{{ persona }}", "undefined for this host"),
        ("{{ lookup('env', 'FLEET_API_KEY') }}", "not given"),
    ],
)
def test_braces_that_could_be_either_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        is_template(text, {"tone"}, {"tone", "persona"})


@seeded
@given(st.lists(st.sampled_from(["{{", "}}", "{%", "%}", "{#", "#}", " ", "name", "7", "'a'", ".", "(", "|", "if"])))
def test_braces_that_name_nothing_of_the_inventory_s_are_text(pieces):
    assert not is_template("".join(pieces), {"tone"}, {"tone"})


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"hosts": "agents:\n  hosts:\n    a: {vmid: 0200}\n"}, r"hosts, line 3: .*0200 in vmid as the number 128"),
        ({"hosts": "[agents]\na fleet_command=agent #12\n"}, "hosts, line 2: fleet_command is cut short"),
        ({"hosts": "all:\n  vars:\n    fleet_model:\u00a0large\n"}, "no-break space"),
        (
            {"hosts": "a fleet_system_prompt='{{ role }}'", "host_vars/a/main.yml": "role: Handle ticket #12\n"},
            r"main\.yml, line 1: role is cut short",
        ),
    ],
)
def test_every_file_of_an_inventory_is_checked(files, message):
    with pytest.raises(InputError, match=message):
        read(files, Path("hosts"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("fleet_template: 0x10", "number 16"),
        ("fleet_params: {seed: 010}", "number 8"),
        ("fleet_command: [sleep, 1:30]", "number 90"),
        ("n: &n 0200\nvmid: *n", "number 128"),
        ("fleet_params: {stop: [no]}", "true or false"),
        ("fleet_system_prompt: What is wrong in ticket #12?", "cut short by a `#`"),
        ("fleet_system_prompt: Use # for headings", "cut short by a `#`"),
        ("fleet_system_prompt: # Role", "cut short by a `#`"),
        ("fleet_system_prompt: Über\r\n  alles  #1\r\n", "cut short by a `#`"),
        ("fleet_setup:\n  - echo #1", "line 2: fleet_setup is cut short"),
        ("a: {fleet_system_prompt: Be brief, and kind}", "cut short by a comma"),
        ("a: {vmid:200}", "a space"),
        ("a: 1\na: 2", "duplicate"),
        ("all: {children: {agents: {fleet_model: a}}}", "under `vars:`"),
    ],
)
def test_yaml_that_would_be_misread_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        check_yaml(text, "hosts.yml", USED, TEXT_VARIABLES, is_inventory=True)


@pytest.mark.parametrize(
    "text",
    [
        "fleet_system_prompt: Be brief.  # A comment.",
        "fleet_system_prompt: 'Ticket #12' # A comment.",
        "fleet_system_prompt: |\n  # Role #1\n",
        "fleet_system_prompt: Write C#\n# A comment.",
        "fleet_params:\n  temperature: 0.2 #cold\n  logprobs: yes",
        "fleet_model: a #b\nmode: 0644",
        "agents: {hosts: {a, b}}",
    ],
)
def test_yaml_that_means_what_it_says_is_kept(text):
    assert check_yaml(text, "hosts.yml", USED, TEXT_VARIABLES, is_inventory=True)


@seeded
@given(st.text("ab #,:1\té", min_size=1).map(str.strip), st.sampled_from(["{}: {}", "{{{}: {}}}"]))
def test_an_unquoted_prompt_is_whole_or_refused(prompt, form):
    text = form.format("fleet_system_prompt", prompt)
    try:
        parsed = yaml.safe_load(text)
        check_yaml(text, "a.yml", USED, TEXT_VARIABLES, is_inventory=False)
    except (yaml.YAMLError, InputError):
        return
    value = parsed["fleet_system_prompt"]
    if isinstance(value, str) and len(parsed) == 1:
        assert re.fullmatch(r"\s*,?|(\s{2,}|\t)#+(\s.*)?", prompt.removeprefix(value))


@pytest.mark.parametrize(
    ("line", "is_cut"),
    [
        ("a fleet_system_prompt=ticket#12", True),
        ("a fleet_model=b#c", True),
        ("a x='#' fleet_command=agent # x", True),
        ("a fleet_command=agent  # A comment.", False),
        ("a fleet_system_prompt='ticket #12' #comment", False),
        ("a fleet_command=agent vmid=200 # A comment.", False),
        ("[agents:vars]\nfleet_system_prompt=ticket #12", False),
    ],
)
def test_a_comment_on_a_host_s_line_in_an_ini_file(line, is_cut):
    if is_cut:
        with pytest.raises(InputError, match="cut short"):
            check_ini(line, "hosts", TEXT_VARIABLES)
    else:
        assert check_ini(line, "hosts", TEXT_VARIABLES) is None


@pytest.mark.parametrize("line", ["fleet_model=large # A comment.", "fleet_system_prompt=Be brief.  ; A comment."])
def test_a_comment_that_would_join_a_value_in_an_ini_file_is_refused(line):
    with pytest.raises(InputError, match=r"line 2: the comment after fleet_\w+ would be part"):
        check_ini(f"[all:vars]\n{line}", "hosts", TEXT_VARIABLES)


@pytest.mark.parametrize("name", ["FLEET_MODEL", "VMID", "\u00a0fleet_model", "fleet_model:hidden"])
def test_a_name_that_is_nearly_one_of_fleet_s_is_refused(name):
    with pytest.raises(InputError, match="lower case") as raised:
        check_names({name, "vmids", "other"})
    assert "hidden" not in str(raised.value)


@pytest.mark.parametrize("line", ["a ansible_password='hidden", "a x=1 hidden", "[all:vars]\nhidden"])
def test_a_broken_ini_line_is_not_quoted_in_the_error_or_the_log(line, caplog):
    caplog.set_level("INFO")
    with pytest.raises(InputError, match=r"hosts\.ini") as raised:
        read({"hosts.ini": line}, Path("hosts.ini"))
    assert "hosts.ini" in caplog.text and "hidden" not in str(raised.value) + caplog.text
