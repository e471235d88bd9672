name: Any web server
notes: A command of your own that serves web pages.
options: {time_limit: 4h, cores: 1, memory: 2G}
parameters:
  command:
    help: Such as python3 -m http.server $port. It must stay in the foreground.
  listen:
    label: It listens on
    choices: [port, socket]
    help: >
      On $port it gets a private network, so it reaches no other machine.
      On the Unix socket $socket it keeps the node's network.
app:
  listen: port
  icon: globe-alt
