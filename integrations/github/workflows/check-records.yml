# Copy to .github/workflows/. In the last line, put the owner of your copy of lorepipe for OWNER,
# and a tag or commit for REF.
name: Check records

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write

# One run at a time, so that the comment is about the latest push.
concurrency:
  group: check-records-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: OWNER/lorepipe/integrations/github@REF
