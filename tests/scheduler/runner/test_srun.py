from scheduler.model.states import State


def test_srun_runs_a_copy_for_each_task(queue):
    job = queue.run(
        "#SBATCH --ntasks-per-node=2\n"
        "srun --mpi pmix -ul --cpu-bind=cores printenv SLURM_PROCID | sort\n"
        "echo piped | srun -N1 -n 1 -c2 --exclusive cat\n"
        "srun -o task%t.out printenv SLURM_NTASKS\n"
        "srun sh -c 'exit $((SLURM_PROCID * 5))'"
    )

    assert queue.output(job) == "0: 0\n1: 1\npiped\n"
    assert queue.text("task0.out") == queue.text("task1.out") == "2\n"
    assert (job.state, job.exit_code) == (State.FAILED, 5)


def test_srun_explains_what_it_cannot_run(queue):
    job = queue.run("srun -n2 true; srun -N2 true; srun no-such-program; srun -n x true; srun")

    assert job.state is State.FAILED
    assert queue.output(job).splitlines() == [
        "srun: error: This step needs 2 cores, but the job asked for 1.",
        "srun: error: This job has one node. Use --nodes=1.",
        "srun: error: no-such-program: No such file or directory",
        "srun: error: A count of tasks or cores is a whole number from 1 up, not 'x'.",
        "srun: error: No program was given to run.",
    ]
