# Copy to .github/workflows/. Under `uses`, put the owner of your copy of lorepipe for OWNER,
# and a tag or commit for REF.
name: Restore records

on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      range:
        description: Commits of trunk to catch up on, as A..B
        required: true

permissions:
  contents: write
  pull-requests: read

# No concurrency group: it would cancel a waiting run, and with it that push's records.
# Runs that overlap merge their notes.

jobs:
  restore:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: OWNER/lorepipe/integrations/github@REF
        with:
          restore: ${{ inputs.range }}
