# The manual, which the portal serves at /help/. Every page under docs/ must be in `nav`.
site_name: Jobdeck manual

theme:
  name: material

nav:
  - Home: index.md
  - For researchers:
      - researchers/index.md
      - researchers/tutorial.md
  - For admins:
      - admins/index.md
      - Set up:
          - admins/deployment.md
          - admins/without-docker.md
          - admins/ondemand.md
          - admins/sign-in.md
          - admins/job-visibility.md
          - admins/usage-sources.md
          - admins/prometheus.md
          - admins/email.md
      - Run:
          - admins/access.md
          - admins/reused-names.md
          - admins/monitoring.md
          - admins/cluster-usage.md
          - admins/audit.md
          - admins/backup.md
          - admins/upgrading.md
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
      - contributors/architecture.md
      - contributors/faults.md
