# Copy into your project, `include` it from .gitlab-ci.yml, and set the CI/CD variable
# LOREPIPE_SOURCE to what pip should install: git+URL@REF of your copy of lorepipe, or a wheel.

.lorepipe:
  image: python:3.13
  # Every project has this stage, whatever its `stages` are, and `needs` starts the job at once.
  # GitLab runs no pipeline for this stage alone: in a project with no other job, make it `test`.
  stage: .post
  needs: []
  variables:
    GIT_DEPTH: "0"
  before_script:
    - pip install --quiet "${LOREPIPE_SOURCE:?set it to a git URL or wheel of lorepipe}"

# This job has no `rules`, so it joins the pipelines that your project already runs: those that
# your `workflow` allows, or else branch pipelines. A rule for merge requests would start a second
# pipeline, and that one alone would gate the merge, whatever became of your tests.
#
# If you have no `workflow`, and your own jobs have a rule for merge requests, this job would not
# run beside them. Give it the same rule:
#   rules:
#     - if: $CI_PIPELINE_SOURCE == "merge_request_event"
#
# It comments only if GITLAB_TOKEN holds a token with the scope `api`.
# To have a model judge the change, set the variable LOREPIPE_JUDGE to its command.
check-records:
  extends: .lorepipe
  interruptible: true
  script:
    - test "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ||
      commitlore ci gitlab --mine --judge="$LOREPIPE_JUDGE"
  # 3 means that something could not be read, such as the notes of a fork's private upstream.
  allow_failure:
    exit_codes: 3

# The project must allow job tokens to push to its repository.
restore-records:
  extends: .lorepipe
  interruptible: false
  script:
    - commitlore ci gitlab
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
