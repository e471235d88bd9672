import pytest

from scheduler.notation import hostlists


@pytest.mark.parametrize(
    ("folded", "names"),
    [
        ("", set()),
        ("a,b.example.org", {"a", "b.example.org"}),
        ("node[01-02,07],gpu1", {"node01", "node02", "node07", "gpu1"}),
        ("r[1-2]n[9-10]", {"r1n9", "r1n10", "r2n9", "r2n10"}),
        ("odd[name", {"odd[name"}),
    ],
)
def test_list_is_expanded(folded, names):
    assert set(hostlists.expand(folded)) == names
