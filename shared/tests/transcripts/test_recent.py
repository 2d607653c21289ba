import os

from lorepipe.transcripts.recent import recent_transcripts, remember_transcript


def test_the_last_heard_comes_first_and_old_or_missing_ones_go(tmp_path):
    paths = [str(tmp_path / name) for name in ("old", "first", "second", "missing")]
    stored = tmp_path / "lorepipe/transcripts"
    assert recent_transcripts(str(tmp_path)) == []
    for path in paths[:3]:
        open(path, "w").close()
    remember_transcript(str(tmp_path), paths[0])
    os.utime(*stored.iterdir(), (0, 0))
    for path in paths[1:]:
        remember_transcript(str(tmp_path), path)
    for entry in stored.iterdir():
        os.utime(entry, (1, 1))
    remember_transcript(str(tmp_path), paths[1])
    assert recent_transcripts(str(tmp_path)) == paths[1:3]
