name: JupyterLab
notes: Notebooks, with kernels that run on the job's cores and GPUs.
options: {time_limit: 4h, cores: 1, memory: 4G}
app:
  listen: socket
  program: jupyter-lab
  install: [jupyterlab]
  icon: book-open
  keeps_base_url: yes
  busy_path: /api/kernels
  busy_text: '"execution_state": "busy"'
