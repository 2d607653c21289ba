# Four records: one in force, one superseded, its successor, and one that has expired.
git init --quiet
mkdir src

commit() {
    echo "$1" >>"$1"
    git add --all
    git commit --quiet --file=-
}

commit src/session.py <<'END'
Keep sessions in signed cookies

Limit: a cookie holds 4 KB
Ruled-out: Redis for session storage | nobody is on call for another service
Record-Id: r-cookie1
END

commit src/orders.py <<'END'
Poll for orders

Ruled-out: Kafka for order events | too few orders to justify it
Record-Id: r-polling1
END
git tag polling

commit src/orders.py <<'END'
Stream orders

Warn: consumers must be idempotent
Blast: system
Record-Id: r-stream1
Supersedes: r-polling1
END
git tag streaming

commit NOTICE <<'END'
Freeze prices for the sale

Limit: prices do not change during the sale
Record-Id: r-freeze1
Expires: 2025-02-01
END
