"""Words, stems and sentences of English text."""
