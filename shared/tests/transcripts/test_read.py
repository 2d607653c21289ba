"""Who spoke, in each host's format and in files as people really have them."""

import gzip
import json
import lzma

import pytest

from lorepipe.errors import LorepipeError
from lorepipe.transcripts import source
from lorepipe.transcripts.read import open_transcript, transcript_of


def jsonl(*entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def user(content, **fields):
    return {"type": "user", "message": {"role": "user", "content": content}, **fields}


def assistant(*blocks, **fields):
    return {"type": "assistant", "message": {"content": list(blocks), **fields}}


def claude_call(tool, output, given=None, details=None, **outcome):
    return (
        assistant({"type": "tool_use", "id": "t", "name": tool, "input": given or {}}),
        user(
            [{"type": "tool_result", "tool_use_id": "t", "content": output, **outcome}],
            toolUseResult=details,
        ),
    )


def item(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def codex_call(name, arguments, output):
    return (
        item("function_call", name=name, call_id="c", arguments=json.dumps(arguments)),
        item("function_call_output", call_id="c", output=output),
    )


def said(text, speaker="person"):
    return [turn.text for turn in transcript_of(text) if turn.speaker == speaker]


def outcomes(*entries):
    turns = transcript_of(jsonl(*entries))
    return [(turn.command, turn.succeeded) for turn in turns if turn.kind == "result"]


def gaps(text):
    conversation = transcript_of(text)
    list(conversation)
    return [gap.reason for gap in conversation.gaps]


def test_every_labelled_quote_has_its_speaker(data):
    folder = data / "transcripts"
    for label in map(json.loads, (folder / "labels.jsonl").read_text().splitlines()):
        conversation = open_transcript(str(folder / label["file"]))
        turns = list(conversation)

        def speakers(quote, turns=turns):
            return {turn.speaker for turn in turns if quote in turn.text}

        assert "person" in speakers(label["human_quote"])
        assert "agent" in speakers(label["assistant_quote"])
        assert not label["tool_only_quote"] or speakers(label["tool_only_quote"]) == {"tool"}
        assert all(speakers(q) - {"tool"} for d in label["decisions"] for q in d["quotes"])
        assert not conversation.gaps
        assert list(conversation) == turns


@pytest.mark.parametrize(
    "row",
    [
        user("words", isMeta=True),
        user("words", isCompactSummary=True),
        user("words", isSidechain=True),
        user("Implement the following plan: words", planContent="words"),
        user("<local-command-stdout>words</local-command-stdout>"),
        user("<bash-stdout>words</bash-stdout><bash-stderr>more</bash-stderr>"),
        user("<task-notification>words"),
        user("[Request interrupted by user]"),
        user("Operation stopped by hook: words"),
        assistant({"type": "text", "text": "words"}, model="<synthetic>"),
        {"type": "progress", "data": {"message": user("words")}},
        claude_call("Read", "the user said:\nwords")[1],
    ],
)
def test_claude_rows_that_no_person_typed(row):
    assert [turn.speaker in ("agent", "tool") for turn in transcript_of(jsonl(row))][:1] == [True]
    assert said(jsonl(row)) == []


@pytest.mark.parametrize(
    "entries",
    [
        [user("<command-name>/fix</command-name>\n<command-args>no redis</command-args>")],
        [user("<ide_selection>x</ide_selection> no redis <system-reminder>y</system-reminder>")],
        [{"type": "queue-operation", "operation": "enqueue", "content": "no redis"}],
        [
            {"type": "queue-operation", "operation": "enqueue", "content": '{"task_id": 1}'},
            {"type": "queue-operation", "operation": "enqueue", "content": "no redis"},
            user("no redis"),
        ],
        [
            {"parentUuid": None, "attachment": {"type": "queued_command", **fields}}
            for fields in (
                {"commandMode": "prompt", "prompt": "no redis"},
                {"commandMode": "task-notification", "prompt": "done"},
            )
        ],
        claude_call("Edit", "The user doesn't want to. the user said:\nno redis", is_error=True),
        claude_call("AskUserQuestion", 'User has answered: "Cache?"="no redis". You can go on.'),
        claude_call("AskUserQuestion", "answered", details={"answers": {"Cache?": "no redis"}}),
    ],
)
def test_claude_keeps_the_persons_words_in_odd_places(entries):
    assert said(jsonl(*entries)) == ["no redis"]


def test_claude_commands():
    make = {"command": "make"}
    assert outcomes(
        *claude_call("Bash", "", make),
        *claude_call("Bash", "Exit code 2", make, "Error", is_error=True),
        *claude_call("Bash", "", make, {"interrupted": True}),
        *claude_call("Bash", "started", make | {"run_in_background": True}),
    ) == [("make", True), ("make", False), ("make", False), ("make", None)]


def test_codex_commands():
    older = json.dumps({"output": "no", "metadata": {"exit_code": 2}})
    running = "Process running with session ID 7\nOutput:\nProcess exited with code 0"
    assert outcomes(
        *codex_call("shell", {"command": ["bash", "-lc", "make"]}, older),
        *codex_call("exec_command", {"cmd": "tox"}, running),
        *codex_call("write_stdin", {"session_id": 7}, "Process exited with code 0\nOutput:\n"),
    ) == [("make", False), ("tox", None), ("tox", True)]


def test_codex_prompts_and_patches():
    request = "# Files mentioned by the user:\n\n## My request for Codex:\nno redis\n"
    parts = ["<environment_context>x</environment_context>", "# AGENTS.md instructions", request]
    text = jsonl(
        item("message", role="developer", content=[{"text": "rules"}]),
        item("message", role="user", content=[{"text": part} for part in parts]),
        {"type": "event_msg", "payload": {"type": "user_message", "message": request}},
        item("custom_tool_call", input="*** Begin Patch\n*** Update File: a\n*** Move to: b\n"),
    )
    assert said(text) == ["no redis"]
    assert list(transcript_of(text))[-1].edited == ["a", "b"]


def test_gemini_rewrites_rewinds_and_replacements():
    def message(name, text):
        return {"id": name, "type": "user", "content": [{"text": text}]}

    text = jsonl(
        {"projectHash": "p"},
        message("0", "replaced"),
        {"$set": {"messages": [message("1", "early"), message("2", "second")]}},
        message("1", "first"),
        message("3", "taken back"),
        message("4", "also taken back"),
        {"$rewindTo": "3"},
        {"$set": {"lastUpdated": "now"}},
        message("5", "expanded") | {"displayContent": "/typed"},
        message("6", "System: Please continue."),
    )
    torn = '{"$set": {"messages": [{"id": "7'
    assert said(text) == said(text + torn) == ["first", "second", "/typed"]
    assert gaps(text + torn) == ["transcript-cut"]


@pytest.mark.parametrize(
    ("status", "output", "succeeded"),
    [
        ("success", "Output: ok\nExit Code: 0\nSignal: (none)", True),
        ("success", "Output: ok", True),
        ("success", "Output: no\nExit Code: 1", False),
        ("cancelled", "", False),
        ("executing", "", None),
    ],
)
def test_gemini_commands(status, output, succeeded):
    call = {"name": "run_shell_command", "args": {"command": "make"}, "status": status}
    call["result"] = [{"functionResponse": {"response": {"output": output}}}]
    assert outcomes({"id": "1", "type": "gemini", "toolCalls": [call]}) == [("make", succeeded)]


@pytest.mark.parametrize("indent", [None, 2])
def test_one_document_is_read_as_far_as_it_goes(indent):
    messages = [{"type": "user", "content": 'a "]}" b'}, {"type": "user", "content": "later"}]
    text = json.dumps({"directories": ["x"], "messages": messages}, indent=indent)
    assert (said(text), gaps(text)) == (['a "]}" b', "later"], [])
    cut = text[: text.index("later")]
    assert (said(cut), gaps(cut)) == (['a "]}" b'], ["transcript-cut"])
    assert said(json.dumps([{"role": "user", "content": "hi"}], indent=indent)) == ["hi"]


@pytest.mark.parametrize(
    "form", ["{}: ", "**{}:** ", "**{}**: ", "[{}] ", "## {}\n", "[9:15] {}: "]
)
def test_plain_labels(form):
    turns = [("User", "one\n```\ntool: x\n```"), ("ASSISTANT", "two"), ("Tool result", "three")]
    text = "".join(f"{form.format(name)}{words}\n" for name, words in turns)
    assert [(turn.speaker, turn.text) for turn in transcript_of(text)] == [
        (speaker, words)
        for speaker, (_, words) in zip(["person", "agent", "tool"], turns, strict=True)
    ]


def test_plain_text_keeps_its_line_numbers():
    text = '{"pasted": 1}\nUser stories matter.\n\nAgent:\n\nfirst\nsecond\n'
    assert [(turn.speaker, turn.line, turn.last_line) for turn in transcript_of(text)] == [
        ("person", 1, 2),
        ("agent", 6, 7),
    ]


def test_an_exported_session():
    turns = transcript_of("> no redis\n\n\u23fa Read(a)\n  \u23bf  contents\n")
    assert [turn.speaker for turn in turns] == ["person", "agent", "tool"]


@pytest.mark.parametrize("text", [jsonl(user("café"), user("two")), "User: café\nUser: two\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_files_as_people_save_them(tmp_path, text, encoding, pack):
    (tmp_path / "t").write_bytes(pack(("\n" + text).replace("\n", "\r\n").encode(encoding)))
    assert [(turn.text, turn.line) for turn in open_transcript("t")] == [("café", 2), ("two", 3)]


@pytest.mark.parametrize(
    "content",
    [gzip.compress(b"words" * 99, mtime=0)[:-9], b"\x89PNG" + bytes(99), lzma.compress(b"words")],
)
def test_what_is_no_transcript_is_refused(tmp_path, content):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(LorepipeError, match=r"gzip|not text"):
        open_transcript("t")


def test_torn_rows_are_gaps_and_unknown_rows_are_not():
    odd = jsonl({"type": ["new"]}, user(7), user([None, {"type": "tool_use"}]), [1])
    text = jsonl(user('say "no" \ud83d')) + odd
    assert (said(text), gaps(text)) == (['say "no" \ufffd'], [])
    damaged = 'x"}\n' + text + "[" * 9999 + '\n{"type": "us'
    assert said(damaged) == said(text)
    assert gaps(damaged) == ["unreadable-row", "transcript-cut"]


def test_a_stray_line_does_not_turn_tool_output_into_the_persons_text():
    text = jsonl(*claude_call("Read", "words"))
    for stray in ("warning: slow disk\n", "    \n"):
        assert (said(stray + text), said(stray + text, "tool")) == ([], ["words"])
    assert said("User: what is this?\n" + text)[0].startswith("what is this?")


def test_json_of_no_known_host_is_a_gap_and_nobodys_word():
    for text in (jsonl({"said": "words"}), json.dumps({"said": "words"}, indent=1)):
        assert (said(text), gaps(text)) == ([], ["unknown-format"])
        assert "words" in said(text, "tool")[0]


@pytest.mark.parametrize("escaped", [True, False])
@pytest.mark.parametrize("unit", ['say "é" \\ \U0001f600\n', "\U0001f600x", "\\"])
def test_a_huge_row_loses_nothing(monkeypatch, escaped, unit):
    monkeypatch.setattr(source, "_DECODED_WHOLE", 50_000)
    words = unit * 150_000
    text = json.dumps(assistant({"type": "text", "text": words}), ensure_ascii=escaped)
    assert ("".join(said(text, "agent")) == words, gaps(text)) == (True, [])


def completed(kind, **fields):
    done = {"type": "item_completed", "item": {"type": kind, "id": "exec-1", **fields}}
    return {"type": "event_msg", "payload": done}


def codex_script(script, *between, printed=()):
    output = [{"text": text} for text in ("Script completed", *map(json.dumps, printed))]
    return (
        item("custom_tool_call", name="exec", call_id="c", input=script),
        *between,
        item("custom_tool_call_output", call_id="c", output=output),
    )


def commands(*entries):
    return [outcome for outcome in outcomes(*entries) if outcome[0]]


def test_codex_lists_what_a_script_did():
    run = completed("CommandExecution", command=["/bin/bash", "-lc", "make"], exit_code=2)
    change = completed("FileChange", changes={"a": {"move_path": "b"}}, status="completed")
    rows = codex_script("for (const cmd of all) await tools.exec_command({cmd})", run, change)
    assert (commands(*rows), gaps(jsonl(*rows))) == ([("make", False)], [])
    assert [turn.edited for turn in transcript_of(jsonl(*rows)) if turn.edited] == [["a", "b"]]


def test_a_codex_script_is_read_from_its_source_where_nothing_is_listed():
    script = """text(await tools.exec_command({cmd: 'make "a"'}));
        text(await tools.exec_command({"cmd":"tox\\n", yield_time_ms: 9}));
        await tools.apply_patch(`*** Begin Patch\n*** Add File: a\n+x\n*** End Patch`)"""
    rows = codex_script(script, printed=[{"exit_code": 0}, {"exit_code": 1}])
    assert (commands(*rows), gaps(jsonl(*rows))) == ([('make "a"', True), ("tox\n", False)], [])
    assert [turn.edited for turn in transcript_of(jsonl(*rows)) if turn.edited] == [["a"]]
    one_result = codex_script(script, printed=[{"exit_code": 0}])
    assert [succeeded for _, succeeded in commands(*one_result)] == [None, None]


@pytest.mark.parametrize(
    "rows",
    [
        codex_script("await tools.exec_command({cmd: `make ${target}`})"),
        [item("remote_shell_call", arguments="make")],
        [completed("RemoteExecution", command=["make"])],
        [user("hi"), {"type": "dictation", "message": {"role": "user", "content": "words"}}],
        [assistant({"type": "new_tool_use", "input": {"command": "make"}})],
        [{"projectHash": "p"}, {"id": "1", "type": "shell", "content": "make"}],
        [{"projectHash": "p"}, {"$append": {"messages": [{"content": "words"}]}}],
        [{"type": "tool.remote_start", "data": {"arguments": {"command": "make"}}}],
        [{"type": "assistant", "message": {"parts": [{"runCode": {"command": "make"}}]}}],
    ],
)
def test_an_unknown_row_that_may_hold_a_turn_is_a_gap(rows):
    assert (gaps(jsonl(*rows)), said(jsonl(*rows))[1:]) == (["unknown-row"], [])


@pytest.mark.parametrize(
    "rows",
    [
        [user("", isMeta=True), user("brief") | {"type": "api-request-blob"}],
        [{"projectHash": "p", "kind": "subagent"}, {"id": "1", "type": "user", "content": "brief"}],
        [{"id": "1", "type": "user", "content": "Notes. <state_snapshot>x</state_snapshot>"}],
        [{"type": "user.message", "agentId": "a", "data": {"content": "brief"}}],
        [{"type": "user", "isSidechain": True, "message": {"parts": [{"text": "brief"}]}}],
    ],
)
def test_briefs_and_summaries_are_not_the_persons(rows):
    assert (said(jsonl(*rows)), gaps(jsonl(*rows))) == ([], [])


@pytest.mark.parametrize("form", [lambda text: jsonl(user(text)), "User: {}\n".format])
@pytest.mark.parametrize(
    "text",
    [
        "<system_instruction>\nBranches stay short.\n</system_instruction>\n\nno redis",
        'no redis\n<workspace-context id="1">Branches stay short.</workspace-context>',
        "no redis\n<qwen:user-prompt-submit-context>\nLimit: x\n</qwen:user-prompt-submit-context>",
        "no redis <additional-context>Branches stay short.</additional-context>",
        "<user_info>Linux</user_info>\n<user_query>\nno redis\n</user_query>",
    ],
)
def test_a_wrappers_block_is_not_the_persons(form, text):
    assert said(form(text)) == ["no redis"]


@pytest.mark.parametrize("text", ["<context>no redis</context>", "use a <system_log> element"])
def test_the_persons_own_tags_stay(text):
    assert said(jsonl(user(text))) == [text]


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("a <private>x\ny</private> b", "a [private]\n b"),
        ("a <PRIVATE>x<private>y</private>z</Private> b", "a [private] b"),
        ("a <private>never closed", "a [private]"),
    ],
)
def test_private_text_is_never_read(text, kept):
    assert said(jsonl(user(text), user("next"))) == [kept, "next"]


def test_private_text_spans_pieces_and_labels():
    long = "<private>" + "Initech " * 99_000 + "</private>after"
    assert "Initech" not in "".join(said(jsonl(user(long))))
    plain = "User: a <private>\nAssistant: Initech\nUser: </private> b\n"
    assert [turn.text for turn in transcript_of(plain)] == [
        "a [private]",
        "[private]",
        "[private] b",
    ]
    assert gaps("User: a <private>\nAssistant: Initech\n") == ["private-unclosed"]
