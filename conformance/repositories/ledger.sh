# A record on each of two functions, and one on their file as a whole.
git init --quiet

write() {
    printf '%s\n\ndef debit(sum):\n    return round(sum, %s)\n\ndef credit(sum):\n    return floor(sum, %s)\n' "$@" >ledger.py
    git add --all
}

decide() {
    git commit --quiet --message="$1" --message="Limit: $2
Record-Id: $3"
}

write "import math" 0 0
git commit --quiet --message="Start the ledger"
write "import math" 2 0
decide "Round debits" "the bank takes whole cents" r-debit1
write "import math" 2 4
decide "Keep credits exact" "interest has four places" r-credit1
write "import decimal" 2 4
decide "Use decimals" "floats lose cents" r-decimal1
