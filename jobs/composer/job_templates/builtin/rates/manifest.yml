name: Reaction rates
category: [Chemistry, Sweeps]
script: job.sh
notes: |
  Works out a reaction's rate constant by the Arrhenius equation, at one temperature or many.

  It shows how a form and a sweep work. Each temperature becomes a task, and the job's page
  gathers their results in a table.
options:
  time_limit: 5m
parameters:
  temperature:
    type: number
    label: Temperature (K)
    default: 300 to 390 step 10
    min: 1
    max: 10000
  energy:
    type: number
    label: Activation energy
    default: 75
    min: 0
  unit:
    label: Its unit
    choices: [kJ/mol, kcal/mol, eV]
    sweep: no
  factor:
    type: number
    label: Pre-exponential factor (1/s)
    default: 1e13
    min: 0
    sweep: no
  decay:
    type: yes/no
    label: Also write a table of the decay
    default: yes
