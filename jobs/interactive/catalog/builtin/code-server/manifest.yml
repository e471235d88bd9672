name: VS Code
notes: The editor and its terminal in the browser, by code-server.
options: {time_limit: 4h, cores: 1, memory: 4G}
app:
  listen: socket
  program: code-server
  icon: code-bracket
