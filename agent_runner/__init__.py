"""What is pushed to each host. Standard library only, Python 3.8+, and nothing from `fleet`."""

import sys
import zipimport


class _CompileOnce(zipimport.zipimporter):
    """The standard importer compiles each module twice: the first time only to learn its file's name."""

    def get_filename(self, fullname: str) -> str:
        stem = f"{self.archive}/{self.prefix}{fullname.rpartition('.')[2]}"
        return f"{stem}/__init__.py" if self.is_package(fullname) else f"{stem}.py"


if isinstance(sys.modules[__name__].__loader__, zipimport.zipimporter):
    sys.path_hooks.insert(0, _CompileOnce)
