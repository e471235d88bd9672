"""Points out the lines of an app that were copied, but that will work differently in Jobdeck."""

import re

from jobs.interactive.ondemand.app_directory import File
from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.scripts import BASE_URL

MAX_LINE_LENGTH = 500  # The rest of a line is not looked at.
MAX_NOTES_FOR_A_RULE = 20

_FOR_ALL_APPS = {
    r"""/r?node/["']*[$%{`\\<]""": (
        "This builds OnDemand's address in a way that was not converted. Use $base_url."
    ),
    r"https?://[^/\s]+\$\{base_url\}": "This names OnDemand's host. Use $base_url alone.",
    r"""(?i)(?<!\S)--?[\w.-]*(passw|token|secret)(?![\w.-]*file)[\w.-]*[= ]["']?(\$|<%)"""
    r"""|(?<!\S)(--env[= ]|env )["']?\w*(passw|token|secret)\w*=""": (
        "Any user of the node can read this secret with ps. Pass it in a file, or drop it."
    ),
    r"--cleanenv|--containall|\benv -i\b": (
        "This clears the variables that hold the form's values. Pass on those that it needs."
    ),
    r"\bconnection\.yml\b|\bcreate_yml\b": "Jobdeck has no connection.yml. Remove this.",
}
_FOR_WEB_APPS = {
    r"\b(srun|sbatch|qsub|bsub|mpirun|mpiexec|ssh|curl|wget|uvx|git clone"
    r"|(pip3?|conda|mamba|npm) (install|download))\s|(?i:LICENSE_(FILE|SERVER))": (
        "The app has a private network, so this reaches no other machine. If it must, "
        "have the app listen on $socket, and write `listen: socket`."
    ),
    r"""(?i)(\bip|-host|bind|address|addr|listen)["']?\s?[= ]\s?["']?(\$\(|`|\$\{?)hostname""": (
        "The app's private network lacks the node's address. Listen on localhost."
    ),
}
_BUILT_IN_APPS = {
    r"\bjupyter[ -](lab|notebook|server)\b|\b(Notebook|Server)App\.": "JupyterLab",
    r"\bcode-server\b": "VS Code",
    r"\brserver\b": "RStudio Server",
    r"\btensorboard\b.{0,200}--logdir": "TensorBoard",
    r"\bmarimo edit\b": "marimo",
    r"\b(startxfce4|xfce4-session|mate-session|gnome-session|startplasma\S*)\b": "Desktop",
}
_OPENS_PORT = re.compile(r"\bfind_port\b|\$\{?port\b")
_SETS_PORT = re.compile(r"\s*(export )?port=(?!.{0,4}find_port|\W*port\b)")


def command_lines(text: str) -> list[tuple[int, str]]:
    """Return the number and the start of each line that is not blank or a comment."""
    lines = enumerate((each[:MAX_LINE_LENGTH] for each in text.split("\n")), start=1)
    return [(number, line) for number, line in lines if line.lstrip()[:1] not in ("", "#")]


def check_script(file: File, is_desktop: bool, report: Report) -> None:
    lines = [(at, BASE_URL.sub("${base_url}", line)) for at, line in command_lines(file.text())]
    for pattern, advice in (_FOR_ALL_APPS | ({} if is_desktop else _FOR_WEB_APPS)).items():
        search = re.compile(pattern).search
        for number in [at for at, line in lines if search(line)][:MAX_NOTES_FOR_A_RULE]:
            report.add(file.at(number), advice)
    if is_desktop:
        if number := next((at for at, line in lines if _OPENS_PORT.search(line)), 0):
            report.refuse_start(
                file.at(number),
                f"{file.name} opens a port, and a desktop keeps the node's network, where other "
                "users can reach it. Remove the port, or make sure that it demands a secret.",
            )
    elif file.name.removesuffix(".erb") == "template/before.sh":
        for number in [at for at, line in lines if _SETS_PORT.match(line)][:1]:
            report.add(file.at(number), "Jobdeck chooses $port, and no other will do. Keep it.")


def suggest_built_in(scripts: list[File], report: Report) -> None:
    lines = [(file, *each) for file in scripts for each in command_lines(file.text())]
    for pattern, name in _BUILT_IN_APPS.items():
        search = re.compile(pattern).search
        if found := next((file.at(at) for file, at, line in lines if search(line)), None):
            report.add(
                found,
                f"The built-in app {name} may serve better. It needs no password and keeps the "
                "node's network, and users pick its module or environment in the form.",
            )


def check_view(view: File, report: Report) -> None:
    """Report what the Connect button did, beyond opening the app's first page."""
    for number, line in enumerate(view.text().split("\n"), start=1):
        line = line[:MAX_LINE_LENGTH]
        if re.search(r"<%=[^%]*\b(password|\w*token)\b", line):
            report.add(
                view.at(number),
                "Open does not send this secret, so the app will ask for it. Turn the app's own "
                "login off, since only the owner reaches it. Until then, $password is in "
                "template/.password in the session's directory.",
            )
        page = re.search(r"""/r?node/<%[^%]*%>/<%[^%]*%>/([\w-][^"'\s?<]*)""", line)
        if page and not re.search("login|sign-in", page[1]):
            report.add(
                view.at(number),
                f"Open leads to the app's first page, not to {excerpt(page[1])}. "
                "Have the app redirect there.",
            )
