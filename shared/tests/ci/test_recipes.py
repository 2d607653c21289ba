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
