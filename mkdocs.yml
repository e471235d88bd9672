# The manual, which the portal serves at /help/. `make docs` builds it, and so does every
# installation (see hatch_build.py). Every page under docs/ must be in `nav`.
site_name: Jobdeck manual
# A build empties this directory, and the default, site/, holds a deployment's configuration.
site_dir: manual
hooks: [docs/theme/hooks.py]

# `make lint` builds with --strict, which turns these warnings into errors.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# The theme's sources, the examples that pages include, source maps, and search in other languages.
exclude_docs: |
  /theme/
  /contributors/examples/
  *.map
  /assets/javascripts/lunr/

theme:
  name: material
  custom_dir: docs/theme
  font: false # web fonts would come from another host
  logo: logo.svg
  favicon: logo.svg
  features:
    - content.code.copy
    - navigation.footer
    - navigation.indexes
    - navigation.sections
    - navigation.tabs
    - search.highlight
  palette:
    - media: (prefers-color-scheme)
      toggle: { icon: material/brightness-auto, name: Switch to light }
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: { icon: material/brightness-7, name: Switch to dark }
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: { icon: material/brightness-4, name: Follow the system }

extra_css: [manual.css]
extra_javascript: [search.js]

plugins:
  - search:
      # Punctuation splits words too, so that JOBDECK_URL finds "JOBDECK_URL=https://…".
      separator: '[\s\-,:=/()\[\]"“”]+|\.(?!\d)'

markdown_extensions:
  - admonition
  - pymdownx.highlight
  # The examples are files that the tests run, so a page cannot drift from them.
  - pymdownx.snippets: { base_path: !relative $docs_dir, check_paths: true, dedent_subsections: true }
  - pymdownx.superfences
  - toc: { permalink: true }

nav:
  - Home:
      - index.md
      - glossary.md
      - changelog.md
  - For researchers:
      - researchers/index.md
      - researchers/tutorial.md
      - How-to guides:
          - researchers/how-to/first-page.md
          - researchers/how-to/connect-over-ssh.md
          - researchers/how-to/make-a-job.md
          - researchers/how-to/existing-project.md
          - researchers/how-to/edit-a-job.md
          - researchers/how-to/software.md
          - researchers/how-to/run-a-job.md
          - researchers/how-to/runs.md
          - researchers/how-to/files.md
          - researchers/how-to/terminal.md
          - researchers/how-to/apps.md
          - researchers/how-to/troubleshoot.md
          - researchers/how-to/ask-for-help.md
          - researchers/how-to/usage-graphs.md
          - researchers/how-to/hours.md
          - researchers/how-to/sweeps.md
          - researchers/how-to/arrays.md
          - researchers/how-to/dependencies.md
          - researchers/how-to/long-jobs.md
          - researchers/how-to/workflows.md
          - researchers/how-to/dags.md
          - researchers/how-to/projects.md
          - researchers/how-to/find-jobs.md
          - researchers/how-to/control-jobs.md
          - researchers/how-to/shell-jobs.md
          - researchers/how-to/clusters.md
          - researchers/how-to/save-a-template.md
          - researchers/how-to/save-a-chain.md
          - researchers/how-to/write-a-template.md
          - researchers/how-to/own-apps.md
          - researchers/how-to/import-from-ondemand.md
          - researchers/how-to/use-the-api.md
      - Reference:
          - researchers/reference/states.md
          - researchers/reference/logs.md
          - researchers/reference/checks.md
          - researchers/reference/usage.md
          - researchers/reference/templates.md
          - researchers/reference/forms.md
          - researchers/reference/copies.md
          - researchers/reference/failures.md
          - researchers/reference/built-in-queue.md
          - researchers/reference/api.md
  - For admins:
      - admins/index.md
      - Set up:
          - admins/deployment.md
          - admins/without-docker.md
          - admins/ondemand.md
          - admins/ondemand-apps.md
          - admins/centre.md
          - admins/sign-in.md
          - admins/job-visibility.md
          - admins/terminals.md
          - admins/apps.md
          - admins/files.md
          - admins/usage-sources.md
          - admins/prometheus.md
          - admins/email.md
      - Run:
          - admins/access.md
          - admins/reused-names.md
          - admins/monitoring.md
          - admins/cluster-usage.md
          - admins/in-use.md
          - admins/hours.md
          - admins/audit.md
          - admins/backup.md
          - admins/upgrading.md
          - admins/sizing.md
          - admins/several-machines.md
          - admins/signing-key.md
      - Reference:
          - admins/commands.md
          - admins/clusters-file.md
          - admins/variables.md
          - admins/security.md
          - admins/limits.md
          - admins/measurements.md
          - admins/performance.md
      - Schedulers:
          - admins/schedulers/index.md
          - admins/schedulers/slurm.md
          - admins/schedulers/gridengine.md
          - admins/schedulers/htcondor.md
          - admins/schedulers/torque.md
          - admins/schedulers/moab.md
          - admins/schedulers/pbspro.md
          - admins/schedulers/lsf.md
          - admins/schedulers/loadleveler.md
  - For contributors:
      - contributors/index.md
      - contributors/layout.md
      - contributors/common-changes.md
      - contributors/background-work.md
      - contributors/architecture.md
      - contributors/ssh.md
      - contributors/terminals.md
      - contributors/apps.md
      - contributors/files.md
      - contributors/adding-a-scheduler.md
      - contributors/testing.md
      - contributors/faults.md
      - contributors/built-in-queue.md
