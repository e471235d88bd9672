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
INSERT INTO "entries" VALUES(1,1,NULL,NULL,1,'f3e015beab2de601','failed','exit_code','',3,NULL,1.79828480274207758906e+09,1.79828480549760460855e+09,0,0,NULL,0.0,5.88299999999999934097e-03,NULL);
INSERT INTO "entries" VALUES(2,2,NULL,NULL,2,'a4a6d7013fbd907c','completed',NULL,'',0,NULL,1.79828482140445685385e+09,1.79828482709367203713e+09,0,0,NULL,0.0,0.006898,NULL);
INSERT INTO "entries" VALUES(4,3,1,NULL,4,'0a57589f86c56731','completed',NULL,'',0,NULL,1.79828486352089810373e+09,1.79828486932037138936e+09,0,0,NULL,0.0,0.006702,NULL);
INSERT INTO "entries" VALUES(5,3,2,NULL,5,'93d7186e3337f4d9','failed','exit_code','',1,NULL,1.79828486356868934631e+09,1.79828486873178434372e+09,0,0,NULL,0.0,0.00483,NULL);
INSERT INTO "entries" VALUES(6,3,3,NULL,6,'c474939de6bb8be4','completed',NULL,'',0,NULL,1.79828486359012150765e+09,1.79828486966245150568e+09,0,0,NULL,0.0,0.006978,NULL);
INSERT INTO "entries" VALUES(7,7,NULL,NULL,7,'cdec30d80fbb28d5','completed',NULL,'',0,NULL,1.79828488894251561167e+09,1.79828489430965065957e+09,0,0,NULL,0.0,8.21199999999999881439e-03,NULL);
INSERT INTO "entries" VALUES(8,8,NULL,NULL,8,'a2c7c1a08dd98db3','completed',NULL,'',0,NULL,1.79828489437487792964e+09,1.79828489843129205698e+09,0,0,NULL,0.0,4.92999999999999948679e-03,NULL);
INSERT INTO "entries" VALUES(9,9,NULL,NULL,9,'b43ec2e5aaa302db','cancelled',NULL,'',NULL,15,1.79828491339035272597e+09,1.79828493349671506883e+09,0,0,NULL,0.0,0.00838,453632);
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
INSERT INTO "jobs" VALUES(1,'Run twice','@ROOT@/home/jobdeck/2026-12-26-run-twice-9af831',1,NULL,NULL,NULL,1.79828480268928360937e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(2,'Run twice','@ROOT@/home/jobdeck/2026-12-26-run-twice-9af831',1,NULL,NULL,NULL,1.79828482133053660398e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(3,'Array','@ROOT@/home/jobdeck/2026-12-26-array-335024',1,NULL,NULL,NULL,1.79828486344346547129e+09,3,1,0);
INSERT INTO "jobs" VALUES(7,'First','@ROOT@/home/jobdeck/2026-12-26-first-826316',1,NULL,NULL,NULL,1.79828488887053608894e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(8,'Second','@ROOT@/home/jobdeck/2026-12-26-second-db8f95',1,NULL,NULL,NULL,1.79828489308401942257e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(9,'Measured and stopped','@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-b57522',1,NULL,NULL,NULL,1.79828491333341288567e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(10,'Held','@ROOT@/home/jobdeck/2026-12-26-held-f8951f',1,NULL,NULL,NULL,1.79828495069002413753e+09,NULL,1,0);
CREATE TABLE launches (job_id INTEGER PRIMARY KEY, json BLOB NOT NULL);
INSERT INTO "launches" VALUES(10,CAST('{"script": "#!/bin/bash\n#SBATCH --hold\necho released\n", "directory": "@ROOT@/home/jobdeck/2026-12-26-held-f8951f", "environment": {"SHELL": "/bin/bash", "PWD": "@ROOT@/home/jobdeck/2026-12-26-held-f8951f", "LOGNAME": "root", "HOME": "@ROOT@/home", "LANG": "C.UTF-8", "USER": "root", "SHLVL": "2", "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "OLDPWD": "/", "_": "/usr/bin/python3", "SLURMD_NODENAME": "laptop", "SLURM_CLUSTER_NAME": "local", "SLURM_JOB_PARTITION": "local", "SLURM_JOB_NAME": "Held", "SLURM_SUBMIT_DIR": "@ROOT@/home/jobdeck/2026-12-26-held-f8951f", "SLURM_SUBMIT_HOST": "laptop", "SLURM_JOB_NODELIST": "laptop", "SLURM_NODELIST": "laptop", "SLURM_JOB_NUM_NODES": "1", "SLURM_NNODES": "1", "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "1", "SLURM_NPROCS": "1", "SLURM_TASKS_PER_NODE": "1", "SLURM_CPUS_PER_TASK": "1", "SLURM_CPUS_ON_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "1"}, "umask": 18, "soft_limits": {"RLIMIT_AS": -1, "RLIMIT_CORE": 0, "RLIMIT_CPU": -1, "RLIMIT_DATA": -1, "RLIMIT_FSIZE": -1, "RLIMIT_MEMLOCK": 8388608, "RLIMIT_NOFILE": 20000, "RLIMIT_NPROC": 96345, "RLIMIT_STACK": 8388608}, "output": "slurm-%j.out", "error": null, "append": false}' AS BLOB));
CREATE TABLE origins (
        job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        json BLOB NOT NULL
    );
INSERT INTO "origins" VALUES(1,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-run-twice-9af831", "script": "@ROOT@/home/jobdeck/2026-12-26-run-twice-9af831/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(2,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-run-twice-9af831", "script": "@ROOT@/home/jobdeck/2026-12-26-run-twice-9af831/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(3,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-array-335024", "script": "@ROOT@/home/jobdeck/2026-12-26-array-335024/job.sh", "name": "Array", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
INSERT INTO "origins" VALUES(7,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-first-826316", "script": "@ROOT@/home/jobdeck/2026-12-26-first-826316/job.sh", "name": "First", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(8,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-second-db8f95", "script": "@ROOT@/home/jobdeck/2026-12-26-second-db8f95/job.sh", "name": "Second", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(9,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-b57522", "script": "@ROOT@/home/jobdeck/2026-12-26-measured-and-stopped-b57522/job.sh", "name": "Measured and stopped", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(10,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-26-held-f8951f", "script": "@ROOT@/home/jobdeck/2026-12-26-held-f8951f/job.sh", "name": "Held", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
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
