"""A real Redis server on a loopback port."""

from tests.support.servers.process import Process
from tests.support.session.requirements import need_program
from tests.support.waiting import is_listening


def redis_server(directory, port):
    argv = [need_program("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", ""]
    return Process(argv, directory / "redis.log", lambda _: is_listening(port), cwd=directory)
