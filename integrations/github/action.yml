name: lorepipe
description: >-
  Check a pull request's decision records and keep one comment about them up to date.
  On a push to trunk, restore the records of squash-merged pull requests.

inputs:
  token:
    description: Reads pull requests and writes the comment. Git uses the checkout's credentials.
    default: ${{ github.token }}
  fail-on:
    description: The findings that fail the job, with commas (violation, match, approval), or none.
    default: violation
  mine:
    description: Set to true to check against reverts, dropped dependencies and decision documents too.
    default: "false"
  judge:
    description: >-
      A command that asks a model whether the change revives what was ruled out. It runs in the
      checkout, so under pull_request_target do not check out the pull request.
    default: ""
  comment:
    description: Set to false to report in the job's summary alone.
    default: "true"
  comment-author:
    description: The login that an app's token writes as, such as my-app[bot].
    default: ""
  trunk:
    description: The branch that pull requests are squashed onto, if it is not the default branch.
    default: ""
  restore:
    description: A range A..B of trunk whose squash commits to restore, whatever the event.
    default: ""
  path:
    description: Where the repository is checked out.
    default: "."

runs:
  using: composite
  steps:
    # The job's environment is left alone, so each step tells Python where its shared library is.
    # On a self-hosted runner, that is not where it was built.
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    # -I, or Python would import `venv` and `pip` from the pull request's own files.
    - name: Install lorepipe
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -I -m venv "$RUNNER_TEMP/lorepipe"
        "$RUNNER_TEMP/lorepipe/bin/python" -I -m pip install --quiet \
          --disable-pip-version-check "$GITHUB_ACTION_PATH/../.."

    - name: Run lorepipe
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        GITHUB_TOKEN: ${{ inputs.token }}
        CHECKOUT: ${{ inputs.path }}
        FAIL_ON: ${{ inputs.fail-on }}
        MINE: ${{ inputs.mine == 'true' && 'yes' || '' }}
        JUDGE: ${{ inputs.judge }}
        NO_COMMENT: ${{ inputs.comment == 'false' && 'yes' || '' }}
        COMMENT_AUTHOR: ${{ inputs.comment-author }}
        TRUNK: ${{ inputs.trunk }}
        RESTORE: ${{ inputs.restore }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$RUNNER_TEMP/lorepipe/bin/commitlore" -C "$CHECKOUT" ci github \
          --fail-on="$FAIL_ON" --comment-author="$COMMENT_AUTHOR" \
          --trunk="$TRUNK" --restore="$RESTORE" --judge="$JUDGE" \
          ${MINE:+--mine} ${NO_COMMENT:+--no-comment}
