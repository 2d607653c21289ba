# Copy to .github/workflows/. Under `uses`, put the owner of your copy of lorepipe for OWNER,
# and a tag or commit for REF.
name: Check records

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write

# One run at a time for each pull request, so that its comment is about the latest push.
# Under `pull_request_target`, `github.ref` is the same for all of them.
concurrency:
  group: check-records-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: OWNER/lorepipe/integrations/github@REF
        with:
          mine: true
