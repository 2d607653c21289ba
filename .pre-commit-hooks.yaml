# The same check as our own commit-msg hook. Unlike cl-validate, it lets an amend keep its id,
# and does not refuse a commit because the clone is shallow or its notes were never fetched.
- id: commitlore-validate
  name: commitlore validate
  description: Refuse a commit message that holds a wrong record or a secret.
  entry: cl-hook git commit-msg
  language: python
  stages: [commit-msg]
  verbose: true
  minimum_pre_commit_version: "3.2.0"
