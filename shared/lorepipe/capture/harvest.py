"""Draft records from a conversation, with the user's model command or else the distiller."""

import os

from lorepipe.capture.drafts import CheckedDraft, convert_drafts
from lorepipe.capture.prompt import build_prompt
from lorepipe.errors import LorepipeError
from lorepipe.git.repository import Repository
from lorepipe.transcripts.turns import Conversation

TIMEOUT = 180.0


def get_model_command(repo: Repository | None) -> str | None:
    """Return the configured model command, if any.

    Only this clone's own config may name one, since it is sent the conversation.
    """
    if not (command := repo.config.local("commitlore.harvestwith") if repo else None):
        return None
    from lorepipe.model_command import NESTED

    # The command may be an agent that harvests in its turn, and so on for ever.
    return None if os.environ.get(NESTED) else command


def harvest(
    conversation: Conversation, diff: str, command: str | None, timeout: float, max_records: int
) -> list[CheckedDraft]:
    """Return drafts, best first, and rejections of malformed ones. Evidence is not yet verified.

    A model may return more than `max_records`.
    """
    if not command:
        from lorepipe.capture.distiller.distil import distil

        return list(distil(conversation, diff))

    import anyio

    prompt = build_prompt(conversation, diff, max_records=max_records)
    return anyio.run(ask_model, command, prompt, timeout)


async def ask_model(command: str, prompt: str, timeout: float) -> list[CheckedDraft]:
    """Send a prompt to the model command, and parse the drafts in its answer."""
    from lorepipe.model_command import CommandError, ask_async, find_json_values

    try:
        answer = await ask_async(command, prompt.encode(), timeout=timeout)
        answer = answer.replace(prompt.strip(), "")  # Some clients echo it, examples and all.
        for value in find_json_values(answer):
            match value:  # A client asked for JSON may wrap the model's words in its own.
                case {"result": str(words)} | {"response": str(words)}:
                    answer = words
        documents = [value for value in find_json_values(answer) if _is_draft(value, answer)]
        if not documents and answer.strip().strip("`").removeprefix("json").strip() != "[]":
            raise CommandError("did not answer with the JSON that it was asked for")
    except CommandError as error:
        raise LorepipeError(
            f"the model command {error}; fix it, or use the built-in distiller with --with ''"
        ) from None
    # A model that thinks aloud gives its answer last.
    return convert_drafts(documents[-1]) if documents else []


def _is_draft(value: object, answer: str) -> bool:
    match value:
        case {"records": list()} | {"commits": list()} | [{"sha": _, "records": list()}, *_]:
            return True
        case {"trailers": _} | [{"trailers": _}, *_]:
            return '"records"' not in answer  # Or it is a fragment of an answer that broke off.
    return False
