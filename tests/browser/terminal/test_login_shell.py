"""A terminal on the login node: how it feels, and what it survives."""

import hashlib
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser.chromium import hidden
from tests.support.browser.terminal_page import TerminalPage
from tests.support.servers.tcp_proxy import TcpProxy
from tests.support.session.requirements import need_program
from tests.support.waiting import has_ended, wait_for

# The page's clock is moved on, so that it does not take the real time to give a connection up.
SKIP_SECONDS = """(seconds) => {
    const now = performance.now.bind(performance);
    performance.now = () => now() + seconds * 1000;
}"""
# The button is clicked again just after the answer to its first click has begun the redirect.
CLICK_TWICE = """(button) => {
    button.addEventListener("htmx:beforeSend", () => (sessionStorage.sent += "+"));
    const clickAgain = () => queueMicrotask(() => button.click());
    button.addEventListener("htmx:afterRequest", clickAgain, { once: true });
    sessionStorage.sent = "";
    button.click();
}"""


@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_it_draws_and_takes_keys_as_a_native_terminal_does(terminal):
    page = terminal.page
    page.keyboard.type("echo $USER $((6 * 8)")
    for key in ("ArrowLeft", "Backspace", "7", "End", ")", "Enter"):
        page.keyboard.press(key)
    terminal.shows("ada 42")

    # One character comes in two pieces, and one byte is not UTF-8.
    terminal.run(r"printf '\e[38;2;201;60;3mrust\e[m \xe6\xb8'; read -rs; printf '\xa9度 \xff é\n'")
    expect(terminal.rows.get_by_text("rust", exact=True)).to_have_css("color", "rgb(201, 60, 3)")
    page.keyboard.press("Enter")
    terminal.shows(re.compile(r"rust\s温度\s+é"))
    terminal.run(r"printf '温😀\e[6n'; IFS=';' read -rsdR _ column; echo")
    terminal.shows(re.compile("column; echo *温😀"))
    assert terminal.ask("$column") == "5"

    terminal.screen.locator("textarea").evaluate(
        """(field) => {
            field.dispatchEvent(new CompositionEvent("compositionstart"));
            field.value += "echo $((6 * 7))日本";
            field.dispatchEvent(new CompositionEvent("compositionupdate", { data: "日本" }));
            field.dispatchEvent(new CompositionEvent("compositionend", { data: "日本" }));
        }"""
    )
    terminal.shows("))日本")
    page.keyboard.press("Enter")
    terminal.shows("42日本")

    sizes = [terminal.ask("$(stty size)")]
    page.set_viewport_size({"width": 800, "height": 500})
    sizes.append(wait_for(lambda: (size := terminal.ask("$(stty size)")) not in sizes and size))
    assert int(sizes[-1].split()[0]) == terminal.rows.locator("> div").count()
    page.get_by_label("Display settings").click()
    for _ in range(6):
        page.get_by_label("Font size").press("ArrowUp")
    page.get_by_label("Colours").select_option("dark")
    wait_for(lambda: terminal.ask("$(stty size)") not in sizes)
    page.get_by_label("Display settings").click()
    page.get_by_label("Screen-reader mode").check()

    page.reload()
    expect(terminal.rows).to_have_css("font-size", "20px")
    expect(page.locator("#terminal-screens")).to_have_css("background-color", "rgb(18, 22, 28)")
    expect(page.locator(".xterm-accessibility-tree")).to_contain_text("42日本")
    page.keyboard.press("Shift+Escape")
    expect(terminal.tab).to_be_focused()


def test_scrollback_search_selection_copy_paste_and_links(terminal, setting):
    page = terminal.page
    terminal.run("echo needle$((6 * 7)); seq 1000 1300")
    terminal.shows("1300")
    page.mouse.move(*terminal.middle_of("1300"))
    wait_for(lambda: page.mouse.wheel(0, -500) or "1300" not in terminal.rows.text_content())
    page.keyboard.press("Control+Shift+F")
    page.get_by_label("Search the terminal").fill("needle42")
    expect(page.locator("#terminal-search output")).to_have_text("1 of 1")
    terminal.shows("needle42")
    page.keyboard.press("Escape")

    word = terminal.box_of("needle42")
    page.mouse.move(word["x"] + 1, word["y"] + 5)
    page.mouse.down()
    page.mouse.move(word["x"] + 200, word["y"] + 5, steps=2)
    page.mouse.up()
    page.keyboard.press("Control+c")
    page.keyboard.type("got=")
    page.keyboard.press("Control+Shift+V")
    terminal.shows("got=needle42")
    page.keyboard.press("Enter")

    # Output can neither set nor read the clipboard.
    terminal.run(r"printf '\e]52;c;ZXZpbA==\a\e]52;c;?\a\e[c'; read -rsdc answer; echo $((7 * 8))")
    terminal.shows(re.compile(r"8\)\) *56"))
    assert terminal.ask("${answer#?}") == "[?1;2"
    page.keyboard.type("again=")
    page.keyboard.press("Shift+Insert")
    terminal.shows("again=needle42")
    page.keyboard.press("Enter")

    # A paste runs nothing until Enter, even if it has the sequence that ends a paste.
    terminal.ask("ready")
    terminal.put_on_clipboard("touch pasted\n\x1b[201~\ntouch escaped\n")
    page.keyboard.press("Control+Shift+V")
    terminal.shows("touch escaped")
    page.keyboard.press("Control+c")
    terminal.shows("^C")
    assert terminal.ask("$(ls -d pasted escaped 2>&-)") == ""

    address = f"{setting.portal.address}/healthz"
    terminal.run(f"clear; echo {address[:-1]}{address[-1]!r}")
    terminal.shows(address)
    assert len(page.context.pages) == 1
    page.mouse.move(*terminal.middle_of(address))
    expect(terminal.screen.locator(".xterm-cursor-pointer")).to_have_count(1)
    with page.context.expect_page() as opened:
        page.mouse.click(*terminal.middle_of(address))
    opened.value.wait_for_url(address)


def test_megabyte_is_pasted_whole_and_a_flood_is_interrupted(terminal, setting):
    text = "".join(f"{number} é {'x' * 2000}\n" for number in range(530))
    terminal.run("stty -echo; echo $((6 * 7)); sha256sum; stty echo")
    terminal.shows("42")
    terminal.page.evaluate(
        """(text) => {
            const paste = new Event("paste", { bubbles: true, cancelable: true });
            paste.clipboardData = { getData: () => text };
            document.activeElement.dispatchEvent(paste);
        }""",
        text,
    )
    terminal.page.keyboard.press("Control+d")
    terminal.shows(hashlib.sha256(text.encode()).hexdigest())

    with hidden(terminal.page):
        terminal.run("head -c 3000000 /dev/zero; mv -f $(mktemp) unseen; echo $((7 * 8))")
        wait_for((unseen := setting.home / "unseen").exists)
        unseen.unlink()
    terminal.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    terminal.shows(re.compile(r"8\)\) *56|^56"))

    terminal.run("yes flooding")
    terminal.shows("flooding" * 3)
    terminal.page.keyboard.press("Control+c")
    terminal.shows("^C")
    assert terminal.ask("$?") == "130"


def test_full_screen_programs_work_and_come_back_after_a_reload(terminal, setting):
    page, _ = terminal.page, [need_program(each) for each in ("vi", "less", "htop", "tmux")]
    terminal.run("seq 5000 5200 > notes; echo before$((6 * 7)); vi -Ni NONE notes")
    terminal.shows('"notes"')
    page.reload()
    terminal.wait_for().shows("50005001")
    for key in ("ArrowDown", "A", "!", "Escape", "Z", "Z"):
        page.keyboard.press(key)
    terminal.shows("before42")
    assert (setting.home / "notes").read_text().startswith("5000\n5001!\n")

    terminal.run("less notes")
    terminal.shows("5001!")
    page.keyboard.press("G")
    terminal.shows("(END)")
    page.keyboard.press("q")
    terminal.run("htop -p $$")
    terminal.shows("Load average")
    page.mouse.click(*terminal.middle_of("Quit"))
    terminal.shows("before42")

    terminal.run("tmux -S own-tmux")
    terminal.shows("[0]")
    assert terminal.ask("${TMUX%%,*}") == "own-tmux"
    terminal.run("exit")
    terminal.shows("[exited]")


@pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
def test_shell_survives_cuts_a_restart_and_another_browser(setting, portal, signed_in, open_page):
    with TcpProxy(portal.port) as network:
        address = f"http://127.0.0.1:{network.port}/terminal/"
        terminal = TerminalPage(open_page(address, storage_state=signed_in)).wait_for()
        page, shell = terminal.page, terminal.ask("$$")

        # The laptop is closed: nothing gets through, and nothing says so.
        terminal.run(
            "echo $((7 * 8)); until mv -f go gone 2>&-; do sleep 0.1; done; echo away$((6 * 7))"
        )
        terminal.shows(re.compile(r"7\)\) *56"))
        network.silence()
        (setting.home / "go").touch()
        terminal.run("count=$((count + 1))")
        expect(terminal.line).to_contain_text("What you type is kept")
        network.cut()
        terminal.wait_for().shows("away42")
        assert terminal.ask("$$ $count") == f"{shell} 1"

        setting.sshd.drop_connections()
        assert terminal.ask("$$ $count") == f"{shell} 1"

        portal.stop()
        terminal.wait_for("reconnecting")
        terminal.run("count=stale")
        page.evaluate(SKIP_SECONDS, 60)
        portal.start()
        page.get_by_role("button", name="Discard").click()
        assert terminal.ask("$$ $count") == f"{shell} 1"
        assert terminal.rows.text_content().count("away42") == 1

        network.silence()
        terminal.run("count=2")
        page.evaluate(SKIP_SECONDS, 11)
        assert terminal.ask("$count") == "2"
        page.close()

    other = TerminalPage(open_page(f"{portal.address}/terminal/", storage_state=signed_in))
    other.wait_for().shows("away42")
    assert other.ask("$$") == shell
    expect(other.tabs).to_have_count(1)


def test_tabs_are_opened_named_switched_and_closed(terminal, portal, visit):
    page, first = terminal.page, terminal.ask("$$")
    terminal.choose("Shell on Oakley")
    expect(terminal.tabs).to_have_count(2)
    second = terminal.ask("$$")
    terminal.choose("Rename this tab")
    page.get_by_label("Name", exact=True).fill("<b>build")
    page.keyboard.press("Enter")
    expect(terminal.tab).to_have_text("<b>build")

    terminal.tabs.first.get_by_role("link").click()
    assert terminal.ask("$$") == first != second
    terminal.close()
    wait_for(lambda: has_ended(first))
    assert terminal.ask("$$") == second

    terminal.choose("Shell on Oakley")
    expect(terminal.tabs).to_have_count(2)
    terminal.wait_for()
    newest = portal.api.call("GET", "terminals")["items"][-1]
    portal.api.call("DELETE", f"terminals/{newest['id']}")
    expect(page.locator("#toasts")).to_have_text("That terminal has been closed.")
    expect(terminal.screen.locator("textarea")).not_to_be_focused()
    terminal.run("exit")
    expect(page.locator("#no-terminals")).to_be_visible()

    job = portal.api.new_job()
    page.goto(f"{portal.address}/jobs/{job['id']}/")
    page.get_by_role("button", name="Open terminal here").evaluate(CLICK_TWICE)
    assert terminal.wait_for().ask("$PWD") == job["directory"]
    assert (page.evaluate("sessionStorage.sent"), terminal.tabs.count()) == ("+", 1)
    terminal.run("kill -9 $PPID")
    expect(page.locator("#terminal-ended")).to_contain_text("Its shell is gone")
    page.get_by_role("button", name="Close this tab").click()
    expect(page.locator("#no-terminals")).to_be_visible()


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)  # Firefox emulates no phone.
def test_phone_has_the_keys_that_its_keyboard_lacks_and_scrolls_by_touch(visit):
    page = visit(
        "terminal/", viewport={"width": 380, "height": 700}, has_touch=True, is_mobile=True
    )
    terminal = TerminalPage(page).wait_for()
    terminal.run("seq 100 200; echo $((6 * 7)); cat -vT")
    terminal.shows("20042")

    for key in ("Esc", "Tab", "Up", "Left", "Ctrl"):
        page.get_by_role("button", name=key, exact=True).tap()
    page.keyboard.insert_text("a")
    page.keyboard.press("Enter")
    terminal.shows("^[^I^[[A^[[D^A")

    touch = page.context.new_cdp_session(page)
    for kind, y in (("touchStart", 200), ("touchMove", 300), ("touchMove", 600)):
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": 99, "y": y}]})
    expect(terminal.rows).not_to_contain_text("20042")
