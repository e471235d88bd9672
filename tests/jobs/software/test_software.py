"""What is found is stored for each user, shown on a page, and searched for again when asked."""

import getpass
from datetime import timedelta

import pytest
from django.db.models import F

from jobs.clusters.config import registry
from jobs.pages import changes
from jobs.software import catalog, module_search, search_worker
from jobs.software.models import SoftwareSearch
from scheduler.model.errors import TimedOut
from scheduler.software import module_trial
from scheduler.software.modules import Module, ModuleList, ModuleSystem
from tests.support.modules import usual_tree
from tests.support.portals.personal import LOCAL_CONFIG

PAGE = "/clusters/local/software/"


@pytest.fixture
def listed(monkeypatch):
    """Stands in for the module system. It lists the modules in the result, or raises its error."""
    modules = [Module("python/3.11")]

    def list_modules(run):
        if isinstance(modules[-1], Exception):
            raise modules[-1]
        return ModuleList(ModuleSystem.LMOD, tuple(modules))

    monkeypatch.setattr(search_worker, "list_modules", list_modules)
    return modules


def found(jobdeck):
    return catalog.found_on(jobdeck.user, registry.find("local"))


def searched(jobdeck):
    found(jobdeck)
    jobdeck.work()
    return found(jobdeck)


def refresh(jobdeck):
    assert jobdeck.htmx.post(f"{PAGE}refresh/").status_code == 204


@pytest.mark.also_on_postgresql
def test_page_fills_in_when_the_worker_has_searched(jobdeck, monkeypatch):
    (jobdeck.home / ".bash_profile").write_text(usual_tree(jobdeck.root / "modules").profile())
    jobdeck.configure(f'{LOCAL_CONFIG}jobs_dir = "{jobdeck.root}/$USER"')
    environment = jobdeck.root / getpass.getuser() / "environments/jupyter"
    environment.mkdir(parents=True)
    (environment / "pyvenv.cfg").touch()
    notices = []
    monkeypatch.setattr(changes, "deliver", notices.extend)

    assert "Searching" in jobdeck.read(PAGE)
    assert found(jobdeck) is None
    [search] = jobdeck.take_messages()
    search()

    assert [each.topic for each in notices] == [changes.SOFTWARE]
    page = jobdeck.read(f"{PAGE}?q=large+DATA")
    assert "hdf5/1.14 default Load gcc/12.2 and openmpi/4.1 first" in page
    assert "python" not in page
    assert f"{environment} virtualenv" in jobdeck.read(f"{PAGE}?show=environments")
    assert "No module matches" in jobdeck.read(f"{PAGE}picker/?q=nonesuch")
    assert "bash" in found(jobdeck).programs_on_path
    assert not jobdeck.take_messages()


def test_cluster_without_a_module_system_says_so(jobdeck):
    searched(jobdeck)

    assert "There is no module system" in jobdeck.read(PAGE)


def test_failed_search_keeps_the_earlier_modules(jobdeck, listed):
    before = searched(jobdeck)
    listed.append(TimedOut("There was no answer within 120 s."))
    refresh(jobdeck)
    assert "searching again" in jobdeck.read(PAGE)
    jobdeck.work()

    assert (found(jobdeck).modules, found(jobdeck).found_at) == (before.modules, before.found_at)
    assert "could not be listed. There was no answer" in jobdeck.read(PAGE)


def test_fault_of_our_own_ends_the_search(jobdeck, listed):
    listed.append(ZeroDivisionError())
    with pytest.raises(ZeroDivisionError):
        searched(jobdeck)

    assert not found(jobdeck).is_refreshing
    assert "error of its own" in jobdeck.read(PAGE)


def test_old_answer_is_shown_while_it_is_renewed(jobdeck, listed):
    searched(jobdeck)
    listed.append(Module("R/4.4"))
    assert len(searched(jobdeck).modules) == 1
    SoftwareSearch.objects.update(ended_at=F("ended_at") - catalog.MAX_AGE)

    assert (len(found(jobdeck).modules), found(jobdeck).is_refreshing) == (1, True)
    assert len(searched(jobdeck).modules) == 2


def test_refresh_during_a_search_brings_another(jobdeck, monkeypatch):
    names = ["after/1", "before/1"]

    def list_modules(run):
        if len(names) == 2:
            refresh(jobdeck)
        return ModuleList(ModuleSystem.LMOD, (Module(names.pop()),))

    monkeypatch.setattr(search_worker, "list_modules", list_modules)

    assert searched(jobdeck).modules == (Module("after/1"),)


def test_lost_search_is_sent_again_and_an_old_one_is_forgotten(jobdeck, listed):
    found(jobdeck)
    jobdeck.take_messages()
    SoftwareSearch.objects.update(requested_at=F("requested_at") - timedelta(minutes=1))
    search_worker.recover()
    assert searched(jobdeck).modules

    SoftwareSearch.objects.update(ended_at=F("ended_at") - search_worker.FORGOTTEN_AFTER)
    search_worker.forget_old()
    assert not SoftwareSearch.objects.exists()


def test_many_modules_are_paged(jobdeck, listed):
    listed[:] = [Module(f"tool{number}/1", "<b>Bold</b>") for number in range(20_000)]
    searched(jobdeck)

    page = jobdeck.read(f"{PAGE}?page=400")
    assert "tool19999/1 <b>Bold</b>" in page
    assert "19,951–20,000 of 20,000" in page
    assert "The first 50 of 11,111" in jobdeck.read(f"{PAGE}picker/choices/?q=tool1")


def test_module_named_after_the_search_comes_first():
    names = ["arrow/1", "blas/1", "gcc/1", "Rust/1", "R/4.4"]
    modules = [Module(name, "For R" if name == "blas/1" else "") for name in names]

    matching = module_search.matching(modules, "r")

    assert [each.name for each in matching] == ["R/4.4", "Rust/1", "arrow/1", "blas/1"]


def findings(jobdeck, script):
    job = jobdeck.new_job("true")
    address = f"/jobs/{job.pk}/checks/"
    return jobdeck.htmx.post(address, f"#!/bin/bash\n{script}\n", "text/plain").json()


def test_missing_module_is_pointed_out_once_the_list_is_known(jobdeck):
    (jobdeck.home / ".bash_profile").write_text(usual_tree(jobdeck.root / "modules").profile())
    first = findings(jobdeck, "module load pyhton")
    assert (first["findings"], first["postponed"]) == ([], True)
    jobdeck.work()

    [finding] = findings(jobdeck, "module load pyhton")["findings"]

    assert (finding["line"], finding["fix"]["label"]) == (2, "Change to python")


def test_slow_module_system_is_left_alone(jobdeck, listed, monkeypatch):
    searched(jobdeck)
    trials = []

    def find_missing(run, steps):
        trials.append(steps)
        raise TimedOut("There was no answer within 5 s.")

    monkeypatch.setattr(module_trial, "find_missing", find_missing)

    assert [findings(jobdeck, f"ml {name}")["findings"] for name in ("one", "two")] == [[], []]
    assert len(trials) == 1
