#!/bin/bash
if python3 -c 'from typing import override' 2> /dev/null; then
    exec rewardkit /tests
fi
# A sandbox may have Python 3.11 in place of the image's 3.12. This decorator is all that RewardKit misses there.
exec python3 -P -c '
import typing, typing_extensions
typing.override = typing_extensions.override
from rewardkit.__main__ import main
main()' /tests
