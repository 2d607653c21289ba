"""Every parser that we wrote, as a function of bytes, with samples that reach deep into it.

Whatever the bytes, each returns something that can be written as JSON, or raises LorepipeError.
"""

import os
import tempfile
from collections.abc import Callable
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from lorepipe.briefing import quoted
from lorepipe.capture import drafts, lore_import
from lorepipe.capture import policy as policy_file
from lorepipe.capture.distiller.distil import distil
from lorepipe.capture.lore_files import read_decision
from lorepipe.capture.verify import verify
from lorepipe.cli.input import read_stream
from lorepipe.errors import LorepipeError
from lorepipe.git.log_text import Log, recognise
from lorepipe.git.message_file import clean_message
from lorepipe.git.repository import Config
from lorepipe.guard.check import Guard
from lorepipe.guard.proposal import Proposal
from lorepipe.history.constraints import list_bullets
from lorepipe.history.text_records import LoggedText, read_message_records
from lorepipe.hosts.events import HOSTS
from lorepipe.hosts.payloads import read_event
from lorepipe.hosts.shell_files import files_of_script, patched_files
from lorepipe.journal import verify as verification
from lorepipe.journal.file import Journal
from lorepipe.protocol import validate
from lorepipe.protocol.injection import commands_agent
from lorepipe.protocol.parse import read_note
from lorepipe.protocol.secrets import mask
from lorepipe.protocol.values import reverted_commits
from lorepipe.report import markdown
from lorepipe.search.find import Query
from lorepipe.setup import host_entries
from lorepipe.setup.settings_files import SettingsFile
from lorepipe.symbols.outline import symbols_in
from lorepipe.text import as_utf8, decode_document
from lorepipe.transcripts.read import open_transcript, transcript_of
from testing import samples

NOW = 1_800_000_000


class Parser(NamedTuple):
    read: Callable[[bytes], object]
    samples: list[bytes]

    def survive(self, raw):
        with suppress(LorepipeError):
            msgspec.json.encode(self.read(raw))


PARSERS = {}


def parser(*texts, name=None):
    def register(read):
        PARSERS[name or read.__name__] = Parser(read, [text.encode() for text in texts])
        return read

    return register


@contextmanager
def saved(name, raw):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name).write_bytes(raw)
        yield os.path.join(folder, name)


class _Forwarded(list):
    write = worsen = list.append


def _problems(text, **options):
    checked = validate.check_shape(text, validate.ShapeRules(), **options)
    return [*checked.problems, *validate.check_ids(checked), *validate.check_secrets(text)]


def _matches(proposed):
    records = read_message_records(samples.MESSAGE, strict=False, now=NOW)
    return Guard(None, piped=records).check(proposed).matches


@parser(samples.MESSAGE, samples.RICH_MESSAGE)
def message(raw):
    text = decode_document(raw)
    records = read_message_records(text, strict=False, now=NOW)
    verdict = Guard(None, piped=records).check(Proposal.from_words(samples.PROPOSAL))
    stored = clean_message(text, Config(b""))
    return records, _problems(text), reverted_commits(text), stored, verdict.matches


@parser(samples.NOTE, samples.RICH_MESSAGE)
def note(raw):
    text = decode_document(raw)
    return [block.trailers for block in read_note(text)], _problems(text, is_note=True)


@parser(samples.FULL_LOG, samples.GRAPH_LOG, samples.MAIL)
def log(raw):
    given, logged = recognise(as_utf8([raw]), "the log"), LoggedText(strict=False)
    for batch in given.batches if isinstance(given, Log) else ():
        for entry in batch:
            logged.add(entry)
    return logged.records(NOW)


@parser(samples.DIFF, samples.RENAME, samples.MAIL)
def patch(raw):
    return _matches(Proposal.from_diff(raw, "the diff"))


@parser(samples.PROPOSAL)
def prose(raw):
    return _matches(Proposal.from_words(decode_document(raw)))


@parser(samples.STREAM, samples.DRAFT_STREAM)
def stream(raw):
    return list(read_stream(as_utf8([raw]), _Forwarded()))


@parser(samples.DRAFT, samples.DRAFT_STREAM)
def draft(raw):
    found = drafts.read_drafts(decode_document(raw))
    return verify(found, transcript_of(samples.CLAUDE), samples.DIFF, None)


@parser(samples.POLICY)
def policy(raw):
    with saved(policy_file.SHARED, raw) as path:
        return policy_file.read_policy_file(*os.path.split(path))


@parser(samples.PLAIN, samples.CLAUDE, samples.CODEX, samples.GEMINI)
def transcript(raw):
    with saved("talk", raw) as path:
        talk = open_transcript(path)
        checked = verify(drafts.read_drafts(samples.DRAFT), talk, "", None)
        return distil(talk, samples.DIFF), checked


@parser(*samples.EVENTS)
def event(raw):
    return read_event("claude-code", raw)


@parser(samples.CODEX_PATCH)
def codex_patch(raw):
    return patched_files(decode_document(raw), ".")


@parser(samples.SHELL, "head -n 5 a.py; tail -n +3 a.py; cat *.py; sed -i 's/a/b/' a.py")
def shell(raw):
    with saved("a.py", b"pass\n") as path:
        return files_of_script(decode_document(raw), os.path.dirname(path))


@parser(samples.SETTINGS, "// Ours\n" + samples.SETTINGS)
def json_settings(raw):
    document = SettingsFile("settings.json", raw, allow_comments=True)
    host_entries.add_hooks(document.settings, HOSTS["gemini"], "cl-hook")
    host_entries.add_server(document.settings, HOSTS["gemini"])
    return document.content()


@parser(samples.TOML)
def toml_settings(raw):
    document = SettingsFile("config.toml", raw)
    host_entries.add_server(document.settings, HOSTS["codex"])
    return document.content()


@parser(samples.JOURNAL)
def journal(raw):
    with saved("journal", raw) as path:
        rows, gaps = Journal(path).read()
    return rows, gaps, verification.verify(rows, None).status


@parser(samples.LORE)
def lore(raw):
    with saved(f"{samples.SHA}.yaml", raw) as path:
        return lore_import.list_statements(read_decision(path))


@parser(samples.INSTRUCTIONS)
def instructions(raw):
    return list_bullets(decode_document(raw))


@parser('"redis cache" AND 缓存 NEAR(a* -b) parseHTTP_request')
def query(raw):
    return Query(decode_document(raw)).terms


@parser(samples.RISKY)
def screens(raw):
    text = decode_document(raw)
    return mask(text), commands_agent(text), quoted(text), markdown.escape_text(text)


for _path, _source in samples.SOURCES.items():
    parser(_source, name=f"symbols{Path(_path).suffix}")(
        lambda raw, path=_path: symbols_in(path, raw)
    )
