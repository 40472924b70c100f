"""From command-line words and files to the fields of requests. Bad input raises ValueError."""

import json
import tomllib
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from grape_client.client import Study
from grape_client.replies import Json


def read_document(path: Path) -> Json:
    """Return the object in a JSON file, or in a TOML file if `path` has any other suffix."""
    parse = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    try:
        document = parse(path.read_text(encoding="utf-8-sig"))
        json.dumps(document)  # TOML has dates and times, and JSON does not
    except (ValueError, TypeError) as error:
        raise ValueError(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise ValueError(f"{path}: expected an object with fields, got a {type(document).__name__}")
    return document


def parse_number(text: str) -> float:
    """Return `text` as a number with a decimal point."""
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"'{text}' is not a number; write it like -1.5e-3") from None


def parse_pairs(pairs: Iterable[str], *, split_at_last: bool = False) -> dict[str, str]:
    """Return words like NAME=VALUE as a dictionary. With `split_at_last` the name may hold "=", else the value may."""
    parsed: dict[str, str] = {}
    for pair in pairs:
        name, separator, value = pair.rpartition("=") if split_at_last else pair.partition("=")
        if not (name and separator):
            raise ValueError(f"expected NAME=VALUE, got '{pair}'")
        if name in parsed:
            raise ValueError(f"'{name}' is given twice")
        parsed[name] = value
    return parsed


def _parse_value(text: str) -> Any:
    """Return `text` as JSON or as a number like .5, or else unchanged, so that the server names the field at fault."""
    for parse in (json.loads, float):
        try:
            return parse(text)
        except ValueError:
            continue
    return text


def parse_settings(study: Study, pairs: Sequence[str]) -> Json | None:
    """Return `pairs` as params, or None if there are none. A choice's text stays text, even if it is like a number."""
    if not pairs:
        return None
    choices = {parameter["name"]: parameter.get("values", []) for parameter in study.info()["parameters"]}
    texts = parse_pairs(pairs)
    return {name: text if text in choices.get(name, []) else _parse_value(text) for name, text in texts.items()}


def parse_numbers(words: Sequence[str]) -> float | dict[str, float] | None:
    """Return one number, or a number for each NAME=NUMBER, or None if there are no `words`."""
    if len(words) == 1 and "=" not in words[0]:
        return parse_number(words[0])
    return {name: parse_number(text) for name, text in parse_pairs(words, split_at_last=True).items()} or None


def parse_result_fields(study: Study, options: Namespace) -> Json:
    """Return the fields of a tell or a correction that `options` gives."""
    fields: Json = {
        "params": parse_settings(study, options.set),
        "candidate": options.candidate,
        "sem": parse_numbers(options.sem),
        "note": options.note,
    }
    if options.result in (["failed"], ["abandoned"], ["pruned"]):
        fields["status"] = options.result[0]
    else:
        numbers = parse_numbers(options.result)
        fields["values" if isinstance(numbers, dict) else "value"] = numbers
    if options.data is not None:
        try:
            fields["data"] = json.loads(options.data)
        except ValueError as error:
            raise ValueError(f"--data: not JSON: {error}") from None
    return omit_unset(fields)


def parse_edit_fields(options: Namespace) -> Json:
    """Return the fields of an edit, from the file and the flags of `options`."""
    fields = omit_unset({"paused": options.paused})
    if options.budget is not None:
        fields["budget"] = None if options.budget == "none" else parse_number(options.budget)
    for field, pairs in [("parameters", options.parameter), ("outcomes", options.outcome)]:
        changes: dict[str, Json] = {}
        for path, text in parse_pairs(pairs).items():
            name, _, attribute = path.rpartition(".")
            if not name:
                raise ValueError(f"expected NAME.FIELD=VALUE, got '{path}={text}'")
            changes.setdefault(name, {"name": name})[attribute] = _parse_value(text)
        fields |= {field: list(changes.values())} if changes else {}
    document = read_document(options.file) if options.file else {}
    if repeated := sorted(fields.keys() & document.keys()):
        raise ValueError(f"{repeated[0]}: given both in {options.file} and as a flag")
    if not fields | document:
        raise ValueError("nothing to change; give a file or a flag such as --budget")
    return fields | document


def omit_unset(fields: Json) -> Json:
    """Return the `fields` that are not None."""
    return {name: value for name, value in fields.items() if value is not None}
