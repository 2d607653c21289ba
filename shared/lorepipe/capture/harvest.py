"""From a conversation to drafts: by the user's model if there is one, else by the distiller."""

import os

from lorepipe.capture.drafts import Outcome, drafts_of
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.transcripts.turns import Conversation
from lorepipe.wire import Draft

TIMEOUT = 180.0


def configured_command(repo: Repository | None) -> str | None:
    """Only this clone's own config may name a command, since it is sent the conversation."""
    if not (command := repo.config.local("commitlore.harvestwith") if repo else None):
        return None
    from lorepipe.commands import NESTED

    # The command may be an agent that harvests in its turn, and so on for ever.
    return None if os.environ.get(NESTED) else command


def harvest(
    conversation: Conversation,
    diff: str,
    *,
    command: str | None,
    timeout: float = TIMEOUT,
    max_records: int = 1,
) -> list[Draft]:
    """The best well-formed drafts. Their evidence is not yet verified."""
    outcomes = draft_all(conversation, diff, command, timeout, max_records)
    return [outcome for outcome in outcomes if isinstance(outcome, Draft)][:max_records]


def draft_all(
    conversation: Conversation, diff: str, command: str | None, timeout: float, max_records: int
) -> list[Outcome]:
    """`harvest`, with the malformed drafts too, and any that exceed the number asked for."""
    if not command:
        from lorepipe.capture.distiller import distil

        return list(distil(conversation, diff))
    from lorepipe.capture.prompt import drafting_prompt

    prompt = drafting_prompt(conversation, diff, max_records=max_records)
    return ask_model(command, prompt, timeout)


def ask_model(command: str, prompt: str, timeout: float) -> list[Outcome]:
    from lorepipe.commands import CommandError, ask, json_values

    try:
        answer = ask(command, prompt.encode(), timeout=timeout)
        answer = answer.replace(prompt.strip(), "")  # Some clients echo it, examples and all.
        for value in json_values(answer):
            match value:  # A client asked for JSON may wrap the model's words in its own.
                case {"result": str(words)} | {"response": str(words)}:
                    answer = words
        documents = [value for value in json_values(answer) if _is_draft(value, answer)]
        if not documents and answer.strip().strip("`").removeprefix("json").strip() != "[]":
            raise CommandError("did not answer with the JSON that it was asked for")
    except CommandError as error:
        raise LorepipeError(
            f"the model command {error}; mend it, or use the built-in distiller with --with ''"
        ) from None
    # A model that thinks aloud gives its answer last.
    return drafts_of(documents[-1]) if documents else []


def _is_draft(value: object, answer: str) -> bool:
    match value:
        case {"records": list()} | {"commits": list()}:
            return True
        case {"trailers": _} | [{"trailers": _}, *_]:
            return '"records"' not in answer  # Or it is a fragment of an answer that broke off.
    return False
