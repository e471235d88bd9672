name: TensorBoard
notes: Charts of training runs, read from their logs as they grow.
options: {time_limit: 4h, cores: 1, memory: 2G}
parameters:
  logs:
    label: Log directory
    help: A relative path begins where the app starts.
    default: runs
app:
  listen: socket
  program: tensorboard
  install: [tensorboard]
  icon: presentation-chart-line
