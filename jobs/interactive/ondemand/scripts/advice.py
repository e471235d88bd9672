"""Points out the lines of an app that were copied, but that will work differently in Jobdeck."""

import re

from jobs.interactive.ondemand.report import Report, excerpt
from jobs.interactive.ondemand.scripts.rewriting import BASE_URL
from jobs.interactive.ondemand.source.app_directory import File

MAX_LINE_LENGTH = 500  # The rest of a line is not looked at.

_ADDRESS = re.compile(r"""/r?node/(["']*[$%{`\\<]|["']\s*[+,.])""")
_ADVICE = {
    r"https?://[^/\s]+\$\{base_url\}": "This names OnDemand's host. Use $base_url alone.",
    r"""(?i)(?<!\S)--?[\w.-]*(passw|token|secret)(?![\w.-]*file)[\w.-]*[= ]["']?(\$|<%)"""
    r"""|(?<!\S)(--env[= ]|env )["']?\w*(passw|token|secret)\w*=""": (
        "Any user of the node can read this secret with ps. Pass it in a file, or drop it."
    ),
    r"--cleanenv|--containall|\benv -i\b": (
        "This clears the variables that hold the form's values. Pass on those that it needs."
    ),
    r"\bconnection\.yml\b|\bcreate_yml\b": "Jobdeck has no connection.yml. Remove this.",
    r"\b(srun|sbatch|qsub|bsub|mpirun|mpiexec|ssh|curl|wget|uvx|git clone"
    r"|(pip3?|conda|mamba|npm) (install|download))\s|(?i:LICENSE_(FILE|SERVER))": (
        "This reaches no other machine from the app's private network."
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
_SETS_PORT = re.compile(r"\s*(export )?port=(?!.{0,4}find_port|\W*port\b)")


def command_lines(text: str) -> list[tuple[int, str]]:
    """Return the number and the start of each line that is not blank or a comment."""
    lines = enumerate((each[:MAX_LINE_LENGTH] for each in text.split("\n")), start=1)
    return [(number, line) for number, line in lines if line.lstrip()[:1] not in ("", "#")]


def check_script(file: File, report: Report) -> None:
    for number, line in command_lines(file.text()):
        for pattern, advice in _ADVICE.items():
            if re.search(pattern, BASE_URL.sub("${base_url}", line)):
                report.add(file.at(number), advice)


def check_addresses(file: File, text: str, report: Report) -> None:
    """Report each of OnDemand's addresses that is still in a file's text."""
    for number, line in command_lines(text):
        if _ADDRESS.search(line):
            report.add(
                file.at(number),
                "This builds OnDemand's address in a way that was not converted. Use $base_url.",
            )


def check_port(before: File, report: Report) -> None:
    for number, line in command_lines(before.text()):
        if _SETS_PORT.match(line):
            report.must_fix(before.at(number), "Jobdeck chooses $port. Do not change it.")


def explain_network(script: File, is_desktop: bool, report: Report) -> None:
    change = "check that it opens no port" if is_desktop else "have it listen on $socket"
    report.add(
        script.at(),
        "The app runs in a private network, which keeps other users out. It reaches no licence "
        f"server, scheduler or website. If it must, {change}, and write `listen: socket`.",
    )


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
    report.add(view.at(), "Open replaces this page. Put what users must know in `notes`.")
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
