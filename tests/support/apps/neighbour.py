"""What another user of the same node can get from a session that the tests have started."""

import json
import subprocess

import psutil

# It prints what each place answers to HTTP, or to ZeroMQ's greeting if that is what listens there.
TRY_ALL = r"""
import json, socket, sys
HTTP = b"GET / HTTP/1.0\r\nHost: localhost\r\nAccept: text/html\r\n\r\n"
ZEROMQ = b"\xff" + bytes(8) + b"\x7f\3\0NULL" + bytes(48)
ZEROMQ += b"\4\x1a\5READY\13Socket-Type\0\0\0\4PUSH"

def ask(place, request, size):
    answer = b""
    with socket.socket(socket.AF_UNIX if isinstance(place, str) else socket.AF_INET) as client:
        try:
            client.settimeout(30)
            client.connect(place if isinstance(place, str) else ("127.0.0.1", place))
            client.sendall(request)
            while len(answer) < size and (piece := client.recv(size - len(answer))):
                answer += piece
        except OSError:
            pass
    return answer

answers = {}
for place in json.loads(sys.argv[1]):
    answer = ask(place, HTTP, 300)
    if len(answer) in (10, 11) and answer[0] == 255:
        answer = b"ZeroMQ " + ask(place, ZEROMQ, 92)[88:]
    answers[place] = answer.decode("latin-1")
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
        # A kernel's forks send their output to such a socket, which only receives, with a key.
        is_refusal = answer in ("", "ZeroMQ PULL") or answer[9:12] in ("303", "401", "403")
        assert is_refusal, (place, answer)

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
