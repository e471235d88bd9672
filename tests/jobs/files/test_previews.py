"""What is shown of a file, as people really save it."""

import gzip
import html
import json
import re

import pytest

from tests.support.pages.files import make

LINES = b"".join(b"step %d\n" % number for number in range(200_000))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'name,é\r\n"a,<b>",2\r\n\r\n'.encode("utf-8-sig")),
        ("a.CSV", "name;é\na,<b>;2".encode()),
        ("a.tsv", "name\té\r\na,<b>\t2\r\n".encode("utf-16")),
        ("a.tsv.gz", gzip.compress("name\té\na,<b>\t2\n".encode(), mtime=0)),
    ],
    ids=["Excel", "semicolons", "UTF-16", "gzip"],
)
def test_table(files, jobdeck, home, name, content):
    make(home, {name: content})

    page = jobdeck.browser.get(files.address(name)).text

    assert re.findall("<t[hd]>([^<]*)<", page.partition('class="sheet"')[2]) == [
        "name",
        "é",
        "a,&lt;b&gt;",
        "2",
    ]


@pytest.mark.parametrize("name", ["log", "log.gz"])
def test_text_is_paged_searched_and_read_from_its_end(files, jobdeck, home, name):
    # The second member is still being written.
    packed = gzip.compress(LINES[:99], 1) + gzip.compress(LINES[99:], 1)[:-8]
    make(home, {name: packed if name.endswith(".gz") else LINES})

    def shown(**query):
        page = jobdeck.browser.get(files.address(name, **{"as": "text"} | query)).text
        links = {
            label: html.unescape(x)
            for x, label in re.findall(r'href="(\?[^"]*)">(\w[\w ]*)<', page)
        }
        return re.sub("<[^>]*>", "", re.search("<pre>(.*?)</pre>", page, re.S)[1]), links, page

    def following(address):
        return shown(**dict(re.findall(r"(start|end|find)=([^&]*)", address)))

    first, links, _ = shown()
    assert LINES.startswith((first + following(links["Later"])[0]).encode())
    last, links, _ = shown(end="last")
    assert LINES.endswith(("\n" + following(links["Earlier"])[0] + last).encode())
    _, links, page = shown(find="99999")
    assert 'step </span><mark id="match">99999</mark>' in page
    _, links, page = following(links["Next match"])
    assert 'step 1</span><mark id="match">99999</mark>' in page
    assert "No further match" in following(links["Next match"])[2]


def test_documents_show_their_pictures_and_run_nothing(files, jobdeck, home):
    text = (
        "# Title\n<script>1</script> ![plot](plots/a%20b.png) ![far](/sign-out/) [x](javascript:1)"
    )
    outputs = [
        {"data": {"text/html": "<script>2</script>", "text/plain": ["a ", "table"]}},
        {"data": {"image/png": 'AAAA" onerror="3'}},
        {"traceback": ["\x1b[31mValueError\x1b[0m"]},
    ]
    cells = [
        {"cell_type": "markdown", "source": text},
        {"cell_type": "code", "source": "x<y", "outputs": outputs},
    ]
    make(home, {"a.md": text.encode("utf-8-sig"), "a.ipynb": json.dumps({"cells": cells}).encode()})
    make(home, {"broken.ipynb": b'{"cells": 1}'})

    for name in ("a.md", "a.ipynb"):
        page = jobdeck.browser.get(files.address(name)).text.partition('class="document')[2]
        assert "<h1>Title</h1>" in page
        assert f'src="{files.address(home / "plots/a b.png", "raw/")}"' in page
        assert not re.search('<script|="javascript|" onerror|sign-out', page)
    assert "a table ValueError" in files.read("a.ipynb")
    assert "cannot be read as a Jupyter notebook" in files.read("broken.ipynb")


def test_report_gets_only_the_parts_below_it_and_only_in_a_frame(files, jobdeck, home):
    parts = ["in/a.js", "../secret.js", "link.js", "out/secret.js", "key"]
    page = "<!doctype html>" + "".join(f'<script src="{name}"></script>' for name in parts)
    make(home, {"secret.js": b"secret", "r/key": b"secret", "r/link.js": "../secret.js"})
    make(home, {"r/index.html": page.encode(), "r/in/a.js": b"abc", "r/out": "..", "a.pdf": b"<p>"})
    address = files.address("r/index.html", "framed/")

    response = jobdeck.browser.get(address, headers={"Sec-Fetch-Dest": "iframe"})

    body = response.getvalue()
    assert body.startswith(b"<!doctype html>")
    assert re.findall(rb';base64,([^"]*)', body) == [b"YWJj"]
    assert response["Content-Security-Policy"].startswith("sandbox allow-scripts allow-downloads;")
    assert jobdeck.browser.get(address, headers={"Sec-Fetch-Dest": "document"}).status_code == 422
    pdf = jobdeck.browser.get(files.address("a.pdf", "framed/")).headers
    assert (pdf["Content-Type"], pdf["X-Content-Type-Options"]) == ("application/pdf", "nosniff")
