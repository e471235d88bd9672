"""The drawing of a graph stays small and true, whatever the graph's shape."""

import random
from itertools import pairwise

import pytest

from jobs.pages.graphs import folding
from jobs.pages.graphs.drawing import draw
from jobs.pages.graphs.graph import Graph, Node
from scheduler.model.dags import Link


def graph(links, failed=()):
    links = [Link(tuple(parents), tuple(children)) for parents, children in links]
    names = dict.fromkeys(name for link in links for name in (*link.parents, *link.children))
    nodes = [Node(key=x, name=x, state="failed" if x in failed else "completed") for x in names]
    return Graph(nodes, links)


def named(stem, count):
    return [f"{stem}{number}" for number in range(count)]


def line(names):
    return [([one], [other]) for one, other in pairwise(names)]


def tangle():
    chance, names = random.Random(1), named("n", 1000)
    return [(chance.sample(names[:at], min(at, 3)), [names[at]]) for at in range(1, 1000)]


SHAPES = {
    "fan": [(["split"], named("work", 998)), (named("work", 998), ["join"])],
    "line": line(named("step", 1000)),
    "dense": [(named("a", 500), named("b", 500))],
    "pipelines": [each for n in range(333) for each in line([f"get{n}", f"fit{n}", f"plot{n}"])],
    "rounds": list(pairwise(named(f"round{n}_", 10) for n in range(100))),
    "fan and line": [(named("w", 500), ["step0"]), *line(named("step", 500))],
    "tangle": tangle(),
}


def titles(drawing):
    return [(each.box.title, len(each.box.nodes)) for each in drawing.layout.boxes]


@pytest.mark.parametrize("shape", SHAPES)
def test_thousand_nodes_make_few_boxes_that_keep_their_order(shape):
    whole = graph(SHAPES[shape])
    layout = draw(whole, {}).layout
    assert len(layout.boxes) <= 2 * folding.MAX_WIDTH
    assert len(layout.lines) <= 2 * len(layout.boxes)
    place = {node.key: each for each in layout.boxes for node in each.box.nodes}
    assert sum(len(each.box.nodes) for each in layout.boxes) == len(place) == len(whole.nodes)
    for link in whole.links:
        assert max(place[x].top for x in link.parents) <= min(place[x].top for x in link.children)


def test_like_nodes_share_a_box_that_is_named_after_them():
    assert titles(draw(graph(SHAPES["fan"]), {})) == [("split", 1), ("work*", 998), ("join", 1)]
    assert titles(draw(graph(SHAPES["fan and line"]), {}))[:2] == [
        ("w*", 500),
        ("step0 … step83", 84),
    ]


def test_small_graph_has_a_box_for_each_node_and_a_line_passes_beside_them():
    drawing = draw(graph([*line("ABC"), ("A", "C")]), {})
    a, b, c = drawing.layout.boxes
    assert [each.conditions for each in (a, b)] == [[], [("A", "succeeds")]]
    assert [title for title, _ in c.conditions] == ["B", "A"]
    lane = float(drawing.layout.lines[-1].path.split("V")[1].split()[-2])
    assert not b.left < lane < b.left + drawing.layout.box_width
    assert drawing.page is None


def test_failed_nodes_are_listed_unasked_and_a_box_opens_in_pages():
    whole = graph(SHAPES["fan"], failed=["work700"])
    assert [each.name for each in draw(whole, {}).page] == ["work700"]
    page = draw(whole, {"box": "work3", "node_page": "40"}).page
    assert (page.paginator.count, page[-1].name) == (998, "work997")
    assert [each.name for each in draw(whole, {"node": "JOI"}).page] == ["join"]
    assert draw(whole, {"box": "gone", "nodes": "odd", "node_page": "x"}).state == "failed"


def test_cycle_is_listed_instead_of_drawn():
    drawing = draw(graph(line("ABA")), {})
    assert (drawing.layout, len(drawing.page)) == (None, 2)
