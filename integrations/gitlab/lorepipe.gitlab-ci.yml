# Copy into your project, `include` it from .gitlab-ci.yml, and set the CI/CD variable
# LOREPIPE_SOURCE to what pip should install: git+URL@REF of your copy of lorepipe, or a wheel.

.lorepipe:
  image: python:3.13
  needs: []
  variables:
    GIT_DEPTH: "0"
  before_script:
    - pip install --quiet "${LOREPIPE_SOURCE:?set it to a git URL or wheel of lorepipe}"
  script:
    - commitlore ci gitlab

# Comments only if GITLAB_TOKEN holds a token with the scope `api`.
check-records:
  extends: .lorepipe
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

# The project must allow job tokens to push to its repository.
restore-records:
  extends: .lorepipe
  interruptible: false
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
