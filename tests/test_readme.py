from pathlib import Path

from testing.examples import run_page


def test_the_walk_through_runs_from_an_empty_folder(tmp_path):
    run_page(Path(__file__).parents[1] / "README.md", tmp_path)
