"""Reads a decision document, in Markdown or reStructuredText, as Nygard or MADR would write it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from msgspec import Struct

Status = Literal["accepted", "proposed", "retired"]

_STATUSES: dict[Status, str] = {
    "accepted": r"(?:partly|partially) \w+|superseded in part|accepted|approved|adopted|active"
    r"|provisional|implemented|decided|final|done",
    "retired": r"super[sc]eded|deprecated|obsoleted?|replaced|reverted|retired|rejected|withdrawn"
    r"|abandoned|declined|on hold|cancell?ed|not accepted",
    "proposed": r"propos(?:ed|al)|draft|pending|review|discussion|deferred|postponed|open"
    r"|wip|in progress|rfc|not yet",
}
_STATUS_LINE = r"(?im)^[ \t*_|:>-]*+status[*_]*+[ \t]*+[:|][*_]*+[ \t]*+(\S.*)"
_STATUS_COLUMN = r"(?im)^\|.*\bstatus\b.*\n\|[ :|-]++\n(\|.*)"
_FIELD = r"(?im)^[ \t*_:-]*+(?:status|date|deciders|authors?|tags)\b[*_]*+:.*"
_DECISION = (
    r"(?i)(?:the |final |our |architectur(?:e|al) )?(?:decisions?|outcome|resolution)\b(?! driv| m)"
)
_PROPOSAL = r"(?i)(?:chosen |proposed |selected )?(?:proposal|solution|approach|conclusion)s?$"
_OPTIONS = r"(?i)^(?!pros|chosen|selected)(?:[\w/]+ ){0,3}(?:options|alternatives?)(?: \w+){0,2}$"
_REJECTED = r"(?i)rejected|discarded|not chosen"
_CHOSEN = r"(?is)(?:chosen|selected) (?:option|alternative|solution)s?(?: is)?\W*?[: ](.+)"
_MARKED_AS_CHOSEN = (
    r"(?i)[(\[:\u2013\u2014-] ?(?:chosen|selected|accepted|recommended|preferred)\b|✅"
)
_LABEL = (
    r"(?i)(?:(?:option|alternative|solution) #?([a-z]|\d+)\b|(\d{1,3})[.)] )[\s:.)\u2013\u2014-]*"
)
_ASPECT = r"(?i)(?:pros?|cons?|advantages|disadvantages|summary|comparison)\b"
_ITEM = r"(?m)^ {0,1}(?:[-*+]|\d+[.)]|#\.)[ \t]+"
_ADOPTION = (
    r"(?i)(?:^|(?<=[.!;] )|\bwe(?:'ll| will| shall| have| are going to)? |\b(?:decided|agreed) to )"
    r"(?:use|adopt|cho(?:o?se|sen)|select|pick|go(?:ing)? with|implement|decided on)(?:e?d)? "
    r"(.+?)(?:[.;,] |$)"
)
_LEAST_SHARE, _NEAR_THE_BEST = 0.6, 0.25
_STEM = 6  # Enough to take Postgres for PostgreSQL.
_FILLER = frozenset({"a", "an", "the", "use", "using", "to", "of", "for", "and", "we", "will"})


class Option(NamedTuple):
    """Something that a document considered, and what it says against it."""

    name: str
    reason: str


class DecisionDocument(Struct):
    """What a decision document says."""

    title: str
    status: Status
    decision: str
    """Its first paragraphs. Empty if the document has no such section."""
    rejected: list[Option]
    mentions: list[str]
    """What the decision puts in code spans, some of which may be paths."""


class _Section(NamedTuple):
    level: int
    heading: str
    text: str


def read_document(text: str) -> DecisionDocument:
    """Read a document. If we cannot tell which of its options it chose, it rejects none."""
    front = re.match(r"(?s)---\n(.*?)\n---\n", text)
    body = re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text[front.end() :] if front else text)
    sections = _split_sections(_drop_code(body))
    named = re.search(r"(?m)^title: *['\"]?(.+?)['\"]?$", front[1] if front else "")
    title = named[1] if named else next((s.heading for s in sections if s.level), "")
    title = re.sub(r"(?i)^(?:adr[ -]?)?#?\d+[.:)]?[\s:\u2013\u2014-]+|^adr: ", "", title)
    raw = _find_text(sections, _DECISION) or _find_text(sections, _PROPOSAL)
    if len(sections) <= 2:
        # The shortest form is a title, a few fields and the decision in prose.
        raw = re.sub(_FIELD, "", sections[-1].text) if title else ""
    chosen = re.search(_CHOSEN, raw or body)
    decision = _write_opening(chosen[0] if chosen and not raw else raw)
    choice = _write_opening(chosen[1]) if chosen else ""
    return DecisionDocument(
        title=title,
        status=_read_status(front[1] if front else "", sections),
        decision=decision,
        rejected=list(_list_rejected(sections, title, decision, choice)),
        mentions=re.findall(r"`([^`\s]+)`", raw),
    )


def _drop_code(text: str) -> str:
    return re.sub(r"(?ms)^[ \t]*+(`{3,}+|~{3,}+(?=\w)).*?(?:^[ \t]*+\1|\Z)", _keep_rules, text)


def _keep_rules(fence: re.Match[str]) -> str:
    """Drop a fence, unless it is the long underline of a reStructuredText heading."""
    return fence[0] if len(fence[1]) > 5 else ""


def _split_sections(text: str) -> list[_Section]:
    """Cut a text at its headings. An underlined one has the level of its style's first use."""
    heading = (
        r"(?m)^(#{1,6})[ \t]++(\S.*)$"
        r"|^(?:([=~^*#-])\3{2,}+\n[ ]?)?(\w.*|[`*\"].*\w.*)\n([=~^*+#`\"'-])\5{2,}+[ \t]*+$"
    )
    sections, styles, level, name, start = [], list[tuple[str, str]](), 0, "", 0
    for found in re.finditer(heading, text):
        sections.append(_Section(level, name, text[start : found.start()].strip("\n")))
        style = found[3], found[5]
        styles += [style] if found[5] and style not in styles else []
        level = len(found[1]) if found[1] else styles.index(style) + 1
        name, start = _strip_markup(found[2] or found[4]).rstrip("#: "), found.end()
    return [*sections, _Section(level, name, text[start:].strip("\n"))]


def _find_sections(sections: list[_Section], heading: str) -> Iterator[list[_Section]]:
    """Yield each section with such a heading, followed by its subsections. The title is none."""
    for place, section in enumerate(sections):
        is_title = place == 1 and all(other.level > section.level for other in sections[2:])
        if not is_title and re.match(heading, re.sub(r"^[\d.]+ ", "", section.heading)):
            later = (
                n for n in range(place + 1, len(sections)) if sections[n].level <= section.level
            )
            yield sections[place : next(later, None)]


def _find_text(sections: list[_Section], heading: str) -> str:
    found = (part.text for family in _find_sections(sections, heading) for part in family)
    return next((text for text in found if _write_opening(text)), "")


def _read_status(front_matter: str, sections: list[_Section]) -> Status:
    """Return the status that a document states. With none stated, it is accepted."""
    opening = "\n".join([front_matter, *(section.text for section in sections[:2])])
    field = re.search(_STATUS_COLUMN, opening) or re.search(_STATUS_LINE, opening)
    in_heading = (s.heading for s in sections if re.match(r"(?i)status: ", s.heading))
    stated = (family[0].text for family in _find_sections(sections, r"(?i)status$"))
    text = next(stated, "").strip() or (field[1] if field else next(in_heading, ""))
    # What is struck out or not ticked is not the status, and what a link names is another's.
    text = re.sub(r"(?m)~~.*?~~|^.*\[ \].*|\[x\]|(?<!!)\[[^][]*+\]\([^()]*+\)", "", text)
    any_status = "|".join(rf"\b(?P<{status}>{words})\b" for status, words in _STATUSES.items())
    found = "accepted"
    # A status may be a log, with a line for each change.
    for number, line in enumerate(filter(str.strip, text.splitlines())):
        look = re.match if number else re.search
        if word := look(rf"(?i)[\W\d]*(?:{any_status})", line):
            is_later_retired = re.search(r"(?i)[,;.(] ?(?:now |but )?super[sc]eded by", line)
            found = "retired" if is_later_retired else word.lastgroup or found
    return next(status for status in _STATUSES if status == found)


def _list_rejected(
    sections: list[_Section], title: str, decision: str, choice: str
) -> Iterator[Option]:
    """Yield the options that lost. `choice` is what follows "Chosen option", if anything does."""
    why_chosen = decision if re.search(r"\bbecause\b", choice) else ""
    for family in _find_sections(sections, _OPTIONS):
        for name, remark in _list_losers(family, f"{title}. {decision}", choice):
            label = re.match(_LABEL, name)
            reason = _find_objections(sections, name) or remark or why_chosen
            yield Option(name[label.end() if label else 0 :] or name, reason)


def _list_losers(family: list[_Section], decision: str, choice: str) -> list[Option]:
    options, heading = _list_options(family), family[0].heading
    names = [option.name for option in options]
    if re.search(_REJECTED, heading):
        return options
    # Prose names the losers too, so only what it says that we adopt counts as its choice.
    adopted = choice or " ".join(re.findall(_ADOPTION, decision))
    if chosen := _find_chosen(names, adopted, is_stated=bool(choice)):
        return [option for place, option in enumerate(options) if place not in chosen]
    # A document may list only the alternatives to its decision.
    lists_others = not choice and "alternative" in heading.lower()
    return options if lists_others and not _may_be_among(names, decision) else []


def _list_options(family: list[_Section]) -> list[Option]:
    """Return the options of a section: its subheadings, or else the items of its list."""
    head, *parts = family
    items = re.split(_ITEM, head.text)[1:]
    parts = [s for s in parts if s.level == parts[0].level and not re.match(_ASPECT, s.heading)]
    if parts and len(parts) >= len(items):
        return [Option(part.heading, _write_opening(part.text)) for part in parts]
    rows = [row.split("|")[1:] for row in re.findall(r"(?m)^\|.*", head.text)[2:]]
    options = [Option(_strip_markup(name), _strip_markup(" ".join(rest))) for name, *rest in rows]
    for item in items:
        lead, _, rest = re.split(r"\n[ \t]*+\n(?=\S)", item)[0].partition("\n  *")
        split = re.match(
            r"(?s)\*\*(.+?)\*\*(.*)|(.{8,}?)(?:(?<!e\.g)\.\s|:\s| [\u2013\u2014-]+ )(.*)", lead
        )
        if not split or re.fullmatch(_LABEL, split[1] or split[3]):
            name, reason = lead, rest
        else:
            name, reason = split[1] or split[3], (split[2] or split[4] or "") + rest
        options.append(
            Option(
                _strip_markup(name).rstrip(".:"), _strip_markup(reason).lstrip(":\u2013\u2014- ")
            )
        )
    return [option for option in options if option.name]


def _find_chosen(names: list[str], choice: str, is_stated: bool) -> set[int]:
    """Return the places of the options that a decision picks, by mark, number or words.

    `is_stated` says that `choice` follows "Chosen option", and is no mere paragraph of prose.
    """
    if marked := {n for n, name in enumerate(names) if re.search(_MARKED_AS_CHOSEN, name)}:
        return marked
    choice = re.split(r"(?i)\b(?:because|since|rather than|instead of|over)\b", choice)[0]
    if numbered := _find_by_number(names, choice, is_stated):
        return numbered
    quoted = re.findall(r'["“](.+?)["”]', choice) if is_stated else []
    phrases = map(_list_words, quoted if len(quoted) > 1 else [choice])
    chosen = {n for said in phrases for n in _find_by_words(names, said, is_stated)}
    said = _list_words(choice)
    if not chosen or (is_stated and any(said <= _list_words(names[n]) for n in chosen)):
        return chosen
    # Every option that the decision names whole is part of it, as in "a mix of A and B".
    return chosen | {n for n, name in enumerate(names) if _list_main_words(name) <= said}


def _find_by_number(names: list[str], choice: str, is_stated: bool) -> set[int]:
    called = {label.lower() for label, _ in re.findall(_LABEL, choice) if label}
    called |= set(re.findall(r"^\W*(\d+)\b(?![.\d])", choice) if is_stated else ())
    labels = (re.match(_LABEL, name) for name in names)
    numbers = [found[1] or found[2] if found else str(n) for n, found in enumerate(labels, 1)]
    return {n for n, number in enumerate(numbers) if number.lower() in called}


def _find_by_words(names: list[str], said: set[str], is_stated: bool) -> set[int]:
    """Return the option with just these words, or else all that come near the best match."""
    spellings = [(_list_words(name), _list_main_words(name)) for name in names]
    if same := {n for n, both in enumerate(spellings) if said in both}:
        return same

    def share(words: set[str]) -> float:
        size = min(len(words), len(said)) if is_stated else len(words)
        return len(words & said) / (size or 1)

    shares = [max(map(share, both)) for both in spellings]
    floor = max(_LEAST_SHARE, max(shares, default=0) - _NEAR_THE_BEST)
    return {n for n, found in enumerate(shares) if found >= floor}


def _may_be_among(names: list[str], decision: str) -> bool:
    said = _list_words(decision)
    stems = {word[:_STEM] for word in said}
    options = ({word[:_STEM] for word in _list_words(name)} for name in names)
    return any(2 * len(words & stems) > len(words) for words in options)


def _find_objections(sections: list[_Section], name: str) -> str:
    """Return the "Bad, because" items under an option's own heading."""
    words = _list_words(name)
    for section in sections:
        if (own := _list_words(section.heading)) and 2 * len(own & words) > len(own | words):
            items = re.split(_ITEM, section.text)[1:]
            found = (re.match(r"(?is)(?:bad|con)\W+(?:because )?(.+)", item) for item in items)
            return "; ".join(_write_opening(item[1]).rstrip(".") for item in found if item)
    return ""


def _write_opening(text: str) -> str:
    """Return a text's first paragraph, with the list that it leads into."""
    paragraphs = [p for p in re.split(r"\n\s*\n", text) if _strip_markup(p) and p[:3] != ".. "]
    opening = paragraphs[:1]
    for paragraph in paragraphs[1:]:
        leads_on = re.search(r"(?i)(?::|because)$", opening[-1].strip())
        if not leads_on and not re.match(_ITEM, paragraph) and len(" ".join(opening)) > 80:
            break
        opening.append(paragraph)
    return _strip_markup(re.sub(_ITEM, "", "\n".join(opening)))


def _strip_markup(text: str) -> str:
    text = re.sub(r"!\[[^]]*+\]\([^)]*+\)", "", text)
    text = re.sub(r"\[([^][]*+)\]\([^)]{0,500}+\)|`([^`<]++)<[^<>]*+>`_+", r"\1\2", text)
    return " ".join(re.sub(r"\*\*|`|:\w+:(?=`)|\\(?=\W)", "", text).split())


def _list_main_words(name: str) -> set[str]:
    """Return the words of an option, less its remarks in brackets."""
    return _list_words(re.sub(r"\([^()]*+\)", "", name)) or _list_words(name)


def _list_words(text: str) -> set[str]:
    words = re.findall(r"[^\W_]++[+#]*+", re.sub(_LABEL, "", text).lower())
    return {word.removesuffix("s") for word in words if word not in _FILLER}
