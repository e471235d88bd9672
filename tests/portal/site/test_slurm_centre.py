"""Jobdeck on Slurm 24.11, set up as at a national centre. `slurm_centre.py` says how.

The tests are in one file, so that the cluster is started once.
"""

from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from django.core.cache import cache

from jobs.clusters.config import registry
from jobs.clusters.connecting import connections
from jobs.clusters.status import connection_test
from jobs.clusters.users import identities
from jobs.composer.checks import dry_run_cache
from jobs.pages.date_ranges import DAY, end_of, start_of, today
from portal.workers import celery, tasks
from scheduler.adapters.capabilities import (
    DryRun,
    FairShare,
    History,
    Processes,
    StepUsage,
)
from scheduler.adapters.slurm import values
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.records import Listing
from scheduler.model.requests import Stream
from scheduler.model.states import State
from tests.scheduler.adapters import test_contract, test_live_answers, test_live_contract
from tests.support.adapters.accounts import live_account
from tests.support.adapters.stopping import stop
from tests.support.portals.in_process import confirming, page_of, words
from tests.support.portals.in_process_site import InProcessSite
from tests.support.schedulers import slurm_accounting
from tests.support.waiting import wait_for

FOR_EVER = "sleep 600"
PROFILE = "export SBATCH_ACCOUNT=chem\n"


@pytest.fixture
def centre(slurm_centre):
    yield slurm_centre
    slurm_centre.cancel_all()


@pytest.fixture
def ada(centre):
    return live_account(centre, "ada", profile=PROFILE)


@pytest.fixture
def site(transactional_db, tmp_path, settings, monkeypatch, site_sshd, centre):
    celery.app.loader.import_default_modules()
    site = InProcessSite(tmp_path, settings, monkeypatch, site_sshd, centre)
    site.configure_cluster('usage = { source = "scheduler" }')
    # A busy test machine must not be taken for a scheduler that does not answer.
    monkeypatch.setitem(vars(dry_run_cache.PAGE), "wait_seconds", 25)
    with centre.operator("deckpoll"):
        yield site
    site.take_messages()
    connections.close_all()
    cache.clear()
    registry.configured.cache_clear()


def answer(member, route, is_wanted=lambda found: True):
    """Return the API's answer to a question that a worker puts to the cluster."""

    def answered():
        member.work()
        found = member.call("GET", route)
        assert not found["problem"], found["problem"]
        return not found["pending"] and is_wanted(found) and found

    return wait_for(answered)


def set_options(member, job, **options):
    member.call("PATCH", f"jobs/{job.pk}", {"options": options})


def checked():
    steps = connection_test.run_steps(registry.find("oakley"))
    return next(each for each in steps if each.step == "other users' jobs")


def is_listed(centre, job_id):
    listed = centre.run("root", "squeue", "--all", "--states=all", "--noheader", "--format=%F")
    return job_id in listed.split()


def test_job_from_its_options_to_history(site):
    ada, ben = site.member("ada"), site.member("ben")
    identities.refresh_soon(ada.user, registry.find("oakley"))  # as signing in does
    site.poll()
    job = ada.new_job('echo "on $SLURM_JOB_PARTITION"; sleep 600', name="by-ada")
    dry_run = f"jobs/{job.pk}/dry-run"

    refused = answer(ada, dry_run)
    assert refused["accepted"] is False
    assert refused["words"].startswith("sbatch: error: Name the project that pays")
    assert "not submitted.\nsbatch: error: Name the project that pays" in ada.submit(job).problem
    assert "Your accounts chem" in ada.read(page_of(job, "options/"))
    set_options(ada, job, account="chem", gpus=2)
    assert "The QOS gpu allows at most 1 GPU" in answer(ada, dry_run)["objections"][0]
    set_options(ada, job, gpus=1)
    accepted = answer(ada, dry_run)
    assert (accepted["accepted"], accepted["objections"]) == (True, [])
    assert "Jobs with GPUs go to the partition gpu." in accepted["words"]

    job_id = ada.wait_for_state(ada.submit(job), "running").current_run.scheduler_id
    entry = f"queue/oakley/{job_id}"
    (listed,) = ada.call("GET", "queue")["items"]
    assert [listed[each] for each in ("id", "queue", "account", "gpus")] == [
        job_id,
        "gpu",
        "chem",
        1,
    ]
    assert ben.call("GET", "queue?scope=all")["items"] == []
    assert ben.request("GET", entry).status_code == 404
    assert answer(ada, f"{entry}/output", lambda found: found["text"])["text"] == "on gpu\n"
    assert answer(ada, f"{entry}/attributes")["attributes"]["NodeList"] == "gpu1"
    assert "sleep 600" in [
        each["command"] for each in answer(ada, f"{entry}/processes")["processes"]
    ]

    def memory_used():
        tasks.sample("oakley")
        nodes = ada.call("GET", f"{entry}/usage")["nodes"]
        return [each for node in nodes for each in node["memory_bytes"] if each]

    assert 2**20 < wait_for(memory_used)[0] < 2**28

    second = site.slurm.sbatch("ada", "--account=chem", "--gres=gpu:1", "--wrap=true")
    site.poll_until(
        lambda: "QOSMaxGRESPerUser" in ada.request("GET", f"queue/oakley/{second}").text
    )
    limit = "Limit of QOS gpu: MaxTRESPU gres/gpu=1, of which 1 used"
    wait_for(lambda: site.work() or limit in ada.read(f"/active/oakley/{second}/why/"))

    queues = ada.call("GET", "clusters/oakley/queues")["items"]
    assert [each["name"] for each in queues] == ["compute", "gpu", "private"]
    assert "service" not in ada.read("/clusters/")
    nodes = ada.call("GET", "clusters/oakley/nodes")["items"]
    assert {each["name"]: each["gpus"] for each in nodes} == {"cn1": 0, "cn2": 0, "gpu1": 2}
    assert "2 GPUs in all" in ada.read("/clusters/oakley/")
    assert "Fair share in chem" in answer(ada, "clusters/oakley/you")["share"]

    assert "scrontab" not in ada.read(f"/active/oakley/{job_id}/stop/")
    ada.call("POST", f"jobs/{job.pk}/stop")
    ada.wait_for_state(job, "cancelled")
    assert "by-ada" in ada.read("/history/")
    assert "by-ada" not in ben.read("/history/?scope=all")


def test_jobs_that_only_accounting_remembers(site, centre):
    ada = site.member("ada")
    busy = "until [ $(cut -d' ' -f14 /proc/$$/stat) -gt 3 ]; do :; done"
    with centre.configured(MinJobAge=2):
        ids = {
            code: centre.sbatch("ada", "--account=chem", f"--wrap={busy}; exit {code}")
            for code in (3, 137, 255)
        }
        wait_for(lambda: not any(is_listed(centre, each) for each in ids.values()))

    def in_history():
        ada.read("/history/")  # which asks for 90 days, three times what the centre allows
        return set(ids.values()) <= {each["id"] for each in ada.call("GET", "history")["items"]}

    site.poll_until(in_history)
    told = {code: ada.read(f"/active/oakley/{job_id}/why/") for code, job_id in ids.items()}
    assert "ended with exit code 3." in told[3]
    assert "ended with exit code 9 or 137." in told[137]
    assert "ended with exit code 127 or 255." in told[255]
    assert "not found" not in told[255]
    attributes = answer(ada, f"queue/oakley/{ids[3]}/attributes")["attributes"]
    assert values.cpu_seconds(attributes["TotalCPU"]) > 0.03


def test_hours_are_those_of_sreport_and_a_coordinator_leads(site, centre):
    day, admin, ada = today() - 50 * DAY, site.member("cy"), site.member("ada")
    site.configure_cluster('visibility = "all"')
    query = f"cluster=oakley&from={day}&to={day}"
    with (
        slurm_accounting.past_jobs(centre, "centre", start_of(day)) as jobs,
        slurm_accounting.coordinator_of_chem(centre, "ada"),
    ):
        jobs.submit("ben", "typed-gpu", "--account=chem", "--gres=gpu:a100:1", "-c2")
        jobs.submit("cy", "array", "--account=bio", "--array=1-2")
        jobs.move("typed-gpu", (-2, 3.5))
        jobs.move("array", (0, 1), (23, 30))
        jobs.roll_up(days=2)
        report = slurm_accounting.reported(admin, query)
        for figure, tres in (("core_hours", "cpu"), ("gpu_hours", "gres/gpu")):
            expected = jobs.sreport(start_of(day), end_of(day), "user", tres)
            assert slurm_accounting.seconds_in(report, figure) == expected != {}
        assert (report["warnings"], [each["jobs"] for each in report["items"]]) == ([], [1, 2])
        assert [each["value"] for each in slurm_accounting.reported(ada, query)["items"]] == ["ben"]


def test_check_says_what_to_grant_where_only_accounting_is_private(site, centre):
    assert checked().ok
    centre.manage("modify", "user", "deckpoll", "set", "adminlevel=none")
    assert "slurm.conf has PrivateData=jobs" in checked().message
    with centre.configured(PrivateData=None):
        finding = checked()
    assert not finding.ok
    assert "slurmdbd.conf has PrivateData=jobs" in finding.message
    assert "sacctmgr modify user deckpoll set adminlevel=operator" in finding.message


def test_stop_of_a_scrontab_job_says_first_that_it_disables_the_entry(site, centre):
    ada = site.member("ada")
    table = "#SCRON --account=chem --output=/dev/null\n0 0 29 2 * true\n"
    centre.run("ada", "bash", "-c", 'printf %s "$0" | scrontab -', table)
    centre.sbatch("ada", "--account=chem", "--hold", "--wrap=true")
    job_id = centre.run("ada", "squeue", "--noheader", "--name=true", "--format=%i").strip()
    site.poll()

    warning = f"Job {job_id}: Stopping a job from scrontab also disables its entry"
    assert warning in ada.read(f"/active/oakley/{job_id}/stop/")
    assert "scrontab" not in ada.read("/actions/new/?control=hold")
    dialog = ada.htmx.get("/actions/new/?control=stop")
    assert warning in words(dialog)
    ada.htmx.post("/actions/new/?control=stop", confirming(dialog))
    site.poll_until(lambda: not ada.call("GET", "queue")["items"])
    assert "#DISABLED: 0 0 29 2 * true" in centre.run("ada", "scrontab", "-l")


def test_profile_changes_neither_the_logs_nor_when_sbatch_answers(centre):
    defaults = "SBATCH_OUTPUT=o SBATCH_ERROR=e SBATCH_OPEN_MODE=append SBATCH_ARRAY_INX=1-2"
    ada = live_account(centre, "ada", profile=f"{PROFILE}export {defaults} SBATCH_WAIT=1")
    submission = ada.submission(
        f"#SBATCH -o out\necho said; echo failed >&2; touch ready; {FOR_EVER}"
    )
    ada.write("out", "earlier\n")
    job_id = ada.send(submission)
    wait_for((ada.directory / "ready").exists)
    assert list(ada.jobs(job_id)) == [job_id]
    assert test_live_contract.logs(ada, submission, job_id) == {Stream.OUTPUT: ["said\nfailed\n"]}


def test_cluster_that_a_profile_names_is_used_throughout(centre, ada):
    here = ada.submit(FOR_EVER, name="here")
    ada.when(here, lambda job: job.state is State.RUNNING)
    stop(ada.adapter, [here])
    in_annex = live_account(centre, "ada", profile=f"{PROFILE}export SLURM_CLUSTERS=annex")
    since, adapter = datetime.now(UTC) - timedelta(hours=1), in_annex.adapter
    there = in_annex.submit("exit 3", name="there")

    def past_names(account):
        return {job.name for job in account.adapter.require(History).past_jobs("ada", since).jobs}

    assert in_annex.outcome(there).nodes == "an1"
    wait_for(lambda: "here" in past_names(ada))
    wait_for(lambda: "there" in past_names(in_annex))
    assert "here" not in past_names(in_annex)
    assert "here" not in [job.name for job in adapter.look_up([here]).jobs]
    assert "of 100 CPU" in dict(adapter.require(FairShare).own_share("ada"))["Use by all of chem"]
    # sstat would measure the job that has the same id on the login node's own cluster.
    assert adapter.require(StepUsage).step_usage_seconds() is None
    assert ada.adapter.require(StepUsage).step_usage_seconds() == 2

    in_both = live_account(centre, "ada", profile="export SLURM_CLUSTERS=annex,centre")
    assert "there" not in {job.name for job in in_both.adapter.list_jobs().jobs} | past_names(
        in_both
    )


def test_job_that_a_federation_moves_has_the_state_of_its_sibling(centre, ada):
    with centre.configured(MinJobAge=2), centre.federated():
        body = f"{test_live_answers.until_told(ada)}; exit 3"
        job_id = ada.submit(body, arguments=("--cluster-constraint=small",))
        ada.when(job_id, lambda job: job.native_state == "RUNNING")
        own_copy = ("root", "squeue", "--local", "-tall", "-ho%T", f"--jobs={job_id}")
        wait_for(lambda: centre.run(*own_copy) == "REVOKED\n")
        (listed,) = [job for job in ada.adapter.list_jobs().jobs if job.id == job_id]
        assert (listed.native_state, listed.nodes) == ("RUNNING", "an1")
        ada.write("go", "")
        assert ada.outcome(job_id).exit_code == 3

        wait_for(lambda: not is_listed(centre, job_id))
        ada.adapter.look_up_in_queue = lambda ids: Listing(())  # once annex has forgotten it too
        assert ada.outcome(job_id).exit_code == 3


def test_heterogeneous_job(ada):
    body = f"#SBATCH -w cn1 -c2\n#SBATCH hetjob\n#SBATCH -w cn2\nsrun --het-group=1 {FOR_EVER}"
    assert ada.adapter.require(DryRun).dry_run(ada.submission(body)).is_accepted
    leader = ada.submit(body)

    def second_part():
        job = ada.jobs(leader).get(f"{leader}+1")
        return job and job.state is State.RUNNING and job

    second = wait_for(second_part)
    assert (second.nodes, ada.jobs(leader)[f"{leader}+0"].cpus) == ("cn2", 2)
    processes = ada.adapter.require(Processes).processes
    wait_for(lambda: any(each.command == f"/usr/bin/{FOR_EVER}" for each in processes(second)))
    stop(ada.adapter, [leader])
    assert [job.state for job in ada.finished(leader).values()] == [State.CANCELLED] * 2


def test_dry_run_puts_each_of_the_centres_rules_on_its_option(centre):
    ada = live_account(centre, "ada")

    def tried(**options):
        result = ada.adapter.require(DryRun).dry_run(ada.submission("true", **options))
        places = [each.place for each in result.objections] or [result.place]
        return result.is_accepted, *(each.option for each in places)

    assert tried() == (False, "account")
    assert tried(account="bio") == (False, "account")
    assert tried(account="chem", queue="private") == (False, "queue")
    assert tried(account="chem", queue="service") == (True, None)
    assert tried(account="chem", queue="gpu") == (True, "queue")
    assert tried(account="chem", nodes=2, cores=8) == (True, "cores")
    assert tried(account="chem", qos="debug", time_limit_seconds=3600) == (
        False,
        "time_limit_seconds",
    )
    with pytest.raises(Unreachable, match="no room for all the tasks"):
        tried(account="chem", array="1-900")


def test_rate_limit_only_delays_answers(centre, ada):
    job_id = ada.submit("true", arguments=("--hold",))
    log = centre.directory / "log/slurmctld.log"
    with centre.configured(SlurmctldParameters="rl_enable,rl_bucket_size=1,rl_refill_rate=1"):
        before = log.read_text().count("RPC rate limit exceeded")
        assert ada.adapter.require(StepUsage).step_usage([job_id]) == []
        assert ada.job(job_id).state is State.HELD
        stop(ada.adapter, [job_id])
        assert log.read_text().count("RPC rate limit exceeded") > before
    assert ada.outcome(job_id).state is State.CANCELLED


@pytest.mark.long
def test_full_queue_is_a_refusal(ada):
    with pytest.raises(Refused, match="queue is probably full"):
        ada.submit("true", array="1-900")


def slow(*checks):
    return [pytest.param(each, marks=pytest.mark.long) for each in checks]


@pytest.mark.parametrize(
    "check",
    [
        test_contract.test_empty_queue_is_an_answer,
        test_contract.test_unknown_job_is_absent_and_stopping_it_is_no_error,
        test_contract.test_job_fails_with_its_exit_code,
        test_contract.test_refusal_has_the_schedulers_words,
        test_contract.test_array_is_one_submission_of_several_tasks,
        *slow(
            test_contract.test_job_completes,
            test_contract.test_running_job_is_listed_and_can_be_stopped,
            test_contract.test_every_node_and_queue_is_listed_once,
            test_contract.test_details_of_a_running_job,
        ),
    ],
)
def test_adapters_contract(ada, check):
    check(SimpleNamespace(scene=lambda name: ada, adapter_class=type(ada.adapter)))


@pytest.mark.parametrize(
    "check",
    [
        test_live_contract.test_plain_script_runs_in_its_directory_under_any_name,
        test_live_answers.test_waiting_tasks_are_held_lowered_and_released,
        test_live_answers.test_origin_while_it_runs_and_accounting_afterwards,
        *slow(
            test_live_contract.test_options_override_directives,
            test_live_contract.test_array_tasks_have_their_own_outcomes_and_logs,
            test_live_contract.test_waiting_tasks_are_one_range_that_can_be_stopped_by_its_id,
            test_live_answers.test_refusal_is_for_one_job_and_spares_the_others,
            test_live_answers.test_signal_reaches_the_script,
            test_live_answers.test_job_waits_for_the_end_of_another,
            test_live_answers.test_failure_starts_one_dependent_and_dooms_the_other,
            test_live_answers.test_only_the_chosen_tasks_run_again,
            test_live_answers.test_dry_run_queues_nothing,
        ),
    ],
)
def test_adapters_live_contract(ada, check):
    check(ada)
