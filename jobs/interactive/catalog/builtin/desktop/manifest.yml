name: Desktop
notes: A graphical desktop on the node, for programs with windows.
options: {time_limit: 4h, cores: 1, memory: 4G}
parameters:
  session:
    label: Desktop program
    help: Such as startxfce4 or mate-session. If this is empty, the first that is found is used.
    optional: yes
app:
  listen: socket
  program: Xvnc
  icon: computer-desktop
  desktop: yes
