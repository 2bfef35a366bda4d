namespace: fleet
name: bench
version: 0.2.0
description: The plug-ins through which fleet reaches its hosts. They need the Python package fleet-bench.
readme: README.md
authors: [fleet]
license: [GPL-3.0-or-later]
