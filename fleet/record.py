"""The base of every stored record."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    # Validators are built on first use, so a command pays only for the models that it touches.
    model_config = ConfigDict(frozen=True, defer_build=True, protected_namespaces=(), allow_inf_nan=False)
