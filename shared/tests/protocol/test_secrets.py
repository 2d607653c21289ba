"""The samples are put together here, so that no scanner takes this file for a leak."""

import pytest

from lorepipe.protocol.secrets import count_open_private, find_secrets, mask, strip_private

BODY = "q7Zk2LmP9xVb4RtN8cWd3HsJ6fYg1UeA5oKi"
KEY = "PRIVATE KEY-----"
GENERIC = "generic-credential-assignment"
SECRETS = [
    ("aws-access-key-id", "id AKIA{}.", BODY[:16].upper()),
    ("aws-secret-access-key", "AWS_SECRET_ACCESS_KEY={}", BODY + "/+aB"),
    ("github-token", "use ghp_{} here", BODY),
    ("github-token", "GITHUB_TOKEN=ghs_{}", BODY),
    ("github-token", "https://ci:ghp_{}@example.com", BODY),
    ("github-fine-grained-pat", "github_pat_11{}", f"{BODY}_{BODY}"),
    ("openai-api-key", "(sk-proj-{})", BODY),
    ("openai-api-key", "typed\\nsk-{}", BODY),
    ("anthropic-api-key", "sk-ant-api03-{}", BODY),
    ("slack-token", "xoxb-1234567890-{}", BODY),
    ("stripe-key", "with sk_live_{} until", BODY[:24]),
    ("stripe-webhook-secret", "STRIPE=whsec_{}", BODY[:32]),
    ("supabase-key", "`sb_secret_{}`", BODY[:31]),
    ("google-api-key", "https://maps.example.com/?key=AIza{}&v=3", BODY[:35]),
    ("gitlab-token", "typed\\nglpat-{}", "q7Zk-2LmP_9xVb-4RtN8"),
    ("npm-token", "npm_{}", BODY),
    ("huggingface-token", "hf_{}", "qZkLmPxVbRtNcWdHsJfYgUeAoKiqZkLmPx"),
    ("digitalocean-token", "dop_v1_{}", "9f86d081884c7d65" * 4),
    ("doppler-token", "dp.pt.{}", BODY + BODY[:7]),
    ("sendgrid-key", "SG.{}", f"{BODY[:22]}.{BODY}{BODY[:7]}"),
    ("azure-storage-key", "AccountName=shop;AccountKey={}==;", (BODY * 3)[:86]),
    ("mailchimp-key", "with {}-us12", "9f86d081884c7d659a2feaa0c55ad015"),
    ("maxmind-key", "a1B2c3_{}_mmk", BODY[:29]),
    ("slack-webhook", "https://hooks.slack.com/services/T02QK8Z1A/B04RN7C2D/{}", BODY[:24]),
    ("json-web-token", "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}", BODY),
    ("private-key-block", f"-----BEGIN RSA {KEY}\n{{}}\nAb==\n-----END RSA {KEY}", BODY),
    ("private-key-block", f"-----BEGIN OPENSSH {KEY} {{}}", BODY),
    ("url-embedded-credentials", "postgres://app:{}@db.example.com/x", "hunter2"),
    ("url-embedded-credentials", "redis://:{}@cache:6379", "p@ss!w0rd"),
    (GENERIC, 'password = "{}"', "correcthorsebattery"),
    (GENERIC, "DB_PASSWORD={}", "Tr0ub4dor&3"),
    (GENERIC, '{{"apiKey": "{}"}}', BODY),
    (GENERIC, "client_secret: {}", BODY),
    (GENERIC, "mysql --password {} app", "Tr0ub4dor&3"),
    (GENERIC, "deploy --api-key {}", BODY),
    (GENERIC, "curl -H 'Authorization: Bearer {}'", BODY),
]
HARMLESS = [
    "the --password argument, --token $GITHUB_TOKEN, Bearer authentication, bearer RS256-signed",
    "reverts 3f786850e387550fdab836ed7e6dc881de23001b",
    "sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
    "AKIA" + "IOSFODNN7EXAMPLE",
    "ghp_" + "x" * 36,
    "sk_live_" + "0" * 24 + ", glpat-" + "X" * 20 + ", AIza" + "Sy_YOUR_KEY_GOES_HERE_" * 2,
    "hf_AutoModelForSequenceClassificationV2 and npm_config_registry",
    "whsec_REPLACE_WITH_THE_REAL_ONE",
    "pypi-publish-workflow-for-trusted-publishing-of-v2-wheels-on-Linux",
    "glpat-tokens-expire-after-30-days",
    "sk_test_" + "1234567890abcdefghijklmn, glpat-" + "12345678901234567890",
    "API-GATEWAYV2CONFIGURATIONBLOCK",
    "cache-key-9f86d081884c7d659a2feaa0c55ad015",
    "http://foo:bar@example.com/repo.git, ftp://me:mypassword@host, https://u:[PASSWORD]@host",
    "the task-scheduler-for-background-jobs2 and sk-learn-compatible-estimators",
    "https://user:password@host, postgres://postgres:postgres@db, https://ci:${TOKEN}@host",
    "https://example.com:8443/users/@ada and ssh://git@example.com:22/repo",
    "token: refreshed every hour; password: required",
    "token: base64-encoded, secret = os.environ['SECRET2'], api_key=settings.API_KEY_V2",
    'password = "<your password>", token="${GITHUB_TOKEN}"',
    f"detect -----BEGIN {KEY} headers in uploads",
]


@pytest.mark.parametrize(("kind", "form", "secret"), SECRETS)
def test_each_kind_is_found_once_and_masked(kind, form, secret):
    text = f"Subject\n\n{form.format(secret)}\nand after"
    [found] = find_secrets(text)
    assert (found.kind, found.line, len(found.masked)) == (kind, 3, 5)
    masked = mask(text)
    assert secret[:4] not in masked and secret[-4:] not in masked
    assert masked.startswith("Subject\n\n") and masked.endswith("\nand after")
    assert (mask(masked), find_secrets(masked)) == (masked, [])


@pytest.mark.parametrize("text", HARMLESS)
def test_hashes_placeholders_and_prose_pass(text):
    assert (find_secrets(text), mask(text)) == ([], text)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("a <private>b</private> c <PRIVATE>d</Private>", "a [private] c [private]"),
        ("a\n<private>\nb\n</private>\nc", "a\n[private]\n\n\nc"),
        ("<private>a<private>b</private>c</private>d", "[private]d"),
        ("`<private>` hides <private why='x'>b</private>", "`<private>` hides [private]"),
        ("a </private> b <private> c", "a </private> b [private]"),
    ],
)
def test_private_text_is_removed_and_lines_keep_their_numbers(text, left):
    assert strip_private(text) == left
    assert count_open_private(text) == text.endswith(" c")


def test_masking_removes_private_text_but_not_a_mention_of_the_tag():
    assert mask("for <private>Initech</private>") == "for [private]"
    assert mask("<b>text</b> in <private> tags") == "<b>text</b> in <private> tags"
