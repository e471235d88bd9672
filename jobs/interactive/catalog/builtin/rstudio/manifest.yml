name: RStudio Server
notes: |
  The R editor and console, with the job's cores and memory.

  It needs a release of `rserver` that has the option `--www-socket`.
options: {time_limit: 4h, cores: 1, memory: 4G}
app:
  listen: socket
  program: rserver
  icon: variable
  never_run: yes
