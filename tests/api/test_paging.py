import random

import pytest

from sartor_orchestrator import paging


def fetch_from(rows):
    def fetch(latest_ms, limit):
        random.shuffle(rows)  # a database gives ties in any order
        return sorted((r for r in rows if latest_ms is None or r[0] <= latest_ms), key=lambda r: -r[0])[:limit]

    return fetch


@pytest.mark.parametrize("size", [1, 2, 3, 7, 20, 21])
def test_every_item_comes_once_despite_equal_times_and_deletions(size):
    rows = [(number // 7, f"id{number}", number) for number in range(20)]
    seen, token = [], None
    while token != "":
        items, token = paging.page("things", size, token or "", fetch_from(rows))
        assert 0 < len(items) <= size
        seen += items
        rows = [row for row in rows if row[2] != items[-1]]
    assert sorted(seen) == list(range(20))
    assert [number // 7 for number in seen] == sorted((number // 7 for number in seen), reverse=True)


@pytest.mark.parametrize(("asked", "given"), [(0, 50), (1000, 200)])
def test_page_sizes_have_a_default_and_a_cap(asked, given):
    rows = [(number, str(number), number) for number in range(300)]
    assert len(paging.page("things", asked, "", fetch_from(rows))[0]) == given
