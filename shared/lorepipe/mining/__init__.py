"""What a history implies with no record written: reverts, dropped dependencies, documents."""
