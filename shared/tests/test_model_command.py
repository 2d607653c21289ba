import pytest

from lorepipe.model_command import CommandError, find_json, find_json_values


def test_json_is_found_after_any_amount_of_prose():
    prose = "See [1], a[i] and {name}. " * 200
    assert find_json(f'{prose}{{"a": [1]}}', dict[str, list[int]]) == {"a": [1]}


def test_a_search_that_is_given_up_says_so():
    with pytest.raises(CommandError, match="too much broken JSON"):
        list(find_json_values('{"a" ' * 100))
