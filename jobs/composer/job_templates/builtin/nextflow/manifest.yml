name: Nextflow pipeline (never run)
category: Workflows
script: job.sh
requires: [workflows]
notes: |
  Runs Nextflow as a small job, which submits each task of the pipeline as a job of its own.

  **This template has never been run.** It follows Nextflow's manual, so try it on the example first.

  The job's page lists the pipeline's jobs, and **Stop** ends them all. Submit again to resume.
options:
  time_limit: 4h
  cores: 1
  memory: 4G
parameters:
  pipeline:
    label: Pipeline
    help: A path, or a name such as nf-core/rnaseq.
    default: main.nf
    sweep: no
  at_once:
    type: integer
    label: Jobs at a time
    default: 20
    min: 1
    sweep: no
  environment:
    label: Environment
    help: The path of a virtualenv or conda environment that has Nextflow.
    optional: yes
    sweep: no
  modules:
    label: Modules to load
    help: Such as nextflow, if your cluster has that.
    optional: yes
    sweep: no
  arguments:
    label: Arguments
    help: Such as -profile apptainer --input samples.csv. They are split at spaces.
    optional: yes
    sweep: no
