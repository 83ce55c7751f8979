"""Checked changes to an algorithm's frozen config."""

import dataclasses
import numbers
import typing
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from da_tracker import presets
from da_tracker.errors import TrackerError, unknown

_TRUTH = {"true": True, "yes": True, "on": True, "1": True, "false": False, "no": False, "off": False, "0": False}


def within[Number: (int, float)](default: Number, low: float, high: float) -> Number:
    """A dataclass field with inclusive limits."""
    return dataclasses.field(default=default, metadata={"limits": (low, high)})


def changed[Config](config: Config, settings: Mapping[str, object]) -> Config:
    """A copy of the dataclass `config`. Values may be text, as they come from a command line."""
    fields = {field.name: field for field in dataclasses.fields(typing.cast(Any, config))}
    for name in settings:
        if name not in fields:
            raise unknown("setting", name, fields)
    values = {name: _checked(fields[name], value) for name, value in settings.items()}
    return dataclasses.replace(typing.cast(Any, config), **values)


def parse_tracker(spec: str, shared: Iterable[str] = ()) -> dict[str, Any]:
    """`Tracker`'s arguments from NAME[,SETTING=VALUE...]. Its own settings override the `shared` ones."""
    name, *own = spec.split(",")
    name, settings = name.strip().lower(), {}
    for assignment in (*shared, *own):
        key, equals, value = assignment.partition("=")
        if not equals:
            raise TrackerError(f"setting {assignment!r} has no value: write name=value")
        settings[key.strip().lower().replace("-", "_")] = value.strip()
    changed(presets.config_of(name), settings)
    return {"name": name, **settings}


def _checked(field: dataclasses.Field[Any], value: object) -> object:
    text = str(value).lower()
    if typing.get_origin(field.type) is Literal:
        if text not in typing.get_args(field.type):
            raise unknown(field.name, value, typing.get_args(field.type))
        return text
    if field.type is bool:
        if text not in _TRUTH:
            raise TrackerError(f"setting {field.name} must be true or false, not {value!r}")
        return _TRUTH[text]
    if field.type is str:
        return str(value)
    low, high = field.metadata["limits"]
    try:
        number = float(value) if isinstance(value, numbers.Real | str) else None
    except ValueError:
        number = None
    if number is None or not low <= number <= high or (field.type is int and not number.is_integer()):
        kind = "whole number" if field.type is int else "number"
        raise TrackerError(f"setting {field.name} must be a {kind} from {low:g} to {high:g}, not {value!r}")
    return int(number) if field.type is int else number
