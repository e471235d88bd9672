BEGIN TRANSACTION;
CREATE TABLE conditions (
        job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
        kind TEXT NOT NULL,
        on_job INTEGER NOT NULL,
        on_task INTEGER,
        is_doomed INTEGER NOT NULL DEFAULT 0
    );
CREATE TABLE entries (
        key INTEGER PRIMARY KEY,
        job_id INTEGER NOT NULL REFERENCES jobs ON DELETE CASCADE,
        task INTEGER,
        tasks TEXT,
        number INTEGER,
        token TEXT,
        state TEXT NOT NULL DEFAULT 'queued',
        cause TEXT,
        reason TEXT NOT NULL DEFAULT '',
        exit_code INTEGER,
        signal INTEGER,
        started_at REAL,
        ended_at REAL
    , is_lowered INTEGER NOT NULL DEFAULT 0, restarts INTEGER NOT NULL DEFAULT 0, suspended_at REAL, suspended_seconds REAL NOT NULL DEFAULT 0, cpu_seconds REAL, peak_memory_bytes INTEGER);
INSERT INTO "entries" VALUES(1,1,NULL,NULL,1,'43fa15376ec6b2f3','failed','exit_code','',3,NULL,1.79828707764842796318e+09,1.79828707839837265017e+09,0,0,NULL,0.0,6.0989999999999993871e-03,NULL);
INSERT INTO "entries" VALUES(2,2,NULL,NULL,2,'cd8d268986ec2277','completed',NULL,'',0,NULL,1.79828708287213754656e+09,1.79828708368903875352e+09,0,0,NULL,0.0,0.006325,NULL);
INSERT INTO "entries" VALUES(4,3,1,NULL,4,'7104c82e9c03989d','completed',NULL,'',0,NULL,1.79828708708635640143e+09,1798287087.98293,0,0,NULL,0.0,0.006869,NULL);
INSERT INTO "entries" VALUES(5,3,2,NULL,5,'88bf77beb8bcd3ce','failed','exit_code','',1,NULL,1.79828708709396553038e+09,1.79828708847649502752e+09,0,0,NULL,0.0,0.005898,NULL);
INSERT INTO "entries" VALUES(6,3,3,NULL,6,'e11548ff92dc9bb5','completed',NULL,'',0,NULL,1.79828708710876703259e+09,1.79828708803351831435e+09,0,0,NULL,0.0,4.63399999999999923083e-03,NULL);
INSERT INTO "entries" VALUES(7,7,NULL,NULL,7,'0af8d2bab1d90800','completed',NULL,'',0,NULL,1.79828709214065074915e+09,1.79828709282899832722e+09,0,0,NULL,0.0,6.3199999999999992295e-03,NULL);
INSERT INTO "entries" VALUES(8,8,NULL,NULL,8,'da972d42f899cfe6','completed',NULL,'',0,NULL,1.79828709285730600352e+09,1.79828709333820748331e+09,0,0,NULL,0.0,0.004756,NULL);
INSERT INTO "entries" VALUES(9,9,NULL,NULL,9,'734847c4a45e6c0f','cancelled',NULL,'',NULL,15,1.79828709626857018467e+09,1.79828710286465644836e+09,0,0,NULL,0.0,0.00684,604160);
INSERT INTO "entries" VALUES(10,10,NULL,NULL,NULL,NULL,'held',NULL,'',NULL,NULL,NULL,NULL,0,0,NULL,0.0,NULL,NULL);
CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL,
        directory TEXT NOT NULL,
        cores INTEGER NOT NULL,
        memory_bytes INTEGER,
        time_limit_seconds INTEGER,
        array_limit INTEGER,
        submitted_at REAL NOT NULL
    , array_size INTEGER, may_requeue INTEGER NOT NULL DEFAULT 1, ends_if_doomed INTEGER NOT NULL DEFAULT 0);
INSERT INTO "jobs" VALUES(1,'Run twice','@ROOT@/home/jobdeck/2026-12-26-run-twice-e3631e',1,NULL,NULL,NULL,1.79828707763010287286e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(2,'Run twice','@ROOT@/home/jobdeck/2026-12-26-run-twice-e3631e',1,NULL,NULL,NULL,1.79828708285933184618e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(3,'Array','@ROOT@/home/jobdeck/2026-12-26-array-7123c2',1,NULL,NULL,NULL,1.79828708706037330633e+09,3,1,0);
INSERT INTO "jobs" VALUES(7,'First','@ROOT@/home/jobdeck/2026-12-26-first-a47851',1,NULL,NULL,NULL,1.79828709211442589756e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(8,'Second','@ROOT@/home/jobdeck/2026-12-26-second-000b92',1,NULL,NULL,NULL,1.79828709279116034512e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(9,'Measured and stopped','@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-fd3282',1,NULL,NULL,NULL,1.79828709625301623345e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(10,'Held','@ROOT@/home/jobdeck/2026-12-26-held-e2dbc5',1,NULL,NULL,NULL,1.79828710484958052633e+09,NULL,1,0);
CREATE TABLE launches (job_id INTEGER PRIMARY KEY, json BLOB NOT NULL);
INSERT INTO "launches" VALUES(10,CAST('{"script": "#!/bin/bash\n#SBATCH --hold\necho released\n", "directory": "@ROOT@/home/jobdeck/2026-12-26-held-e2dbc5", "environment": {"SHELL": "/bin/bash", "PWD": "@ROOT@/home/jobdeck/2026-12-26-held-e2dbc5", "LOGNAME": "root", "HOME": "@ROOT@/home", "LANG": "C.UTF-8", "USER": "root", "SHLVL": "2", "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "OLDPWD": "/", "_": "/usr/bin/python3", "SLURMD_NODENAME": "laptop", "SLURM_CLUSTER_NAME": "local", "SLURM_JOB_PARTITION": "local", "SLURM_JOB_NAME": "Held", "SLURM_SUBMIT_DIR": "@ROOT@/home/jobdeck/2026-12-26-held-e2dbc5", "SLURM_SUBMIT_HOST": "laptop", "SLURM_JOB_NODELIST": "laptop", "SLURM_NODELIST": "laptop", "SLURM_JOB_NUM_NODES": "1", "SLURM_NNODES": "1", "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "1", "SLURM_NPROCS": "1", "SLURM_TASKS_PER_NODE": "1", "SLURM_CPUS_PER_TASK": "1", "SLURM_CPUS_ON_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "1"}, "umask": 18, "soft_limits": {"RLIMIT_AS": -1, "RLIMIT_CORE": 0, "RLIMIT_CPU": -1, "RLIMIT_DATA": -1, "RLIMIT_FSIZE": -1, "RLIMIT_MEMLOCK": 8388608, "RLIMIT_NOFILE": 20000, "RLIMIT_NPROC": 96345, "RLIMIT_STACK": 8388608}, "output": "slurm-%j.out", "error": null, "append": false}' AS BLOB));
CREATE TABLE origins (
        job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        json BLOB NOT NULL
    );
INSERT INTO "origins" VALUES(1,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-run-twice-e3631e", "script": "@ROOT@/home/jobdeck/2026-12-26-run-twice-e3631e/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(2,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-run-twice-e3631e", "script": "@ROOT@/home/jobdeck/2026-12-26-run-twice-e3631e/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(3,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-array-7123c2", "script": "@ROOT@/home/jobdeck/2026-12-26-array-7123c2/job.sh", "name": "Array", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
INSERT INTO "origins" VALUES(7,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-first-a47851", "script": "@ROOT@/home/jobdeck/2026-12-26-first-a47851/job.sh", "name": "First", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(8,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-second-000b92", "script": "@ROOT@/home/jobdeck/2026-12-26-second-000b92/job.sh", "name": "Second", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(9,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-fd3282", "script": "@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-fd3282/job.sh", "name": "Measured and stopped", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(10,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-held-e2dbc5", "script": "@ROOT@/home/jobdeck/2026-12-26-held-e2dbc5/job.sh", "name": "Held", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
CREATE TABLE queue (last_id INTEGER NOT NULL, cores INTEGER NOT NULL);
INSERT INTO "queue" VALUES(10,4);
CREATE INDEX jobs_by_age ON jobs (submitted_at);
CREATE INDEX entries_by_job ON entries (job_id, ended_at);
CREATE INDEX entries_by_end ON entries (ended_at, state, job_id)
    ;
CREATE INDEX conditions_by_job ON conditions (job_id)
    ;
COMMIT;
PRAGMA user_version = 2;
