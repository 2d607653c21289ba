import pytest

from lorepipe.english.terms import terms


@pytest.mark.parametrize(
    "text", ["cacheEntries", "CACHE_ENTRY", "cached entries", "cache-entry", "cache.entry()"]
)
def test_forms_of_the_same_words_meet(text):
    assert terms(text) >= terms("caching entry")


def test_an_identifier_is_found_whole_and_by_its_pieces():
    assert terms("RabbitMQ") == {"rabbitmq", "rabbit", "mq"}
    assert terms("HTTPServer") == {"httpserver", "http", "server"}
    assert terms("URLs") == {"url"}


def test_cjk_needs_no_spaces():
    assert terms("使用Redis缓存层") == {"使用", "redi", "缓存", "存层"}
    assert terms("캐시") <= terms("캐시를 추가")


def test_encoded_data_holds_no_words():
    assert terms("aB" * 100 + " ___") == set()
