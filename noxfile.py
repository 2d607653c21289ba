"""`nox` runs the checks and the tests; `nox --list` shows every session."""

import os
import shutil
import tempfile
from pathlib import Path

import nox

ROOT = Path(__file__).parent.resolve()
TOOLS = list(nox.project.load_toml(ROOT / "pyproject.toml")["project"]["scripts"])
RUFF = "ruff==0.17.*"
MYPY = "mypy==2.5.*"
RELEASE = "16c13e86ca136b4ae7908b8ffaab119b7a009ebb"
HOSTS = {
    "@anthropic-ai/claude-code": "2.1.358",
    "@openai/codex": "0.177.3",
    "@google/gemini-cli": "0.72.0",
    "opencode-ai": "1.19.5",
    "@github/copilot": "1.0.102",
    "@qwen-code/qwen-code": "0.24.4",
}

nox.options.default_venv_backend = "uv|virtualenv"  # uv, if present, installs ten times faster.
nox.options.error_on_missing_interpreters = False

# pyenv's shims refuse every version but the selected one, so offer nox the real interpreters.
PYENV = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
for scripts in PYENV.glob("versions/3.*/bin"):
    os.environ["PATH"] += f"{os.pathsep}{scripts}"


@nox.session
def lint(session):
    """Lint and check the formatting of every Python file."""
    session.install(RUFF)
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session
def types(session):
    """Check the library and the tools with strict mypy."""
    session.install("-e", ".[semantic]", MYPY, "types-PyYAML")
    session.run("mypy")


@nox.session
def imports(session):
    """Check that packages import downward only, and tools never import each other."""
    session.install("-e", ".", "import-linter")
    session.run("lint-imports")


@nox.session(python=["3.11", "3.12", "3.13", "3.14"])
def tests(session):
    """Run the tests. Arguments after `--` go to pytest."""
    session.install("-e", ".[test]")
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session(default=False)
def quick(session):
    """Run the tests of the library's lower layers, which take less than a minute."""
    session.install("-e", ".[test]")
    names = """english git protocol symbols transcripts mining hosts guard/test_score_diff.py
    capture/test_verify.py capture/distiller history/test_query.py test_shell.py test_cache.py"""
    tests = (f"shared/tests/{name}" for name in names.split())
    session.run("pytest", "-n", "auto", *tests, *session.posargs)


@nox.session(default=False)
def coverage(session):
    """Run the tests, and report which lines they and the tools that they start have run."""
    session.install("-e", ".[test]", "coverage>=7.10.3")
    env = {"COVERAGE_FILE": str(Path(session.create_tmp()).resolve() / "coverage")}
    session.run("coverage", "erase", env=env)
    session.run("coverage", "run", "-m", "pytest", "-n", "auto", *session.posargs, env=env)
    session.run("coverage", "combine", "--quiet", env=env)
    session.run("coverage", "report", env=env)


@nox.session(reuse_venv=False)
def release(session):
    """Install the last release and use it, then upgrade in place and check both promises."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        session.run("git", "archive", f"--output={folder / 'source.tar'}", RELEASE, external=True)
        shutil.unpack_archive(folder / "source.tar", folder / "source")
        session.install(f"{folder / 'source'}[test]")
        session.run("python", "-m", "testing.release", folder)
        session.install("--force-reinstall", "--no-deps", ".")
        session.install(".")
        session.run("python", folder / "source/conformance/run.py", "--bin", session.bin)
        session.run("pytest", "tests/test_release.py", env={"LOREPIPE_RELEASE": str(folder)})


@nox.session(default=False)
def newgit(session):
    """Run the tests that need a recent git, with conda-forge's."""
    path = _install_programs(session, "git>=2.45")
    session.install("-e", ".[test]")
    selection = session.posargs or ["-k", "reftable or conformance"]
    session.run("pytest", "-n", "auto", *selection, env={"PATH": path})


@nox.session(default=False)
def oldgit(session):
    """Run the tests that lean most on git, with the oldest one that the doctor accepts."""
    path = _install_programs(session, "git=2.34")
    session.install("-e", ".[test]")
    library = """git doctor/test_checks.py capture/test_stage.py hooks/git history/test_clones.py
    history/test_index.py history/test_query.py mining/test_miner.py rewrites/test_carry.py"""
    tests = [*(f"shared/tests/{name}" for name in library.split()), "tools/tests/test_init.py"]
    session.run("pytest", "-n", "auto", *(session.posargs or tests), env={"PATH": path})


@nox.session(default=False)
def lefthook(session):
    """Run our git hooks under the real lefthook."""
    session.install("-e", ".[test]", "lefthook==2.2.2")
    session.run("pytest", "shared/tests/setup/test_lefthook.py", *session.posargs)


@nox.session(default=False)
def hosts(session):
    """Drive the real agent hosts with a scripted model. `-- --newest` takes the latest of each."""
    is_newest = "--newest" in session.posargs
    folder = Path(session.cache_dir).resolve() / ("hosts-newest" if is_newest else "hosts")
    path = _install_programs(session, "nodejs>=22,<25", prefix=folder / "node")
    packages = (f"{name}@{'latest' if is_newest else version}" for name, version in HOSTS.items())
    install = ("install", "--no-audit", "--no-fund", "--prefix", folder)
    session.run("npm", *install, *packages, env={"PATH": path}, external=True)
    session.install("-e", ".[test]")
    others = [word for word in session.posargs if word != "--newest"]
    session.run("pytest", "tests/hosts", *others, env={"LOREPIPE_HOSTS": str(folder)})


def _install_programs(session, *packages, prefix=None):
    """Install programs from conda-forge, and return a PATH that finds them first."""
    if not shutil.which("micromamba"):
        session.skip("micromamba is not installed")
    prefix = prefix or Path(session.create_tmp()).resolve() / "programs"
    create = ("create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge")
    session.run("micromamba", *create, *packages, external=True)
    return os.pathsep.join([str(prefix / "bin"), os.environ["PATH"]])


@nox.session(default=False)
def actionlint(session):
    """Check the example workflows and the action with actionlint, and the GitLab recipe."""
    path = _install_programs(session, "actionlint", "shellcheck")
    session.install("-e", ".[test]", "check-jsonschema")
    session.run("pytest", "shared/tests/ci/test_recipes.py", env={"PATH": path})


@nox.session(default=False, reuse_venv=False)
def precommit(session):
    """Have pre-commit install our hook from a git URL, and commit through it."""
    session.install("pre-commit")
    with tempfile.TemporaryDirectory() as folder:
        source = _commit_snapshot(session, Path(folder) / "source").removeprefix("git+")
        session.run("python", "-m", "testing.pre_commit", source, folder)


@nox.session(reuse_venv=False, venv_backend="virtualenv")
@nox.parametrize("source", ["wheel", "git"], ids=["wheel", "git"])
def packaging(session, source):
    """Install from a wheel or a git URL, and run every tool outside the checkout."""
    with tempfile.TemporaryDirectory() as folder:
        build = _build_wheel if source == "wheel" else _commit_snapshot
        session.install(build(session, Path(folder) / "source"))
        with session.chdir(folder):
            for tool in TOOLS:
                session.run(tool, "--version")
            session.run("commitlore", "demo", silent=True)
            session.run("commitlore", "completion", "bash", silent=True)
            if source == "wheel":  # Both install the same files, so once is enough.
                session.run("python", ROOT / "conformance" / "run.py", "--bin", session.bin)
            _set_up_a_repository(session, Path(folder))


def _set_up_a_repository(session, home):
    """What needs the package's data files, or starts the MCP server, with no extra installed."""
    sealed = {"HOME": str(home), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    session.run("git", "init", "--quiet", "shop", external=True, env=sealed)
    for verb in ("init --yes --no-hosts --agents-md", "doctor", "report --format html"):
        session.run("commitlore", "-C", "shop", *verb.split(), silent=True, env=sealed)


def _build_wheel(session, folder):
    session.run("python", "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT)
    return str(next(folder.glob("*.whl")))


def _commit_snapshot(session, folder):
    """A git URL of the working tree as it is now, committed or not."""
    sealed = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    git = ("git", f"--git-dir={folder / '.git'}", f"--work-tree={ROOT}")
    identity = ("-c", "user.name=nox", "-c", "user.email=nox@example.com")
    for command in (
        ("git", "init", "--quiet", folder),
        (*git, "add", "--all"),
        (*git, *identity, "commit", "--quiet", "--message=Snapshot"),
    ):
        session.run(*command, external=True, env=sealed)
    return f"git+{folder.as_uri()}"


@nox.session(default=False)
def browser(session):
    """Try the HTML report in the chromium on PATH. As root on Debian, install it if need be."""
    if not shutil.which("chromium"):
        if not shutil.which("apt-get") or os.geteuid() != 0:
            session.skip("chromium is not installed")
        install = ("install", "--yes", "--no-install-recommends", "chromium")
        session.run("apt-get", "update", external=True, silent=True)
        session.run("apt-get", *install, external=True, silent=True)
    session.install("-e", ".[test]", "playwright")
    session.run("pytest", "shared/tests/report/test_browser.py", *session.posargs)


@nox.session(default=False)
def fuzz(session):
    """Fuzz the parsers for ten minutes. After `--`, give other seconds and some parsers."""
    session.install("-e", ".", "atheris")
    session.run("python", "-m", "testing.fuzzing", *(session.posargs or ["600"]))


@nox.session(default=False)
def growth(session):
    """Check that time is linear in the input, for each regular expression, parser and tool."""
    session.install("-e", ".")
    session.run("python", "bench/growth.py", *session.posargs)


@nox.session(default=False)
def shells(session):
    """Try completion in bash, zsh and fish. As root on Debian, install them if need be."""
    if missing := [shell for shell in ("zsh", "fish") if not shutil.which(shell)]:
        if not shutil.which("apt-get") or os.geteuid() != 0:
            session.skip(f"not installed: {', '.join(missing)}")
        install = ("install", "--yes", "--no-install-recommends", *missing)
        session.run("apt-get", "update", external=True, silent=True)
        session.run("apt-get", *install, external=True, silent=True)
    session.install("-e", ".[test]")
    session.run("pytest", "shared/tests/cli/test_completion.py", *session.posargs)


@nox.session(default=False)
def semantic(session):
    """Download the embedding model, and run the tests that need it."""
    session.install("-e", ".[test,semantic]")
    cache = Path(session.cache_dir).resolve()
    session.run("cl-search", "--download-model", "--text", env={"XDG_CACHE_HOME": str(cache)})
    (model,) = (cache / "lorepipe" / "models").iterdir()
    tests = ("shared/tests/search/test_embeddings.py", "shared/tests/why", *session.posargs)
    session.run("pytest", *tests, env={"LOREPIPE_TEST_MODEL": str(model)})


@nox.session
def ourselves(session):
    """Validate this repository's records, and run the guard on its history."""
    session.install("-e", ".")
    session.run("python", "-m", "testing.ourselves")


@nox.session(default=False)
def figures(session):
    """Regenerate bench/figures.md, its plot and the README's headline from bench/results."""
    session.install("-e", ".")
    session.run("python", "bench/figures.py", *session.posargs)


@nox.session(default=False)
def schemas(session):
    """Regenerate schemas/ and the reference of flags and line types."""
    session.install("-e", ".")
    session.run("python", "schemas/generate.py")
    session.run("python", "docs/generate.py")


@nox.session(default=False, reuse_venv=False, venv_backend="virtualenv")
def bench(session):
    """Measure the speed table. Arguments after `--` go to bench/speed.py."""
    session.install(".")
    session.run("python", "bench/speed.py", *session.posargs)


@nox.session(default=False, reuse_venv=False, venv_backend="virtualenv")
def scale(session):
    """Measure growth up to a million commits. Arguments after `--` go to bench/scale.py."""
    session.install(".")
    session.run("python", "bench/scale.py", *session.posargs)


@nox.session(default=False)
def faults(session):
    """Kill each writer at every step and at random moments, and fill its disk at many sizes."""
    session.install("-e", ".[test]")
    tests = ("tests/test_faults.py", *session.posargs)
    session.run("pytest", "-n", "auto", *tests, env={"LOREPIPE_FAULTS": "all"})
