name: marimo
notes: Reactive Python notebooks that are stored as plain scripts.
options: {time_limit: 4h, cores: 1, memory: 4G}
app:
  listen: token
  program: marimo
  install: [marimo]
  icon: arrow-path-rounded-square
  keeps_base_url: yes
