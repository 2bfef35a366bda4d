# `make demo` and `make test` each do their own set-up. docs/contributing.md lists the parts.

ifndef PYTHON
PYTHON := $(shell for p in python3 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
endif
ifeq ($(PYTHON),)
$(error Python 3.11 or later is needed. Install it, or name it: make PYTHON=/path/to/python)
endif

MAKEFLAGS += --no-print-directory
export PATH := $(CURDIR)/.venv/bin:$(PATH)
BIN := .venv/bin
PYTEST := -m pytest -q -rsfE --durations=5
PYTHON38 := .venv/python3.8/bin/python
LAB := $(shell [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null && echo tests/lab/run --)

SETUP := setup-lab setup-tools setup-python38 setup-oldest setup-newest

# What runs again on the oldest and the newest dependencies: Ansible's plug-ins and a whole run on both, and on the
# oldest a quick use of each other library.
TESTS_newest := tests/hosts/test_ansible.py tests/hosts/test_inventory.py tests/hosts/test_playbooks.py \
	tests/engine/test_bench.py::test_a_dead_host_is_named_and_the_others_go_on
TESTS_oldest := $(filter-out %/test_playbooks.py,$(TESTS_newest)) \
	tests/hosts/test_playbooks.py::test_a_playbook_runs_on_the_targets_alone_with_their_variables_and_no_key \
	tests/checks/test_judge_and_plugins.py tests/checks/test_structured_checks.py tests/cluster/api/test_client.py \
	tests/modalities/test_speech.py tests/report/test_html.py tests/tasks/test_load.py \
	tests/test_docs.py::test_every_command_has_examples_that_it_accepts \
	tests/test_docs.py::test_help_version_and_completion_load_nothing_heavy \
	tests/test_stored_formats.py::test_format_1_opens_whole

.PHONY: demo test setup $(SETUP) lint types test-unit test-runner test-versions test-oldest test-newest test-lab

demo: .venv/demo.installed
	$(BIN)/fleet demo

# The set-up mostly waits for downloads, so its parts run at once. A failed check does not hide the next one.
test:
	@$(MAKE) -j6 setup
	@$(BIN)/python -m compileall -q fleet agent_runner playbooks
	@$(MAKE) -k lint types test-unit test-runner test-versions test-lab

setup: .venv/dev.installed $(SETUP)

.venv/pyvenv.cfg:
	@$(PYTHON) -m tests.lab.provision venv

.venv/demo.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e '.[demo]'
	@touch $@

.venv/dev.installed: pyproject.toml | .venv/pyvenv.cfg
	$(BIN)/python -m pip install -q -e '.[dev,demo]'
	@touch $@ .venv/demo.installed

$(SETUP): setup-%: | .venv/pyvenv.cfg
	@$(BIN)/python -m tests.lab.provision $*

lint:
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache

types:
	$(BIN)/mypy

test-unit:
	$(BIN)/python $(PYTEST) -n 2 -m 'not lab'

test-runner:
ifneq ($(wildcard $(PYTHON38)),)
	$(PYTHON38) $(PYTEST) -p no:cacheprovider -m 'not lab' tests/agent_runner
else
	@echo "Skipped the runner's tests on Python 3.8: put python3.8 or micromamba on PATH to get them."
	@test "$$FLEET_REQUIRE_ALL" != 1
endif

test-versions:
	@$(MAKE) -k -j2 test-oldest test-newest

test-oldest test-newest: test-%:
	@if [ -f .venv/$*/installed ]; then \
		output=$$(.venv/$*/bin/python $(PYTEST) -p no:cacheprovider $(TESTS_$*) 2>&1); status=$$?; \
		printf 'On the %s dependencies:\n%s\n' $* "$$output"; exit $$status; \
	else \
		echo "Skipped the tests on the $* dependencies: \`make setup-$*\` says what is missing."; \
		test "$$FLEET_REQUIRE_ALL" != 1; \
	fi

# Tests in one lab share its containers, so two labs take half of the files each.
test-lab:
	@$(MAKE) -k -j2 test-lab-1 test-lab-2

test-lab-%:
	@echo "Lab tests, part $* of 2"
	@output=$$($(LAB) $(BIN)/python $(PYTEST) -m lab --part $*/2 tests 2>&1); status=$$?; \
		printf '%s\n' "$$output"; exit $$status
