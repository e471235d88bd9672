name: Snakemake workflow
category: Workflows
script: job.sh
requires: [workflows]
notes: |
  Runs Snakemake as a small job, which submits each step of the workflow as a job of its own.

  The job's page lists those jobs, and **Stop** ends them all. Submit again to go on from there.
  It needs Snakemake 8 or later, and the executor plugin for your scheduler.
options:
  time_limit: 4h
  cores: 1
  memory: 2G
parameters:
  directory:
    label: The workflow's directory
    help: Such as ~/projects/reads. Leave it empty to run the example Snakefile.
    optional: yes
    sweep: no
  at_once:
    type: integer
    label: Jobs at a time
    default: 20
    min: 1
    sweep: no
  environment:
    label: Environment
    help: The path of a virtualenv or conda environment that has Snakemake.
    optional: yes
    sweep: no
  modules:
    label: Modules to load
    help: Such as snakemake, if your cluster has that.
    optional: yes
    sweep: no
  arguments:
    label: Arguments
    help: Such as --configfile config.yml. They are split at spaces.
    optional: yes
    sweep: no
