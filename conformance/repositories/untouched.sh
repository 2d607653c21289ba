# A history in which nobody wrote a record.
git init --quiet
printf 'def charge(order):\n    return gateway.post(order)\n' > pay.py
printf 'httpx\ntenacity\n' > requirements.txt
git add . && git commit --quiet -m 'Take payments'
printf 'def charge_with_retries(order):\n    return retry(charge, order, attempts=3)\n' >> pay.py
git commit --quiet -a -m 'Retry failed payments'
git revert --no-commit HEAD
git commit --quiet -m 'Revert "Retry failed payments"' -m 'A retry charged twice.'
echo httpx > requirements.txt
git commit --quiet -a -m 'Drop tenacity' -m 'It is unmaintained.'
mkdir -p docs/adr
printf '# Use Postgres\n\n## Status\n\nAccepted\n\n## Decision\n\nOne server.\n' > docs/adr/0001-db.md
git add . && git commit --quiet -m 'Choose a database'
