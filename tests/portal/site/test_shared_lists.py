"""Viewers of one list share its contents, and each is still shown only what is theirs."""

import re


def refresh(member):
    return member.htmx.get("/active/?scope=all", headers={"If-None-Match": '"old"'}).text


def ticks_and_holds(html):
    return re.findall(r'"Choose (\d+)"', html), re.findall(r"<b>(\d+)</b> of yours", html)


def test_each_viewer_has_their_own_controls_holds_and_visibility(jobdeck_site):
    ada, ben, admin = (jobdeck_site.member(name) for name in ("ada", "ben", "cy"))
    first, second, bens = (
        jobdeck_site.slurm.sbatch(name, "--hold", f"-Jby-{name}", "--wrap=true")
        for name in ("ada", "ada", "ben")
    )
    jobdeck_site.poll()

    assert ticks_and_holds(refresh(admin)) == ([bens, second, first], [])
    assert ticks_and_holds(refresh(ada)) == ([second, first], ["2"])
    assert ticks_and_holds(refresh(ben)) == ([bens], ["1"])
    assert "by-ada" in refresh(ben)

    jobdeck_site.configure_cluster('visibility = "own"')
    assert "by-ada" in refresh(admin)
    assert ("by-ada" in refresh(ben), "by-ben" in refresh(ada)) == (False, False)
