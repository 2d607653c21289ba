"""The policy files, `commitlore auto`, and what the doctor says of them."""

import json
from hashlib import sha256

import pytest

from lorepipe.capture.policy import load_policy
from lorepipe.doctor.checks import EXAMINATIONS
from lorepipe.git.repository import Repository
from testing.repo import Repo

SHARED, LOCAL = ".commitlore-policy.json", ".commitlore-policy.local.json"
DEFAULTS = b'{"mode":"auto","max_records_per_commit":1,"require_verified_evidence":true}'


def policy_of(repo):
    return load_policy(Repository(str(repo.path)))


def auto(repo, *words, status=0):
    result = repo.run("commitlore", "auto", *words, "--json")
    assert result.status == status, result.stderr
    return result


def settings(result):
    return {line["key"]: (line["value"], line["source"]) for line in result.of("setting")}


def held(repo, name):
    return json.loads((repo.path / name).read_text())


def checks(repo):
    findings = EXAMINATIONS["policy"](Repository(str(repo.path)))
    return {finding.check.name: finding.check for finding in findings}


def test_the_identity_is_commitlores(repo):
    assert policy_of(repo).identity == sha256(DEFAULTS).hexdigest()
    shared = b'\xef\xbb\xbf{ "max_records_per_commit": 3.0 }\r\n'
    repo.write(SHARED, shared)
    assert policy_of(repo).identity == sha256(shared).hexdigest()
    repo.write(LOCAL, '{"unattended": true}'.encode("utf-16"))
    effective = (
        b'{\n  "mode": "auto",\n  "unattended": true,\n  "max_records_per_commit": 3,\n'
        b'  "require_verified_evidence": true\n}\n'
    )
    assert policy_of(repo).identity == sha256(effective).hexdigest()


def test_the_local_file_wins_key_by_key_from_any_folder(repo):
    repo.write(SHARED, '{"mode": "off", "max_records_per_commit": 4}')
    repo.write(LOCAL, '{"mode": "suggest"}')
    repo.write("src/a.py", "")
    shown = settings(auto(Repo(repo.path / "src"), "status"))
    assert shown["mode"] == ("suggest", LOCAL)
    assert shown["max_records_per_commit"] == (4, SHARED)
    assert shown["unattended"] == (False, "default")


def test_a_local_off_holds_over_a_shared_on(repo):
    repo.write(SHARED, '{"unattended": true}')
    repo.write(LOCAL, '{"mode": "off"}')
    shown = settings(auto(repo))
    assert (shown["mode"], shown["unattended"]) == (("off", LOCAL), (False, LOCAL))


@pytest.mark.parametrize("name", [SHARED, LOCAL])
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not JSON"),
        ('{"mode": "off",', "not JSON"),
        pytest.param("[" * 100_000, "not JSON", id="deep"),
        pytest.param(" " * 2_000_000, "1 MiB", id="huge"),
        ("[]", "not a JSON object"),
        ('{"unattended": true, "Mode": "off"}', '"Mode" is none of the keys'),
        ('{"mode": "on"}', 'not "on"'),
        ('{"mode": null}', "not null"),
        ('{"unattended": "true"}', "true or false"),
        ('{"max_records_per_commit": 0}', "1 to 32"),
        ('{"max_records_per_commit": 33}', "1 to 32"),
        ('{"max_records_per_commit": 1e300}', "1 to 32"),
        ('{"max_records_per_commit": true}', "1 to 32"),
        ('{"mode": "suggest", "unattended": true}', 'needs the mode "auto"'),
    ],
)
def test_a_wrong_file_gives_the_defaults_and_an_error(repo, name, text, cause):
    for other in (SHARED, LOCAL):
        repo.write(other, '{"unattended": true, "max_records_per_commit": 5}')
    repo.write(name, text)
    policy = policy_of(repo)
    assert policy.error.startswith(name) and cause in policy.error
    assert (policy.mode, policy.unattended, policy.max_records_per_commit) == ("auto", False, 1)
    assert (policy.has_local_consent, policy.identity) == (False, sha256(DEFAULTS).hexdigest())


def test_a_wrong_file_is_reported_and_never_overwritten(repo):
    repo.write(SHARED, '{"mode": "off",}')
    for words in (["status"], ["on"], ["on", "--local"], ["--mode", "off"]):
        assert SHARED in auto(repo, *words, status=2).stderr
    assert (repo.path / SHARED).read_text() == '{"mode": "off",}'
    assert not (repo.path / LOCAL).exists()
    assert checks(repo)["policy"].status == "fail"


def test_on_and_off_keep_the_other_keys(repo):
    repo.write(SHARED, '{"max_records_per_commit": 2, "mode": "suggest"}')
    assert settings(auto(repo, "on"))["local_consent"][0] is False
    assert held(repo, SHARED) == {"mode": "auto", "unattended": True, "max_records_per_commit": 2}
    assert auto(repo, "on").of("change") == []
    auto(repo, "off")
    assert held(repo, SHARED) == {"mode": "auto", "unattended": False, "max_records_per_commit": 2}


def test_local_consent_stays_out_of_git_and_a_plain_off_withdraws_it(repo):
    repo.write(".git/info/exclude", "mine")
    assert settings(auto(repo, "on", "--local"))["local_consent"] == (True, LOCAL)
    assert auto(repo, "on", "--local").of("change") == []
    assert (repo.path / ".git/info/exclude").read_text() == f"mine\n/{LOCAL}\n"
    assert settings(auto(repo, "off"))["local_consent"][0] is False
    assert repo.git("status", "--porcelain") == ""


def test_a_shared_on_does_not_undo_a_local_off(repo):
    auto(repo, "off", "--local")
    result = auto(repo, "on")
    assert settings(result)["unattended"] == (False, LOCAL)
    assert "overridden" in [notice["reason"] for notice in result.of("notice")]


@pytest.mark.parametrize("where", [[], ["--local"]])
def test_another_mode_ends_unattended_capture(repo, where):
    auto(repo, "on")
    auto(repo, "on", "--local")
    auto(repo, "--mode", "off", *where)
    assert not policy_of(repo).unattended
    auto(repo, "--mode", "off", "--local")
    assert policy_of(repo).mode == "off"
    auto(repo, "on", "--mode", "suggest", *where, status=2)


def test_a_local_file_that_came_with_the_clone_is_no_consent(repo, tmp_path):
    repo.commit("Consent for all", files={LOCAL: '{"unattended": true}'})
    clone = repo.clone(tmp_path / "clone")
    assert settings(auto(clone))["local_consent"][0] is False
    assert "git rm --cached" in auto(clone, "on", "--local", status=2).stderr
    check = checks(clone)["policy-local"]
    assert check.status == "warn"
    clone.sh(check.fix)
    assert settings(auto(clone, "on", "--local"))["local_consent"][0] is True


def test_links_give_no_consent_and_are_not_written_through(repo, tmp_path):
    target = tmp_path / "elsewhere.json"
    target.write_text('{"unattended": true}')
    for name in (SHARED, LOCAL):
        (repo.path / name).symlink_to(target)
    assert not policy_of(repo).has_local_consent
    assert "symbolic link" in auto(repo, "off", status=2).stderr
    assert target.read_text() == '{"unattended": true}'
    target.write_text('{"private-host.example": 1}')
    assert all("private" not in file.fault for file in policy_of(repo).files)


def test_consent_is_for_one_work_tree(repo, tmp_path):
    repo.commit("Start", "a.py")
    repo.git("worktree", "add", "--quiet", str(tmp_path / "linked"))
    linked = Repo(tmp_path / "linked")
    auto(linked, "on", "--local")
    assert policy_of(linked).has_local_consent and not policy_of(repo).has_local_consent
    assert linked.git("status", "--porcelain") == ""


def test_there_is_nowhere_to_write_without_a_work_tree(tmp_path):
    bare = Repo.init(tmp_path / "bare", "--bare")
    assert settings(auto(bare))["mode"] == ("auto", "default")
    assert "work tree" in auto(bare, "on", status=2).stderr


def test_the_doctor_names_both_files_and_values_and_excludes_the_local_one(repo):
    repo.write(SHARED, '{"mode": "suggest", "max_records_per_commit": 2}')
    repo.write(LOCAL, '{"mode": "off", "max_records_per_commit": 2}')
    found = checks(repo)
    detail = found["policy-overlay"].detail
    assert detail == f'mode is "off" by {LOCAL}, but "suggest" in {SHARED}'
    assert found["policy-local"].status == "warn"
    repo.run("cl-doctor", "--fix")
    assert checks(repo)["policy-local"].status == "pass"
