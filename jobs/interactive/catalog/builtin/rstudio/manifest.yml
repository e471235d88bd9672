name: RStudio Server
notes: The R editor and console. It needs a release that has the option `--www-socket`.
options: {time_limit: 4h, cores: 1, memory: 4G}
app:
  listen: socket
  program: rserver
  icon: variable
  never_run: yes
