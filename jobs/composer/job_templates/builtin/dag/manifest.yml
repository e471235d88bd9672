name: DAG of jobs
category: Parallel
script: workflow.dag
requires: [dags]
notes: |
  Runs four jobs with HTCondor's DAGMan: one makes a list of numbers, two work on it side by side, and the last joins their results.

  Name your own steps and their order in `workflow.dag`. If a step fails, mend it and submit again: the steps that are done can be skipped.
