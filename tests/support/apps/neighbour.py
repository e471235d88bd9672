"""What another user of the same node can get from a session that the tests have started."""

import json
import subprocess

import psutil

# It prints what each of the session's ports and sockets answers to a request for the first page.
TRY_ALL = """
import json, socket, sys
answers = {}
for place in json.loads(sys.argv[1]):
    with socket.socket(socket.AF_UNIX if isinstance(place, str) else socket.AF_INET) as client:
        try:
            client.settimeout(30)
            client.connect(place if isinstance(place, str) else ("127.0.0.1", place))
            client.sendall(b"GET / HTTP/1.0\\r\\nHost: localhost\\r\\n")
            client.sendall(b"Accept: text/html\\r\\n\\r\\n")
            client.shutdown(socket.SHUT_WR)
            answers[place] = client.makefile("rb").read(300).decode("latin-1")
        except OSError:
            answers[place] = ""
print(json.dumps(answers))
"""


def processes_of(session):
    host_file = str(session.directory / "jobdeck-host.py")
    (host,) = [
        each
        for each in psutil.process_iter(["cmdline"])
        if host_file in (each.info["cmdline"] or ())
    ]
    return [host, *host.children(recursive=True)]


def as_ben(*argv, **env):
    options = {"user": "ben", "group": "chem", "extra_groups": [], "cwd": "/", "timeout": 120}
    env = {"PATH": "/usr/bin:/bin", **env}
    return subprocess.run(argv, env=env, capture_output=True, text=True, **options)


def check_neighbour_gets_nothing(session, slurm):
    """ben is in ada's group, and can see her processes and her job."""
    status, job_id = session.status, session.job["scheduler_id"]
    places, network = {status["port"]}, f"/proc/{psutil.Process().pid}/ns/net"
    for process in processes_of(session):
        try:
            is_on_node = subprocess.run(["test", f"/proc/{process.pid}/ns/net", "-ef", network])
            for each in process.net_connections("all"):
                if isinstance(each.laddr, str) and each.laddr.startswith("/tmp/jobdeck-app-"):
                    places.add(each.laddr)
                elif each.status == psutil.CONN_LISTEN and is_on_node.returncode == 0:
                    places.add(each.laddr.port)
        except psutil.NoSuchProcess:
            continue
    answers = json.loads(as_ben("python3", "-c", TRY_ALL, json.dumps(list(places))).stdout)
    assert len(answers.pop(str(status["port"]))) == 16  # The gateway's nonce, and nothing more.
    for place, answer in answers.items():
        assert answer[9:12] in ("", "303", "401", "403"), (place, answer)
        assert not answer.startswith(("RFB", "\xff")), f"VNC or ZeroMQ answers at {place}"

    assert as_ben("ls", str(session.directory)).returncode != 0
    seen = (
        as_ben("ps", "axeww").stdout + as_ben("scontrol", "show", "job", job_id, **slurm.env).stdout
    )
    assert "jobdeck-host.py" in seen
    assert f"JobId={job_id}" in seen
    seen += slurm.run("ada", "scontrol", "write", "batch_script", job_id, "-") + session.log
    for secret in filter(None, (status["secret"], status["token"])):
        assert secret not in seen
    return answers
