"""The YAML in integrations/. The nox session `actionlint` installs the linters that some need."""

import os
import re
import shutil
import sysconfig
from pathlib import Path

import pytest
import yaml

from testing.forge import TOKEN, Site, StandIn
from testing.shell import run

INTEGRATIONS = Path(__file__).parents[3] / "integrations"
ACTION = INTEGRATIONS / "github/action.yml"
WORKFLOWS = sorted((INTEGRATIONS / "github/workflows").glob("*.yml"))
GITLAB = INTEGRATIONS / "gitlab/lorepipe.gitlab-ci.yml"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def scripts():
    steps = yaml.safe_load(ACTION.read_text())["runs"]["steps"]
    return [step for step in steps if "run" in step]


def test_no_expression_is_pasted_into_a_script():
    assert scripts() and not any("${{" in step["run"] for step in scripts())


def test_the_actions_last_step_runs_the_job_with_its_defaults(tmp_path):
    inputs, step = yaml.safe_load(ACTION.read_text())["inputs"], scripts()[-1]
    plain = {name: re.fullmatch(r"\$\{\{ inputs\.(\S+) }}", v) for name, v in step["env"].items()}
    env = {name: inputs[found[1]]["default"] for name, found in plain.items() if found}
    env |= {"GITHUB_TOKEN": TOKEN, "RUNNER_TEMP": str(tmp_path)}
    (tmp_path / "lorepipe").mkdir()
    os.symlink(sysconfig.get_path("scripts"), tmp_path / "lorepipe/bin")
    with StandIn() as api:
        site = Site(tmp_path, api)
        site.command = lambda forge: ("bash", "-eo", "pipefail", "-c", step["run"])
        site.branch()
        site.repo.commit("Change\n\nBlast: enormous\n", "a.py")
        site.propose()
        assert site.on_pull(env=env | {"NO_COMMENT": "yes"}).status == 1 and not api.comments
        assert site.on_pull(env=env).status == 1 and len(api.comments) == 1


def test_each_step_lets_a_relocated_python_find_its_library(repo, tmp_path):
    # Like the Python of a self-hosted runner, these start only if the loader is shown the way.
    needs_library = f'#!/bin/sh\ntest "$LD_LIBRARY_PATH" = "{repo.path}/python/lib:/theirs"\n'
    for name in ("python/bin/python", "lorepipe/bin/python", "lorepipe/bin/commitlore"):
        repo.write(name, needs_library)
        (repo.path / name).chmod(0o755)
    for step in scripts():
        assert step["env"]["PYTHON"] == "${{ steps.python.outputs.python-path }}"
        env = {"PYTHON": f"{repo.path}/python/bin/python", "RUNNER_TEMP": str(repo.path)}
        env |= {"LD_LIBRARY_PATH": "/theirs", "PATH": os.defpath}
        assert repo.run("bash", "-ec", step["run"], env=env).status == 0


def test_pull_requests_do_not_share_a_concurrency_group():
    workflow = yaml.safe_load((INTEGRATIONS / "github/workflows/check-records.yml").read_text())
    assert "github.event.pull_request.number ||" in workflow["concurrency"]["group"]


def gitlab_jobs():
    jobs = yaml.safe_load(GITLAB.read_text())
    template = jobs.pop(".lorepipe")
    return {name: template | job for name, job in jobs.items()}


def test_the_gitlab_jobs_start_no_merge_request_pipeline_and_fit_any_stages():
    jobs = gitlab_jobs()
    assert "rules" not in jobs["check-records"] and "workflow" not in jobs
    [rule] = jobs["restore-records"]["rules"]
    assert rule["if"].startswith('$CI_PIPELINE_SOURCE == "push" &&')
    assert {job["stage"] for job in jobs.values()} == {".post"}


def test_the_gitlab_check_fails_a_branch_and_leaves_trunk_to_the_other_job(tmp_path):
    [script] = gitlab_jobs()["check-records"]["script"]
    with StandIn() as api:
        site = Site(tmp_path, api)
        site.command = lambda forge: ("sh", "-ec", script)
        site.branch()
        site.repo.commit("Change\n\nBlast: enormous\n", "a.py")
        site.push("topic")
        assert site.gitlab(CI_COMMIT_BRANCH="topic").status == 1
        assert site.gitlab(CI_COMMIT_BRANCH="main").status == 0 and not api.requests


@needs("actionlint")
def test_actionlint_accepts_the_workflows_and_their_use_of_the_action(repo):
    repo.write("action/action.yml", ACTION.read_text())
    for path in WORKFLOWS:
        # Only for a local action does it check the inputs.
        local = path.read_text().replace("OWNER/lorepipe/integrations/github@REF", "./action")
        repo.write(f".github/workflows/{path.name}", path.read_text())
        repo.write(f".github/workflows/local-{path.name}", local)
    result = repo.run("actionlint")
    assert result.status == 0, result.stdout + result.stderr


@needs("shellcheck")
def test_shellcheck_accepts_the_actions_scripts():
    for step in scripts():
        result = run("shellcheck", "--shell=bash", "-", stdin=step["run"])
        assert result.status == 0, result.stdout


@needs("check-jsonschema")
@pytest.mark.parametrize(("schema", "path"), [("github-actions", ACTION), ("gitlab-ci", GITLAB)])
def test_the_forges_schemas_accept_the_files(schema, path):
    result = run("check-jsonschema", f"--builtin-schema=vendor.{schema}", path)
    assert result.status == 0, result.stdout + result.stderr
