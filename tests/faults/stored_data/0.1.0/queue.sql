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
INSERT INTO "entries" VALUES(1,1,NULL,NULL,1,'ddf2d6135d7fc1cc','failed','exit_code','',3,NULL,1.79828560182025432587e+09,1.79828560224963116646e+09,0,0,NULL,0.0,0.004504,NULL);
INSERT INTO "entries" VALUES(2,2,NULL,NULL,2,'75da1216e87ab203','completed',NULL,'',0,NULL,1.79828560513553142551e+09,1.79828560559418559067e+09,0,0,NULL,0.0,0.006872,NULL);
INSERT INTO "entries" VALUES(4,3,1,NULL,4,'6731c1c1d0ad6532','completed',NULL,'',0,NULL,1.79828560846769356729e+09,1.79828560935429215428e+09,0,0,NULL,0.0,0.004725,NULL);
INSERT INTO "entries" VALUES(5,3,2,NULL,5,'77b943d6dc718598','failed','exit_code','',1,NULL,1.7982856084699835777e+09,1.79828560921943235396e+09,0,0,NULL,0.0,4.64299999999999955802e-03,NULL);
INSERT INTO "entries" VALUES(6,3,3,NULL,6,'6cdd34d0b1322fa7','completed',NULL,'',0,NULL,1.79828560847660541533e+09,1.79828560934205865856e+09,0,0,NULL,0.0,0.007012,NULL);
INSERT INTO "entries" VALUES(7,7,NULL,NULL,7,'0d92e9a646f3bca0','completed',NULL,'',0,NULL,1.79828561295843076701e+09,1.79828561338171720503e+09,0,0,NULL,0.0,0.004581,NULL);
INSERT INTO "entries" VALUES(8,8,NULL,NULL,8,'1bf2de338474721a','completed',NULL,'',0,NULL,1.79828561349053215982e+09,1.79828561396771430974e+09,0,0,NULL,0.0,0.004604,NULL);
INSERT INTO "entries" VALUES(9,9,NULL,NULL,9,'98bd2180d7856436','cancelled',NULL,'',NULL,15,1.79828561673672795298e+09,1.79828562166601467128e+09,0,0,NULL,0.0,0.010123,770048);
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
INSERT INTO "jobs" VALUES(1,'Run twice','@ROOT@/home/jobdeck/2026-12-26-run-twice-89e2d0',1,NULL,NULL,NULL,1.79828560180879330632e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(2,'Run twice','@ROOT@/home/jobdeck/2026-12-26-run-twice-89e2d0',1,NULL,NULL,NULL,1.79828560513050866127e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(3,'Array','@ROOT@/home/jobdeck/2026-12-26-array-10a656',1,NULL,NULL,NULL,1.79828560846214842794e+09,3,1,0);
INSERT INTO "jobs" VALUES(7,'First','@ROOT@/home/jobdeck/2026-12-26-first-ce8492',1,NULL,NULL,NULL,1.79828561295349597932e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(8,'Second','@ROOT@/home/jobdeck/2026-12-26-second-21e59f',1,NULL,NULL,NULL,1.79828561348640179632e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(9,'Measured and stopped','@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-4a4878',1,NULL,NULL,NULL,1.7982856167287847996e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(10,'Held','@ROOT@/home/jobdeck/2026-12-26-held-6fdfa9',1,NULL,NULL,NULL,1.79828562391532611845e+09,NULL,1,0);
CREATE TABLE launches (job_id INTEGER PRIMARY KEY, json BLOB NOT NULL);
INSERT INTO "launches" VALUES(10,CAST('{"script": "#!/bin/bash\n#SBATCH --hold\necho released\n", "directory": "@ROOT@/home/jobdeck/2026-12-26-held-6fdfa9", "environment": {"SHELL": "/bin/bash", "PWD": "@ROOT@/home/jobdeck/2026-12-26-held-6fdfa9", "LOGNAME": "root", "HOME": "@ROOT@/home", "LANG": "C.UTF-8", "USER": "root", "SHLVL": "2", "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "OLDPWD": "/", "_": "/usr/bin/python3", "SLURMD_NODENAME": "laptop", "SLURM_CLUSTER_NAME": "local", "SLURM_JOB_PARTITION": "local", "SLURM_JOB_NAME": "Held", "SLURM_SUBMIT_DIR": "@ROOT@/home/jobdeck/2026-12-26-held-6fdfa9", "SLURM_SUBMIT_HOST": "laptop", "SLURM_JOB_NODELIST": "laptop", "SLURM_NODELIST": "laptop", "SLURM_JOB_NUM_NODES": "1", "SLURM_NNODES": "1", "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "1", "SLURM_NPROCS": "1", "SLURM_TASKS_PER_NODE": "1", "SLURM_CPUS_PER_TASK": "1", "SLURM_CPUS_ON_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "1"}, "umask": 18, "soft_limits": {"RLIMIT_AS": -1, "RLIMIT_CORE": 0, "RLIMIT_CPU": -1, "RLIMIT_DATA": -1, "RLIMIT_FSIZE": -1, "RLIMIT_MEMLOCK": 8388608, "RLIMIT_NOFILE": 20000, "RLIMIT_NPROC": 96345, "RLIMIT_STACK": 8388608}, "output": "slurm-%j.out", "error": null, "append": false}' AS BLOB));
CREATE TABLE origins (
        job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        json BLOB NOT NULL
    );
INSERT INTO "origins" VALUES(1,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-run-twice-89e2d0", "script": "@ROOT@/home/jobdeck/2026-12-26-run-twice-89e2d0/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(2,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-run-twice-89e2d0", "script": "@ROOT@/home/jobdeck/2026-12-26-run-twice-89e2d0/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(3,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-array-10a656", "script": "@ROOT@/home/jobdeck/2026-12-26-array-10a656/job.sh", "name": "Array", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
INSERT INTO "origins" VALUES(7,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-first-ce8492", "script": "@ROOT@/home/jobdeck/2026-12-26-first-ce8492/job.sh", "name": "First", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(8,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-second-21e59f", "script": "@ROOT@/home/jobdeck/2026-12-26-second-21e59f/job.sh", "name": "Second", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(9,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-4a4878", "script": "@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-4a4878/job.sh", "name": "Measured and stopped", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(10,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-held-6fdfa9", "script": "@ROOT@/home/jobdeck/2026-12-26-held-6fdfa9/job.sh", "name": "Held", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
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
