import fcntl

import pytest

from testing.team import NOTES, Team, note, record, script


@pytest.fixture
def team(tmp_path):
    return Team(tmp_path)


@pytest.fixture
def ann(team):
    ann = team.member("ann", hooks=True)
    ann.commit("Third", "c.py")
    ann.note(record("ann"))
    return ann


def test_notes_go_with_their_commits_alone_and_no_hook_runs_twice(team, ann):
    runs = team.folder / "runs"
    script(ann.path / ".git/hooks/pre-push.lorepipe-chained", f"echo ran >> {runs}")
    pushed = ann.head
    ann.commit("Not yet", "d.py")
    ann.note(record("hidden"))
    result = ann.run("git", "push", "--quiet", "origin", "HEAD~:main")
    assert (result.status, result.stderr, runs.read_text()) == (0, "", "ran\n")
    assert note(team.remote, pushed) == record("ann").strip()
    assert "hidden" not in team.objects()


def test_these_pushes_publish_no_notes(team, ann):
    ann.git("remote", "add", "other", str(team.remote.path))
    ann.git("config", "alias.try", "push -n")
    for command in (
        "git push --dry-run",
        "git -C . -c a.b=c push -nu origin main",
        "sh -c 'git try; true'",
        "git push --no-verify",
        f"git push {team.remote.path} main",
        "git push other main",
    ):
        assert ann.sh(command).status == 0
        assert not team.remote.git("for-each-ref", "refs/notes"), command
    ann.git("config", "commitlore.syncRemote", "other")
    ann.git("push", "other", "main")
    assert note(team.remote, ann.head)


def test_a_push_that_must_fetch_first_keeps_its_notes(team, ann):
    bob = team.member("bob")
    bob.commit("Sooner", "e.py")
    bob.git("push")
    assert "fetch first" in ann.run("git", "push").stderr
    assert not team.remote.git("for-each-ref", "refs/notes")


def test_the_user_may_push_the_notes_too(team, ann):
    ann.git("push", "origin", "main", NOTES)
    assert note(team.remote, ann.head)


def test_a_remote_that_refuses_notes_still_gets_the_branch(team, ann):
    script(
        team.remote.path / "hooks/update", "case $1 in refs/notes/*) echo no notes; exit 1; esac"
    )
    result = ann.run("git", "push", "--quiet")
    [warning] = result.stderr.splitlines()
    assert (result.status, team.remote.head) == (0, ann.head)
    assert "no notes" in warning
    assert "commitlore sync origin" in warning


def test_a_stalled_remote_is_left_without_a_prompt_or_a_stray_process(team, ann):
    started, held, asked = (team.folder / name for name in ("started", "held", "asked"))
    askpass = script(team.folder / "askpass", f"touch {asked}")
    ssh = script(
        team.folder / "ssh",
        f"""if mkdir {started} 2>/dev/null; then exec sh -c "$2"; fi
        "$SSH_ASKPASS"
        python -c 'import fcntl, time; f = open("{held}", "w"); fcntl.flock(f, 2); time.sleep(100)'
        """,
    )
    ann.git("config", "core.sshCommand", str(ssh))
    ann.git("config", "ssh.variant", "simple")
    ann.git("config", "commitlore.syncTimeout", "2")
    ann.git("remote", "set-url", "origin", f"scripted.invalid:{team.remote.path}")
    result = ann.sh(f"SSH_ASKPASS={askpass} git push")
    assert (result.status, team.remote.head) == (0, ann.head)
    assert "no answer within 2 seconds" in result.stderr
    assert not asked.exists()
    with held.open() as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def test_without_notes_python_does_not_start(team):
    bob = team.member("bob", hooks=True)
    result = bob.sh("PYTHONVERBOSE=1 git push --quiet")
    assert (result.status, result.stderr) == (0, "")


def test_a_push_to_another_remote_says_that_its_notes_stay(team, ann):
    ann.git("init", "--quiet", "--bare", str(team.folder / "fork.git"))
    ann.git("remote", "add", "fork", str(team.folder / "fork.git"))
    said = ann.run("git", "push", "--quiet", "fork", "main").stderr
    assert "the notes of 1 pushed commit stay here" in said
    assert ann.sh(said.rpartition(": ")[2]).status == 0
    assert ann.run("git", "push", "--quiet", "fork", "main:other").stderr == ""
