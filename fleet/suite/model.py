"""A suite once it has been read and validated."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import Field

from fleet.record import Record
from fleet.results.config import FORMAT_VERSION, ModalityName


class Case(Record):
    """What the cases of every modality have."""

    id: str
    category: str | None = None
    priority: str | None = None
    metadata: dict[str, Any] = Field(default_factory=dict)


CaseT_co = TypeVar("CaseT_co", bound=Case, covariant=True)


@dataclass(frozen=True)
class Suite(Generic[CaseT_co]):
    path: Path
    """Its file or folder."""
    modality: ModalityName
    cases: Sequence[CaseT_co]
    sha256: str
    """Covers the cases and every file that they use."""
    files: Mapping[str, Path] = field(default_factory=dict)
    """Every file that a frozen copy needs, by its path inside that copy."""
    options: Any = None
    """The modality's own suite-level fields, such as a corpus."""
    file_hashes: Mapping[str, str] = field(default_factory=dict)
    """The SHA-256 that each of `files` had when it was read. Empty if the suite has `reload`."""
    reload: "Callable[[Path], Suite[CaseT_co]] | None" = None
    """Loads a copy of the suite. Set it if cases hold paths other than as an `Asset`, as Harbor tasks do."""
    format_version: int = FORMAT_VERSION
    """The results format whose rules it was read by. Its frozen copy must be loaded with the same one."""
