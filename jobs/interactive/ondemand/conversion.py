"""Makes the files of one template from an app."""

import re
from dataclasses import dataclass
from importlib.resources import files
from shlex import quote
from typing import Any

import yaml

from jobs.interactive.ondemand.manifest import description
from jobs.interactive.ondemand.manifest.form import Form, attributes_of
from jobs.interactive.ondemand.manifest.job_options import Options
from jobs.interactive.ondemand.report import Location, Report, printable
from jobs.interactive.ondemand.scripts import advice, first_commands, rewriting
from jobs.interactive.ondemand.source import erb, yaml_tree
from jobs.interactive.ondemand.source.app_directory import (
    FORM_NAMES,
    MAX_CONVERTED_BYTES,
    MAX_TEXT_BYTES,
    AppDirectory,
    File,
    Unreadable,
    as_bytes,
    as_text,
)
from jobs.interactive.ondemand.source.yaml_tree import Node
from scheduler.model.errors import Refused, TooLarge

MAX_MANIFEST_BYTES = 64 * 1024
_STEPS = tuple(f"template/{each}.sh" for each in ("before", "script", "after", "clean"))
_SHELL = re.compile(r"#!\s*\S*(?:/|/env\s+)(?:ba|da|k|z)?sh\b")
_SITE_APPS = ("var", "www", "ood", "apps", "sys")
_PAGES = re.compile(r"form\.js|(info|completed)\.(md|html)(\.erb)?")


@dataclass(frozen=True)
class NewFile:
    data: bytes
    is_executable: bool = False
    is_private: bool = False


class Conversion:
    def __init__(self, app: AppDirectory, report: Report) -> None:
        self._app, self._report = app, report
        self._files: dict[str, NewFile] = {}
        self._with_ruby: list[str] = []
        self._sources: list[File] = []  # The manifest and the start script are made from these.

    def files(self, name: str) -> dict[str, NewFile]:
        """Return the template's files by their paths. `name` serves if the app has no name."""
        report = self._report
        template = self._template_files()
        shell_scripts = self._shell_scripts(template)
        manifest = self._read(self._find("manifest.yml", "manifest.yml.erb"))
        form = self._read(self._app.find(*FORM_NAMES))
        submit_file = self._app.find("submit.yml", "submit.yml.erb")
        job = self._read(submit_file)
        is_desktop = first_commands.is_desktop(job)

        attributes = attributes_of(form, report)
        options = Options(attributes, report)
        options.add_script(job["script"])
        texts = [each.text() for each in template if each in shell_scripts or _is_erb(each)]
        fields = Form(
            attributes,
            options,
            scripts="\n".join([*texts, _fields_in_environment(job)]),
            submit=_ruby_in(submit_file) if submit_file else "",
            report=report,
        )
        keys: dict[str, Any] = {"name": name} | description.keys_of(manifest, form, report)
        if "host" in keys:
            fields.values.setdefault("context.cluster", keys["host"])

        for file in template:
            self._add(file, fields, is_script=file in shell_scripts, is_desktop=is_desktop)
        advice.suggest_built_in(shell_scripts, report)
        self._report_pages()
        self._report_variants()
        keys |= {
            "script": "start.sh",
            "options": options.typed,
            "parameters": fields.parameters,
            "app": self._app_keys(manifest, form, is_desktop, texts),
        }
        setup = [*fields.setup, *first_commands.setup_of(job, fields.values, report)]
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
        is_executable = file.is_executable or name == "template/script.sh"
        owns_port = name == "template/before.sh" and not is_desktop
        if name == "template/script.sh":
            advice.explain_network(file, is_desktop, self._report)
        text = (as_text(file.data()) or "") if file.size <= MAX_TEXT_BYTES else ""
        unconverted = rewriting.BASE_URL.sub("", text) if is_script else text
        advice.check_addresses(file, unconverted, self._report)
        if is_script:
            converted = rewriting.convert_script(
                file, form.values, self._report, owns_port=owns_port
            )
        elif _is_erb(file):
            converted = rewriting.convert_data(file, form.values, self._report)
        else:
            # A program from Windows is mended, since its #! line would not work.
            data = as_bytes(text) if text.startswith("#!") else file.data()
            self._files[name] = NewFile(data, is_executable, file.is_private)
            return
        advice.check_script(file, self._report)
        if owns_port:
            advice.check_port(file, self._report)
        if converted.holds_ruby:
            self._with_ruby.append(name)
        self._files[name] = NewFile(as_bytes(converted.text), is_executable, file.is_private)

    def _report_variants(self) -> None:
        """Report the forms that OnDemand lays over the app's own, and shows in its place."""
        directories = [self._app.path / "local"]
        path = self._app.path.absolute()
        if path.parent.parts[-len(_SITE_APPS) :] == _SITE_APPS:
            directories.append(path.parents[len(_SITE_APPS)] / "etc/ood/config/apps" / path.name)
        for directory in directories:
            for variant in [*directory.glob("*.yml"), *directory.glob("*.yml.erb")]:
                self._report.add(
                    Location(str(variant)),
                    "This variant was left out. Copy the template, and make its changes there.",
                )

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
        # The private network keeps the node's other users out, whatever the scripts listen on.
        keys = {"listen": "port"}
        if is_desktop:
            keys |= {"desktop": "yes", "program": "Xvnc"}
        else:
            if view := self._find("view.html.erb", "view.html"):
                advice.check_view(view, self._report)
            # The Connect button shows which prefix the app was reached by. Its scripts may too.
            lines = (line for each in texts for _, line in advice.command_lines(each))
            urls = (found[0] for line in lines for found in rewriting.BASE_URL.finditer(line))
            prefix = re.search(r"/r?node/", (view.text() if view else "") + " ".join(urls))
            if prefix and prefix[0] == "/node/":
                keys["keeps_base_url"] = "yes"
        icon = self._find("icon.svg", "icon.png")
        if icon and (picture := description.picture_of(icon, self._report)):
            self._files[icon.name] = NewFile(picture, is_private=icon.is_private)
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
            "run_app\n",
        ]
        is_private = any(each.is_private for each in self._sources)
        self._files |= {
            "manifest.yml": NewFile(manifest, is_private=is_private),
            "start.sh": NewFile(as_bytes("\n".join(start)), True, is_private),
            "ondemand.sh": NewFile((files(__package__) / "ondemand.sh").read_bytes()),
        }


def _is_erb(file: File) -> bool:
    return file.name.endswith(".erb")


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


def _ruby_in(file: File) -> str:
    tags = (each for each in erb.split(file) if isinstance(each, erb.Tag))
    return "\n".join(each.code for each in tags)


def _fields_in_environment(job: Node) -> str:
    """Return the fields that reach the scripts through `job_environment`, as scripts name them."""
    values = " ".join(each.scalar or "" for each in job["script"]["job_environment"].keys.values())
    return " ".join(
        f"context.{yaml_tree.ruby_of(each)}" for each in yaml_tree.RUBY.finditer(values)
    )
