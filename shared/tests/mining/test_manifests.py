import pytest

from lorepipe.mining.manifests import UnreadableManifestError, find_kind, make_key, read_manifest

POM = """<?xml version="1.0"?>
<project xmlns="http://maven.apache.org/POM/4.0.0"><groupId>org.shop</groupId><dependencies>
<dependency><groupId>com.google.guava</groupId><artifactId>guava</artifactId>
<exclusions><exclusion><groupId>x</groupId><artifactId>jsr305</artifactId></exclusion></exclusions>
</dependency>
<dependency><groupId>org.shop</groupId><artifactId>core</artifactId></dependency>
</dependencies></project>"""
MANIFESTS = [
    (
        "pyproject.toml",
        '[project]\nname = "shop"\nkeywords = ["web"]\ndependencies = ["httpx[h2]>=1"]\n'
        '[project.optional-dependencies]\nall = ["shop[cli]", "rich"]\n'
        '[dependency-groups]\ndev = ["pytest", {include-group = "lint"}]\n',
        ["httpx", "rich", "pytest"],
    ),
    (
        "pyproject.toml",
        '[tool.poetry.dependencies]\npython = "^3"\nredis = "*"\n'
        '[tool.poetry.group.dev.dependencies]\nblack = "*"\n',
        ["redis", "black"],
    ),
    (
        "setup.py",
        "print 'old'\nBASE = ['six']\nsetup(name='shop', install_requires=BASE + ['idna>=2'],\n"
        "  extras_require={'fast': ['ujson']})\n",
        ["six", "idna", "ujson"],
    ),
    ("setup.cfg", "[options]\ninstall_requires =\n  attrs>=1\n  toml\n", ["attrs", "toml"]),
    ("Pipfile", '[packages]\nflask = "*"\n', ["flask"]),
    (
        "requirements/dev.in",
        "-r base.in\n# old\nnox==1  # runner\ngit+https://x/y#egg=why\n",
        ["nox", "why"],
    ),
    ("requirements.txt", "idna==3\n    # via httpx\n", []),
    (
        "web/package.json",
        '{"dependencies": {"qs": "6", "ui": "workspace:*"}, "devDependencies": {"@a/b": "1"}}',
        ["qs", "@a/b"],
    ),
    (
        "Cargo.toml",
        '[dependencies]\nlog = "0.4"\nown = { path = "own" }\nold = { package = "rand" }\n'
        '[target.windows.dependencies.winapi]\nversion = "1"\n',
        ["log", "rand", "winapi"],
    ),
    (
        "go.mod",
        "module a.b/c\nrequire a.b/one v1.0.0\nrequire (\n\ta.b/two/v2 v2.0.0\n"
        "\ta.b/three v1.0.0 // indirect\n)\nreplace (\n\ta.b/four v1 => ./four\n)\n",
        ["a.b/one", "a.b/two/v2", "a.b/three// indirect"],
    ),
    ("Gemfile", "gem 'rack', '~> 2'\n# gem 'thin'\ngem 'own', path: 'own'\n", ["rack"]),
    ("shop.gemspec", '  s.add_runtime_dependency("tilt", "~> 2")\n', ["tilt"]),
    ("pom.xml", POM, ["com.google.guava:guava"]),
    (
        "app/build.gradle",
        "implementation 'com.a:one:1.0'\n// api 'com.a:old:1'\napi project(':b:c')\n"
        "testImplementation group: 'junit', name: 'junit', version: '4'\n",
        ["com.a:one", "junit:junit"],
    ),
    ("gradle/libs.versions.toml", 'okio = { module = "com.sq:okio" }\n', ["com.sq:okio"]),
]


@pytest.mark.parametrize(("path", "text", "names"), MANIFESTS)
@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_manifest_gives_its_own_dependencies(path, text, names, encoding, end):
    found = read_manifest(find_kind(path), text.replace("\n", end).encode(encoding))
    assert sorted(found.values()) == sorted(names)


def test_requirements_as_powershell_saves_them():
    found = read_manifest(find_kind("requirements.txt"), "nox\r\nruff\r\n".encode("utf-16"))
    assert sorted(found.values()) == ["nox", "ruff"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("package.json", '{"dependencies": {"a": "1",}}'),
        ("package.json", "[1]"),
        ("Cargo.toml", "dependencies = 3"),
        ("pom.xml", "<project>"),
        ("setup.py", "setup(("),
        ("setup.cfg", "no section"),
    ],
)
def test_a_broken_manifest_is_not_taken_for_an_empty_one(path, text):
    with pytest.raises(UnreadableManifestError):
        read_manifest(find_kind(path), text.encode())


@pytest.mark.parametrize("path", ["node_modules/a/package.json", "tests/fixtures/go.mod", "a.toml"])
def test_other_peoples_manifests_are_passed_over(path):
    assert find_kind(path) is None


def test_spellings_and_major_versions_share_a_key():
    assert make_key("python", "Typing_Extensions") == make_key("python", "typing-extensions")
    assert make_key("go", "a.b/c/v2") == make_key("go", "a.b/c")
    assert make_key("npm", "a_b") != make_key("npm", "a-b")
