from pathlib import Path


def test_message_delivered_twice_submits_once(deck):
    job = deck.new_job("echo ran >> count")
    deck.call("POST", f"jobs/{job.pk}/submit")

    [submit] = deck.take_messages()
    submit()
    submit()

    assert deck.wait_for_state(job, "completed").runs.count() == 1
    assert Path(job.directory, "count").read_text() == "ran\n"
