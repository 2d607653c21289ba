"""The prefixed formats of vendors' keys, as GitHub's and gitleaks' public lists document them.

This module is imported only for a text that has a long random-looking word. Formats without a
distinctive prefix are left to the rule for assignments, since they look like any other hash.
"""

from collections.abc import Iterator

_ALPHABETS = {
    "hex": "0-9a-fA-F",
    "upper": "A-Z0-9",
    "alnum": "A-Za-z0-9",
    "url": r"A-Za-z0-9_\-",
    "dotted": r"A-Za-z0-9_.\-",
    "base64": r"A-Za-z0-9_+/=\-",
}
# The kind, the alphabet and least length of what follows the prefix, and the prefixes. Alphabets
# are wide and lengths short wherever a prefix allows, since vendors change both.
_PREFIXED = """
1password-token           base64 40  ops_eyJ
adafruit-key              alnum  28  aio_
adobe-secret              url    32  p8e-
age-secret-key            upper  58  AGE-SECRET-KEY-1
aiven-password            url    19  AVNS_
alibaba-key               alnum  16  LTAI
apify-token               alnum  30  apify_api_
artifactory-token         alnum  59  AKCp cmVmd
atlassian-token           base64 28  ATATT ATCTT ATBB
aws-access-key-id         upper  16  ABIA ACCA A3T
aws-bedrock-key           base64 40  ABSK bedrock-api-key-
brevo-key                 url    64  xkeysib- xsmtpsib-
buildkite-token           alnum  40  bkua_ bkaa_ bkct_
cerebras-key              alnum  40  csk-
checkout-key              alnum  27  sk_sbox_
circleci-token            url    40  CCIPAT_ CCIPRJ_
clojars-token             alnum  60  CLOJARS_
cloudflare-token          url    40  cfut_ cfat_ cfk_
contentful-token          url    40  CFPAT-
crates-io-token           alnum  32  cio
databricks-token          alnum  32  dapi dose
defined-networking-token  url    60  dnkey-
digitalocean-token        alnum  60  dop_v1_ doo_v1_ dor_v1_
docker-token              url    24  dckr_pat_ dckr_oat_
doppler-token             dotted 40  dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.
dropbox-token             dotted 130 sl.
duffel-token              url    40  duffel_live_ duffel_test_
dynatrace-token           dotted 80  dt0c01.
easypost-token            alnum  54  EZAK EZTK
facebook-token            alnum  90  EAA
figma-token               url    40  figd_
flutterwave-key           url    12  FLWSECK- FLWSECK_TEST-
fly-io-token              base64 40  fo1_ fm1a_ fm1r_ fm2_
frame-io-token            url    60  fio-u-
gitlab-token              dotted 20  glpat- gldt- glrt- glptt- glft- glcbt- glimt- gloas- glsoat-
gitlab-token              dotted 20  glffct- glagent- glwt- GR1348941 _gitlab_session=
gocardless-token          url    40  live_
google-api-key            url    35  AIza
google-oauth-token        dotted 28  GOCSPX- ya29.
google-oauth-token        url    60  1//0
grafana-token             base64 32  glc_ glsa_ eyJrIjoi
groq-key                  alnum  48  gsk_
heroku-key                url    36  HRKU-
hubspot-token             url    36  pat-na1- pat-na2- pat-eu1-
huggingface-token         alnum  30  hf_ api_org_
infracost-key             alnum  32  ico-
intra42-secret            alnum  64  s-s4t2ud- s-s4t2af-
ionic-token               alnum  42  ion_
langsmith-key             url    32  lsv2_pt_ lsv2_sk_
linear-key                alnum  40  lin_api_ lin_oauth_
lob-key                   hex    35  live_ test_
mapbox-token              dotted 60  sk.eyJ
midtrans-key              url    24  Mid-server-
mongodb-atlas-secret      url    32  mdb_sa_sk_
neon-password             alnum  12  npg_
netlify-token             alnum  36  nfp_
new-relic-key             url    19  NRAK- NRII- NRIQ- NRRA- NRJS-
notion-token              alnum  43  ntn_ secret_
npm-token                 alnum  36  npm_
nuget-key                 alnum  43  oy2
nvidia-key                url    60  nvapi-
onfido-token              dotted 40  api_live. api_sandbox.
openshift-token           url    43  sha256~
perplexity-key            alnum  40  pplx-
persona-key               url    36  persona_production_ persona_sandbox_
pinecone-key              url    40  pcsk_
plaid-token               url    36  access-production- access-development- access-sandbox-
planetscale-token         dotted 32  pscale_tkn_ pscale_oauth_ pscale_pw_
posthog-key               alnum  40  phx_
postman-key               url    50  PMAK-
prefect-key               alnum  36  pnu_ pnb_
pulumi-token              alnum  40  pul-
pypi-token                url    50  pypi-
razorpay-key              alnum  14  rzp_live_
readme-key                alnum  60  rdme_
render-key                alnum  28  rnd_
replicate-token           alnum  37  r8_
rubygems-key              alnum  48  rubygems_
scalingo-token            url    48  tk-us-
sendgrid-key              dotted 60  SG.
sentry-token              base64 60  sntrys_ sntryu_ sntrya_ sntryi_
settlemint-token          alnum  16  sm_aat_ sm_pat_ sm_sat_
shippo-token              alnum  40  shippo_live_ shippo_test_
shopify-token             alnum  32  shpat_ shpca_ shppa_ shpss_
slack-token               base64 40  xoxc- xoxd-
sonar-token               alnum  40  squ_ sqp_ sqa_
sourcegraph-token         url    40  sgp_
square-token              url    22  sq0atp- sq0csp-
square-token              url    60  EAAA
stripe-key                alnum  16  sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_
stripe-webhook-secret     base64 24  whsec_
supabase-key              url    28  sb_secret_ sbp_
tailscale-key             url    24  tskey-
tavily-key                url    32  tvly-
tencent-cloud-key         alnum  32  AKID
twilio-key                hex    32  SK
typeform-token            dotted 40  tfp_
vault-token               url    24  hvs. hvb. hvr.
vercel-token              alnum  24  vcp_ vci_ vca_ vcr_ vck_
wakatime-key              url    36  waka_
xai-key                   alnum  60  xai-
yandex-key                url    35  AQVN y0_
zuplo-key                 url    32  zpka_
"""
# Formats that are more than a prefix: the kind, text that every such key holds, and its pattern.
_SHAPED = (
    ("1password-secret-key", "A3-", r"A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}"),
    ("airtable-token", "pat", r"pat[A-Za-z0-9]{14}\.[0-9a-f]{64}"),
    ("authress-key", ".acc", r"(?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w.+/=-]{40,}+"),
    ("azure-client-secret", "Q~", r"[\w~.-]{3}\dQ~[\w~.-]{31,34}"),
    ("azure-storage-key", "AccountKey=", r"(?<=AccountKey=)[A-Za-z0-9+/]{86}=="),
    ("basic-authorization", "Basic ", r"(?<=[Aa]uthorization: Basic )[A-Za-z0-9+/]{16,}+=*+"),
    ("clickhouse-key", "4b1d", r"4b1d(?![0-9a-f]{38})[A-Za-z0-9]{38}\b"),
    ("cloudflare-origin-key", "v1.0-", r"v1\.0-[0-9a-f]{24}-[0-9a-f]{146}"),
    ("discord-webhook", "/webhooks/", r"discord(?:app)?\.com/api/webhooks/\d{17,20}/[\w-]{60,}+"),
    ("harness-key", "at.", r"[ps]at\.[\w-]{22}\.\w{24}\.\w{20}"),
    ("json-web-token", ".eyJ", r"eyJ[\w-]{10,4000}+\.eyJ[\w-]{10,}+\.(?!SflKxwRJ)[\w-]{20,}+"),
    ("mailchimp-key", "-us", r"[0-9a-f]{32}-us\d{1,2}\b"),
    ("mailgun-key", "key-", r"(?<![-_/])key-[0-9a-f]{32}\b"),
    ("maxmind-key", "_mmk", r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk"),
    ("octopus-deploy-key", "API-", r"API-(?=(?:[A-Z]*+\d){2})[A-Z0-9]{26,}+"),
    ("resend-key", "re_", r"re_[A-Za-z0-9]{8}_[A-Za-z0-9]{24}\b"),
    ("slack-webhook", "hooks.slack.com/", r"hooks\.slack\.com/[a-z]{8,9}/[A-Za-z0-9/]{40,}+"),
    ("teams-webhook", "webhookb2/", r"webhookb2/[\w@/-]{120,}+"),
    ("telegram-bot-token", ":AA", r"(?:bot)?\d{8,10}:AA[\w-]{33}"),
    ("telnyx-key", "KEY", r"KEY[0-9A-F]{32}_[A-Za-z0-9]{22}"),
    ("terraform-token", ".atlasv1.", r"[A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,}+"),
)
_FORMATS = [
    (prefix, kind, f"[{_ALPHABETS[alphabet]}]{{{length},}}+")
    for kind, alphabet, length, *prefixes in map(str.split, _PREFIXED.strip().split("\n"))
    for prefix in prefixes
]


def list_patterns(text: str) -> Iterator[tuple[str, str]]:
    """Yield the kind and pattern of each format that a text may hold. `body` follows the prefix."""
    for prefix, kind, body in _FORMATS:
        if prefix in text:
            yield kind, prefix.replace(".", r"\.") + f"(?P<body>{body})"
    for kind, sign, pattern in _SHAPED:
        if sign in text:
            yield kind, f"(?P<body>{pattern})"
