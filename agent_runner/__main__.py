"""`python3 runner.pyz FOLDER` serves one call from standard input."""

import sys

from agent_runner.rpc import main

main(sys.argv[1])
