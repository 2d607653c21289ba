"""What a person or an agent is told to do about a match."""

from shlex import quote

from lorepipe.wire import Match

ASK_THE_PERSON = (
    "If you think that the rule is wrong or does not apply here, stop and ask the person."
    " Do not retire it, waive it or work around it yourself."
)


def advise_person(match: Match) -> list[tuple[str, str]]:
    """List the ways past a match: when each is right, and the text to paste."""
    ref = quote(match.record_id)
    retire = f'commitlore retire {ref} {_spell_option("--only", match.alternative)} --because "WHY"'
    advice = [("To go ahead on purpose, retire that line of the record:", retire)]
    if not match.path:
        return advice
    # A manifest in JSON has no comments, and a directive's tripwire heeds none.
    is_binding = (match.basis, match.trust) == ("tripwire", "directive")
    if is_binding or not match.line or match.path.endswith(".json"):
        allow = f'commitlore allow {ref} {_spell_option("--path", match.path)} --because "WHY"'
        return [*advice, ("If it is a false alarm, make an exception:", allow)]
    comment = f"lorepipe: allow {match.record_id} WHY"
    return [*advice, ("If it is a false alarm, end the line with this comment:", comment)]


def _spell_option(option: str, value: str) -> str:
    """Spell an option for a shell. A value that starts with a dash must be joined to it."""
    return f"{option}{'=' if value.startswith('-') else ' '}{quote(value)}"
