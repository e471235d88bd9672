"""Makes the files of one template from an app, or from one of its variants."""

import re
import stat
from dataclasses import dataclass
from importlib.resources import files
from shlex import quote
from typing import Any

import yaml

from jobs.interactive.ondemand import advice, description, erb, scripts, submit, yaml_tree
from jobs.interactive.ondemand.app_directory import (
    MAX_CONVERTED_BYTES,
    MAX_TEXT_BYTES,
    AppDirectory,
    File,
    Unreadable,
    as_bytes,
    as_text,
)
from jobs.interactive.ondemand.form import Form, attributes_of
from jobs.interactive.ondemand.job_options import Options
from jobs.interactive.ondemand.report import Location, Report, printable
from jobs.interactive.ondemand.variants import FORM_NAMES, Variant
from jobs.interactive.ondemand.yaml_tree import Node
from scheduler.model.errors import Refused, TooLarge

MAX_MANIFEST_BYTES = 64 * 1024
_STEPS = tuple(f"template/{each}.sh" for each in ("before", "script", "after", "clean"))
_SHELL = re.compile(r"#!\s*\S*(?:/|/env\s+)(?:ba|da|k|z)?sh\b")
_PAGES = re.compile(r"form\.js|(info|completed)\.(md|html)(\.erb)?")


@dataclass(frozen=True)
class NewFile:
    data: bytes
    is_executable: bool = False
    is_private: bool = False


class Conversion:
    def __init__(self, app: AppDirectory, variant: Variant | None, report: Report) -> None:
        self._app, self._variant, self._report = app, variant, report
        self._files: dict[str, NewFile] = {}
        self._with_ruby: list[str] = []
        self._generators: list[str] = []  # These lines of the start script write files.
        self._sources: list[File] = []  # The manifest and the start script are made from these.

    def files(self, name: str) -> dict[str, NewFile]:
        """Return the template's files by their paths. `name` serves if the app has no name."""
        report = self._report
        template = self._template_files()
        shell_scripts = self._shell_scripts(template)
        manifest = self._read(self._find("manifest.yml", "manifest.yml.erb"))
        form, submit_files = self._form_and_submit_files()
        job = Node(Location(str(self._app.path)))
        for each in submit_files:
            job = job.merged(self._read(each))
        is_desktop = submit.is_desktop(job)

        attributes = attributes_of(form, report)
        options = Options(attributes, report)
        options.add_script(job["script"])
        texts = [each.text() for each in template if each in shell_scripts or _is_erb(each)]
        fields = Form(
            attributes,
            options,
            scripts="\n".join([*texts, _fields_in_environment(job)]),
            submit="\n".join(_ruby_in(each) for each in submit_files),
            report=report,
        )
        keys: dict[str, Any] = {"name": name} | description.keys_of(manifest, form, report)
        if self._variant and not form["title"].text:
            keys["name"] += f": {printable(self._variant.name)}"
        if "host" in keys:
            fields.values.setdefault("context.cluster", keys["host"])

        for file in template:
            self._add(file, fields, is_script=file in shell_scripts, is_desktop=is_desktop)
        advice.suggest_built_in(shell_scripts, report)
        self._report_pages()
        keys |= {
            "script": "start.sh",
            "options": options.typed,
            "parameters": fields.parameters,
            "app": self._app_keys(manifest, form, is_desktop, texts),
        }
        setup = [*fields.setup, *submit.setup_of(job, fields.values, report)]
        self._add_own_files(keys, setup, is_desktop)
        return self._files

    def _find(self, *names: str) -> File | None:
        """Return a file that the app can do without."""
        try:
            return self._app.find(*names)
        except Unreadable as problem:
            self._report.add(problem.location, problem.advice)
            return None

    def _read(self, file: File | None) -> Node:
        if file is None:
            return Node(Location(str(self._app.path)))
        self._sources.append(file)
        return yaml_tree.read(file, self._report)

    def _form_and_submit_files(self) -> tuple[Node, list[File]]:
        form = self._read(self._app.find(*FORM_NAMES))
        submit_files = [self._app.find("submit.yml", "submit.yml.erb")]
        if self._variant:
            own = self._read(self._variant.directory.find(self._variant.file_name))
            form = form.merged(own) if own.keys else form
        if name := form["submit"].plain(self._report):
            named = self._variant.find_beside(name) if self._variant else self._app.find(name)
            if named is None:
                self._report.add(form["submit"].location, "This file is missing. Check `options`.")
            submit_files.append(named)
        return form, list(filter(None, submit_files))

    def _template_files(self) -> list[File]:
        found: dict[str, File] = {}
        for each in self._app.files_below("template"):
            if isinstance(each, File):
                # What OnDemand renders replaces a plain file of the same name.
                name = each.name.removesuffix(".erb")
                found[name] = each if _is_erb(each) else found.get(name, each)
            elif each.location.file.removesuffix(".erb").endswith(_STEPS):
                raise each
            else:
                self._report.add(each.location, each.advice)
        if "template/script.sh" not in found:
            raise Refused("It has no template/script.sh.")
        return list(found.values())

    def _shell_scripts(self, template: list[File]) -> list[File]:
        found = [each for each in template if _is_shell_script(each)]
        if sum(each.size for each in found) > MAX_CONVERTED_BYTES:
            raise TooLarge("Its scripts are over 1 MiB.")
        return found

    def _add(self, file: File, form: Form, *, is_script: bool, is_desktop: bool) -> None:
        name = file.name.removesuffix(".erb")
        is_executable = bool(file.mode & stat.S_IXUSR) or name == "template/script.sh"
        if is_script:
            converted = scripts.convert_script(
                file, form.values, self._report, owns_port=not is_desktop
            )
        elif _is_erb(file):
            converted = scripts.convert_data(file, form.values, self._report)
        else:
            self._files[name] = NewFile(_copy_of(file), is_executable, _is_private(file))
            return
        advice.check_script(file, is_desktop, self._report)
        if converted.is_generator:
            target = f'"$app_dir"/{quote(name)}'
            name = f"generators/{name.removeprefix('template/')}.sh"
            self._generators.append(f'mkdir -p "$(dirname {target})"')
            self._generators.append(f'bash "$app_dir"/{quote(name)} >{target}')
            self._generators += [f"chmod +x {target}"] if is_executable else []
        if converted.holds_ruby:
            self._with_ruby.append(name)
        self._files[name] = NewFile(as_bytes(converted.text), is_executable, _is_private(file))

    def _report_pages(self) -> None:
        for name in self._app.names_in("."):
            if _PAGES.fullmatch(name.removeprefix("./")):
                self._report.add(
                    Location(str(self._app.path / name)),
                    "Jobdeck's pages show no code of an app. Put what users must know in `notes`.",
                )

    def _app_keys(
        self, manifest: Node, form: Node, is_desktop: bool, texts: list[str]
    ) -> dict[str, str]:
        if is_desktop:
            keys = {"listen": "socket", "desktop": "yes", "program": "Xvnc"}
        else:
            keys = {"listen": "port"}
            if view := self._find("view.html.erb", "view.html"):
                advice.check_view(view, self._report)
            # The Connect button shows which prefix the app was reached by. Its scripts may too.
            lines = (line for each in texts for _, line in advice.command_lines(each))
            urls = (found[0] for line in lines for found in scripts.BASE_URL.finditer(line))
            prefix = re.search(r"/r?node/", (view.text() if view else "") + " ".join(urls))
            if prefix and prefix[0] == "/node/":
                keys["keeps_base_url"] = "yes"
        icon = self._find("icon.svg", "icon.png")
        if icon and (picture := description.picture_of(icon, self._report)):
            self._files[icon.name] = NewFile(picture)
            keys["icon"] = icon.name
        elif name := description.named_icon(form.keys.get("icon", manifest["icon"]), self._report):
            keys["icon"] = name
        return keys

    def _add_own_files(self, keys: dict[str, Any], setup: list[str], is_desktop: bool) -> None:
        given = {key: value for key, value in keys.items() if value}
        manifest = yaml.safe_dump(given, allow_unicode=True, sort_keys=False, width=100).encode()
        if len(manifest) > MAX_MANIFEST_BYTES:
            raise TooLarge("Its manifest would be over 64 KiB.")
        unfinished = "The import of this app from Open OnDemand is unfinished."
        start = [
            "#!/bin/bash",
            "# This app came from Open OnDemand. Its own scripts are in template/.",
            'source "$app_dir/ondemand.sh"',
            *(f"fail {quote(printable(f'{unfinished} {each}'))}" for each in self._report.refusals),
            *(f"refuse_ruby {quote(each)}" for each in self._with_ruby),
            "enter_staged_root",
            *(["start_desktop"] if is_desktop else []),
            *setup,
            *self._generators,
            "run_app\n",
        ]
        is_private = any(map(_is_private, self._sources))
        self._files |= {
            "manifest.yml": NewFile(manifest, is_private=is_private),
            "start.sh": NewFile(as_bytes("\n".join(start)), True, is_private),
            "ondemand.sh": NewFile((files(__package__) / "ondemand.sh").read_bytes()),
        }


def _is_erb(file: File) -> bool:
    return file.name.endswith(".erb")


def _is_private(file: File) -> bool:
    return not file.mode & stat.S_IROTH


def _is_shell_script(file: File) -> bool:
    name = file.name.removesuffix(".erb")
    if _is_erb(file) or name in _STEPS:
        text: str | None = file.text()
    else:
        text = as_text(file.data()) if file.size <= MAX_TEXT_BYTES else None
    if text is None:
        return False
    # The first line may follow a preamble of Ruby.
    start = text.partition("%>")[2].lstrip()[:200] if text.startswith("<%") else text[:200]
    return bool(_SHELL.match(start)) if start.startswith("#!") else name.endswith((".sh", ".bash"))


def _copy_of(file: File) -> bytes:
    """Return a file's bytes, with Unix line ends and no byte-order mark if it is plain text."""
    data = file.data()
    text = as_text(data) if file.size <= MAX_TEXT_BYTES else None
    is_plain = text is not None and not re.search("[\udc80-\udcff\ufffd]", text)
    return as_bytes(text) if text is not None and is_plain else data


def _ruby_in(file: File) -> str:
    tags = (each for each in erb.split(file) if isinstance(each, erb.Tag))
    return "\n".join(each.code for each in tags)


def _fields_in_environment(job: Node) -> str:
    """Return the fields that reach the scripts through `job_environment`, as scripts name them."""
    values = " ".join(each.scalar or "" for each in job["script"]["job_environment"].keys.values())
    return " ".join(
        f"context.{yaml_tree.ruby_of(each)}" for each in yaml_tree.RUBY.finditer(values)
    )
