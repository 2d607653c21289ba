"""Find and parse Lore's decision files.

YAML is read only as far as its nodes. So an id such as 0123e45 stays the text that was typed, no
tag builds an object, and an alias is never expanded.
"""

import os
import re
from collections.abc import Iterator

import yaml
from msgspec import Struct

from lorepipe.capture.drafts import DraftFault, excerpt
from lorepipe.errors import MESSAGE_LIMIT, LorepipeError
from lorepipe.files import relative_to
from lorepipe.text import decode_file, decode_path
from lorepipe.wire import Gap

_CORE_TAGS = "null bool int float timestamp value merge str seq map"
_PLAIN_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in _CORE_TAGS.split())
_PROSE = ("commit_hash", "summary", "why")
_LISTS = ("alternatives_rejected", "constraints", "symbols", "files")

_NAME = ".lore"
_TIERS = ("decisions", "staging")  # The settled word on a commit comes first.


class UnusableError(LorepipeError):
    """One file cannot be imported, which is no reason to stop."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(detail)
        self.fault = DraftFault(reason, detail)


class LoreDecision(Struct, kw_only=True):
    """The fields of one decision file."""

    commit_hash: str
    summary: str
    why: str
    alternatives_rejected: list[str]
    constraints: list[str]
    symbols: list[str]
    files: list[str]
    unknown_fields: list[str]


def find_folder(given: str | None, root: str | None) -> str:
    """Return the folder named, or the `.lore` in it. By default, the nearest up to `root`."""
    if given is not None:
        if not os.path.isdir(given):
            raise LorepipeError(f"{given or 'an empty name'} is not a folder; name Lore's {_NAME}")
        inner = os.path.join(given, _NAME)
        return inner if os.path.isdir(inner) else given
    place = os.getcwd()
    while not os.path.isdir(found := os.path.join(place, _NAME)):
        if place in (root, os.path.dirname(place)):
            raise LorepipeError(f"no {_NAME} folder is here or above; name it: --from-lore DIR")
        place = os.path.dirname(place)
    return relative_to(found, os.curdir)


def list_files(folder: str) -> Iterator[str | Gap]:
    """Yield the files of a `.lore` folder, or of one of its decision folders."""
    tiers = [path for tier in _TIERS if os.path.isdir(path := os.path.join(folder, tier))]
    parts = os.path.abspath(folder).split(os.sep)
    if not tiers and parts[-1] != _NAME:
        if set(_TIERS).isdisjoint(parts) and not any(map(is_yaml, os.listdir(folder))):
            raise LorepipeError(f"{folder} holds no decisions or staging; name Lore's {_NAME}")
        tiers = [folder]
    for tier in tiers:
        failures: list[OSError] = []
        # A branch's name may hold slashes, so staging has any depth.
        for place, _, names in sorted(os.walk(tier, onerror=failures.append)):
            yield from (os.path.join(place, name) for name in sorted(names) if name[0] != ".")
        for error in failures:
            yield Gap("unreadable-folder", f"{format_path(error.filename)}: {error.strerror}")


def read_decision(path: str) -> LoreDecision:
    """Parse a decision file. Without a `commit_hash`, the file's name is used."""
    fields = _fields(_compose(_read_text(path)))
    if fields.keys().isdisjoint((*_PROSE, *_LISTS)):
        raise UnusableError("not-a-decision", "it has none of Lore's fields, such as summary")
    said = {name: _text(fields[name], name) if name in fields else "" for name in _PROSE}
    listed = {name: _items(fields[name], name) if name in fields else [] for name in _LISTS}
    commit = said["commit_hash"] or os.path.splitext(os.path.basename(path))[0]
    if not re.fullmatch(r"[0-9a-fA-F]{4,64}", commit):
        raise UnusableError(
            "unknown-commit", f"{excerpt(commit)} is not a commit's id; put one in commit_hash"
        )
    return LoreDecision(
        commit_hash=commit.lower(),
        summary=said["summary"],
        why=said["why"],
        **listed,
        unknown_fields=sorted(fields.keys() - {*_PROSE, *_LISTS}),
    )


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def format_path(path: str) -> str:
    """Return a path as it is shown in messages."""
    return decode_path(os.fsencode(os.path.normpath(path)))


def _read_text(path: str) -> str:
    if not os.path.isfile(path):
        raise UnusableError("unreadable", "it is a broken link, or not a regular file")
    try:
        with open(path, "rb") as file:
            raw = file.read(MESSAGE_LIMIT.size + 1)
    except OSError as error:
        raise UnusableError("unreadable", error.strerror or "it cannot be read") from None
    if len(raw) > MESSAGE_LIMIT.size:
        raise UnusableError("oversized", f"it is over {MESSAGE_LIMIT}; shorten it")
    # YAML forbids a tab even on a line that holds nothing else.
    return re.sub(r"(?m)^[ \t]++$", "", decode_file(raw))


def _compose(text: str) -> yaml.Node:
    try:
        # The loader in C is faster, but deep nesting overflows its stack.
        documents = [n for n in yaml.compose_all(text, yaml.SafeLoader) if not _is_null(n)]
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UnusableError("bad-yaml", f"it is not YAML{line}: {error.problem}") from None
    except (yaml.YAMLError, ValueError, OverflowError):
        raise UnusableError("bad-yaml", "it holds a character that YAML forbids") from None
    except RecursionError:
        raise UnusableError("bad-yaml", "it is nested too deeply") from None
    if len(documents) != 1:
        detail = "it holds several documents; give each a file" if documents else "it is empty"
        raise UnusableError("not-a-decision", detail)
    root: yaml.Node = documents[0]
    return root


def _fields(root: yaml.Node) -> dict[str, yaml.Node]:
    if not isinstance(root, yaml.MappingNode):
        raise UnusableError("not-a-decision", "it is not a mapping of fields, such as summary")
    fields: dict[str, yaml.Node] = {}
    for key, value in root.value:
        name = _name(key)
        if name in fields:
            raise _malformed(key, f"{excerpt(name)} is given twice; keep one")
        fields[name] = value
    return fields


def _items(node: yaml.Node, field: str) -> list[str]:
    """Read a field as a list of texts. A single value counts as a list of one."""
    _check_tag(node, field)
    members = dict.fromkeys(node.value) if isinstance(node, yaml.SequenceNode) else [node]
    items: dict[str, None] = {}
    size = 0
    for item in (item for member in members for item in _pieces(member, field)):
        items[item] = None
        if (size := size + len(item)) > MESSAGE_LIMIT.size:
            raise UnusableError("oversized", f"aliases take {field} over {MESSAGE_LIMIT}")
    return list(filter(None, items))


def _pieces(node: yaml.Node, field: str) -> Iterator[str]:
    """Yield a list item's text, even if an unquoted colon made it a mapping to YAML."""
    if not isinstance(node, yaml.MappingNode):
        yield _text(node, field)
        return
    _check_tag(node, field)
    is_ruling = field == "alternatives_rejected"
    named = {_name(key): value for key, value in node.value} if len(node.value) <= 2 else {}
    option = named.pop("option", None) or named.pop("alternative", None)
    if is_ruling and option and named.keys() <= {"reason"}:
        yield " → ".join(_text(each, field) for each in (option, *named.values()))
        return
    for key, value in node.value:
        before, after = _text(key, field), _text(value, field)
        is_split = is_ruling and "→" not in before + after
        yield f"{before}{' →' if is_split else ':'} {after}".rstrip()


def _name(key: yaml.Node) -> str:
    return _text(key, "a field's name").lower().replace("-", "_").replace(" ", "_")


def _text(node: yaml.Node, field: str) -> str:
    _check_tag(node, field)
    if not isinstance(node, yaml.ScalarNode):
        raise _malformed(node, f"{field} holds a list or mapping where text belongs; quote it")
    return "" if _is_null(node) else str(node.value).strip()


def _is_null(node: yaml.Node) -> bool:
    return node.tag.endswith(":null")


def _check_tag(node: yaml.Node, field: str) -> None:
    if node.tag not in _PLAIN_TAGS:
        raise _malformed(node, f"{field} has a YAML tag; write plain text")


def _malformed(node: yaml.Node, detail: str) -> UnusableError:
    return UnusableError("malformed-field", f"on line {node.start_mark.line + 1}, {detail}")
