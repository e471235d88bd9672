"""A real job's graphs in Chromium."""

import csv
import re
import sys
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from playwright.sync_api import expect

from jobs.clusters.models import Node
from jobs.usage.charts import node_map
from jobs.usage.samples.latest import LatestUsage
from jobs.usage.series import METRICS

SCRIPT = f"""#SBATCH --cpus-per-task=4 --mem=4G --time=2:00:00
{sys.executable} -c '
import os, time
held = bytearray(b"x") * (300 * 2**20)
while not os.path.exists("released"):
    sum(range(10**5))
    time.sleep(0.05)
'"""


def test_open_the_row_enlarge_a_graph_and_copy_with_fitted_requests(portal, visit):
    job = portal.api.new_job(SCRIPT, name="hungry")
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    page = visit("active/", timezone_id="Asia/Kolkata")
    scripts = []
    page.on("request", lambda sent: "plotly" in sent.url and scripts.append(sent.url))
    page.get_by_label("Details of job").click()
    memory = page.get_by_role("button", name="Enlarge Memory")
    expect(memory).to_contain_text("this job")
    expect(memory).to_contain_text("4 GiB requested")
    assert not scripts

    memory.click()
    dialog = page.get_by_role("dialog")
    plot = dialog.locator(".plot")
    expect(dialog).to_contain_text("4 GiB requested")
    page.wait_for_function(
        "() => document.querySelector('.plot').data[0].y.length >= 6"
    )  # it grows
    box = plot.locator(".nsewdrag").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    expect(plot.locator(".hoverlayer")).to_contain_text(re.compile(r"used : 0\.(29|3)\d* GiB"))
    whole = plot.evaluate("plot => plot.layout.xaxis.range")
    now = datetime.now(ZoneInfo("Asia/Kolkata")).replace(tzinfo=None)
    assert abs(now - datetime.fromisoformat(whole[0])) < timedelta(hours=1)
    page.mouse.down()
    page.mouse.move(x + 150, y, steps=5)
    page.mouse.up()
    page.wait_for_function(
        "start => document.querySelector('.plot').layout.xaxis.range[0] !== start", arg=whole[0]
    )
    zoomed, count = plot.evaluate("plot => [plot.layout.xaxis.range, plot.data[0].y.length]")
    page.wait_for_function("n => document.querySelector('.plot').data[0].y.length > n", arg=count)
    assert plot.evaluate("plot => plot.layout.xaxis.range") == zoomed
    page.mouse.dblclick(x, y)
    page.wait_for_function(
        "start => document.querySelector('.plot').layout.xaxis.range[0] === start", arg=whole[0]
    )
    with page.expect_download() as download:
        dialog.get_by_role("link", name="Download CSV").click()
    *_, last = csv.DictReader(download.value.path().read_text().splitlines())
    assert 300 <= float(last["used (bytes)"]) / 2**20 < 345
    page.keyboard.press("Escape")
    expect(memory).to_be_focused()

    portal.api.call("PUT", f"jobs/{job['id']}/files/released", content=b"")
    page.goto(f"{portal.address}/jobs/{job['id']}/")
    page.get_by_role("link", name="Usage").click()
    expect(page.locator(".assessments")).to_contain_text("of 4 cores")
    page.get_by_role("button", name="Copy with fitted requests").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("hungry (copy)")
    expect(page.get_by_label("Cores")).to_have_value("1")
    expect(page.get_by_label("Memory")).to_have_value("512 MiB")
    expect(page.get_by_label("Time limit")).to_have_value("5m")


@pytest.mark.long
def test_from_the_clusters_to_a_nodes_page(portal, visit):
    portal.api.run(portal.api.new_job("sleep 5", name="earlier"))
    page = visit("clusters/")
    page.get_by_role("link", name="Use and nodes").click()
    expect(page.locator("#now")).to_contain_text("of 4 allocated")
    page.get_by_role("link", name="Hour").click()
    page.get_by_role("link", name="Load", exact=True).click()
    expect(page).to_have_url(f"{portal.address}/clusters/local/?range=hour&colour=load")
    page.locator(".node-map a").click()
    expect(page.locator("#recent-jobs")).to_contain_text("earlier")
    page.get_by_role("button", name="Enlarge Memory").click()
    expect(page.get_by_role("dialog")).to_contain_text("in all")


def test_map_is_one_tab_stop_and_the_arrow_keys_move_in_it(visit):
    page = visit("clusters/local/")
    nodes = [Node(name=f"n{number}", state="idle") for number in range(2000)]
    drawn = node_map.draw(nodes, LatestUsage(np.zeros((2000, len(METRICS))), False), "state", "/")
    page.locator(".node-map").evaluate(
        "(map, squares) => { map.dataset.keep = ''; map.innerHTML = squares }", drawn.squares
    )
    page.get_by_role("link", name="Memory", exact=True).focus()
    for key, name in (("Tab", "n0"), ("ArrowRight", "n1"), ("ArrowDown", ""), ("ArrowUp", "n1")):
        page.keyboard.press(key)
        expect(page.locator(".node-map :focus")).to_have_attribute("title", re.compile(f"{name}:"))
    page.keyboard.press("Tab")
    expect(page.locator(".node-map :focus")).to_have_count(0)
