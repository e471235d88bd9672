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
INSERT INTO "entries" VALUES(1,1,NULL,NULL,1,'dd508908b8e870b1','failed','exit_code','',3,NULL,1.79852333132786417011e+09,1.79852333155676865576e+09,0,0,NULL,0.0,3.82999999999999963737e-03,NULL);
INSERT INTO "entries" VALUES(2,2,NULL,NULL,2,'a27100280ed21bd0','completed',NULL,'',0,NULL,1.79852333302821207044e+09,1.79852333324459981922e+09,0,0,NULL,0.0,0.00415,NULL);
INSERT INTO "entries" VALUES(4,3,1,NULL,4,'adfae65fa326c04f','completed',NULL,'',0,NULL,1.7985233345684285164e+09,1.79852333489028024674e+09,0,0,NULL,0.0,0.004078,NULL);
INSERT INTO "entries" VALUES(5,3,2,NULL,5,'c743eb6d64b66343','failed','exit_code','',1,NULL,1.79852333456973457331e+09,1.79852333490520715714e+09,0,0,NULL,0.0,0.003946,NULL);
INSERT INTO "entries" VALUES(6,3,3,NULL,6,'f624a5288beef126','completed',NULL,'',0,NULL,1.79852333457200765608e+09,1.79852333483628535268e+09,0,0,NULL,0.0,3.81099999999999971764e-03,NULL);
INSERT INTO "entries" VALUES(8,7,1,NULL,8,'6efe2b93580f6160','completed',NULL,'',0,NULL,1.79852333607094383243e+09,1.7985233362711760997e+09,0,0,NULL,0.0,0.03566,NULL);
INSERT INTO "entries" VALUES(9,7,2,NULL,9,'069c9db1888ec504','completed',NULL,'',0,NULL,1.79852333607195615764e+09,1.79852333631254172321e+09,0,0,NULL,0.0,0.03332,NULL);
INSERT INTO "entries" VALUES(10,10,NULL,NULL,10,'54609121c1bbe83c','completed',NULL,'',0,NULL,1798523337.80588,1.79852333797869801523e+09,0,0,NULL,0.0,0.002931,NULL);
INSERT INTO "entries" VALUES(11,11,NULL,NULL,11,'c8998103f98b3446','completed',NULL,'',0,NULL,1.79852333798613309859e+09,1.79852333818901371957e+09,0,0,NULL,0.0,0.003645,NULL);
INSERT INTO "entries" VALUES(12,12,NULL,NULL,12,'d6ee7fc2de9208ab','cancelled',NULL,'',NULL,15,1.79852333901077079776e+09,1.79852334389532542233e+09,0,0,NULL,0.0,6.61599999999999948546e-03,836608);
INSERT INTO "entries" VALUES(13,13,NULL,NULL,NULL,NULL,'held',NULL,'',NULL,NULL,NULL,NULL,0,0,NULL,0.0,NULL,NULL);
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
INSERT INTO "jobs" VALUES(1,'Run twice','@ROOT@/home/jobdeck/2026-12-29-run-twice-d03a6b',1,NULL,NULL,NULL,1.79852333132438158991e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(2,'Run twice','@ROOT@/home/jobdeck/2026-12-29-run-twice-d03a6b',1,NULL,NULL,NULL,1.79852333302535963063e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(3,'Array','@ROOT@/home/jobdeck/2026-12-29-array-53d0a9',1,NULL,NULL,NULL,1.79852333456506657599e+09,3,1,0);
INSERT INTO "jobs" VALUES(7,'Reaction rates','@ROOT@/home/jobdeck/2026-12-29-reaction-rates-d71492',1,NULL,300,NULL,1.79852333606849312786e+09,2,1,0);
INSERT INTO "jobs" VALUES(10,'First','@ROOT@/home/jobdeck/2026-12-29-first-eef71a',1,NULL,NULL,NULL,1.79852333780393934255e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(11,'Second','@ROOT@/home/jobdeck/2026-12-29-second-75c312',1,NULL,NULL,NULL,1.79852333796828031536e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(12,'Measured and stopped','@ROOT@/home/jobdeck/2026-12-29-measured-and-stopped-f5d891',1,NULL,NULL,NULL,1.79852333900769162182e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(13,'Held','@ROOT@/home/jobdeck/2026-12-29-held-06256c',1,NULL,NULL,NULL,1.79852334504687118525e+09,NULL,1,0);
CREATE TABLE launches (job_id INTEGER PRIMARY KEY, json BLOB NOT NULL);
INSERT INTO "launches" VALUES(13,CAST('{"script": "#!/bin/bash\n#SBATCH --hold\necho released\n", "directory": "@ROOT@/home/jobdeck/2026-12-29-held-06256c", "environment": {"SHELL": "/bin/bash", "PWD": "@ROOT@/home/jobdeck/2026-12-29-held-06256c", "LOGNAME": "root", "HOME": "@ROOT@/home", "LANG": "C.UTF-8", "USER": "root", "SHLVL": "2", "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "OLDPWD": "/", "_": "/usr/bin/python3", "SLURMD_NODENAME": "laptop", "SLURM_CLUSTER_NAME": "local", "SLURM_JOB_PARTITION": "local", "SLURM_JOB_NAME": "Held", "SLURM_SUBMIT_DIR": "@ROOT@/home/jobdeck/2026-12-29-held-06256c", "SLURM_SUBMIT_HOST": "laptop", "SLURM_JOB_NODELIST": "laptop", "SLURM_NODELIST": "laptop", "SLURM_JOB_NUM_NODES": "1", "SLURM_NNODES": "1", "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "1", "SLURM_NPROCS": "1", "SLURM_TASKS_PER_NODE": "1", "SLURM_CPUS_PER_TASK": "1", "SLURM_CPUS_ON_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "1"}, "umask": 18, "soft_limits": {"RLIMIT_AS": -1, "RLIMIT_CORE": 0, "RLIMIT_CPU": -1, "RLIMIT_DATA": -1, "RLIMIT_FSIZE": -1, "RLIMIT_MEMLOCK": 8388608, "RLIMIT_NOFILE": 20000, "RLIMIT_NPROC": 96345, "RLIMIT_STACK": 8388608}, "output": "slurm-%j.out", "error": null, "append": false}' AS BLOB));
CREATE TABLE origins (
        job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        json BLOB NOT NULL
    );
INSERT INTO "origins" VALUES(1,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-run-twice-d03a6b", "script": "@ROOT@/home/jobdeck/2026-12-29-run-twice-d03a6b/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(2,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-run-twice-d03a6b", "script": "@ROOT@/home/jobdeck/2026-12-29-run-twice-d03a6b/job.sh", "name": "Run twice", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(3,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-array-53d0a9", "script": "@ROOT@/home/jobdeck/2026-12-29-array-53d0a9/job.sh", "name": "Array", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
INSERT INTO "origins" VALUES(7,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-reaction-rates-d71492", "script": "@ROOT@/home/jobdeck/2026-12-29-reaction-rates-d71492/job.sh", "name": "Reaction rates", "output": "slurm-%A_%a.out", "error": null, "settings": {"time": "00:05:00", "array": "1-2"}}' AS BLOB));
INSERT INTO "origins" VALUES(10,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-first-eef71a", "script": "@ROOT@/home/jobdeck/2026-12-29-first-eef71a/job.sh", "name": "First", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(11,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-second-75c312", "script": "@ROOT@/home/jobdeck/2026-12-29-second-75c312/job.sh", "name": "Second", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(12,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-measured-and-stopped-f5d891", "script": "@ROOT@/home/jobdeck/2026-12-29-measured-and-stopped-f5d891/job.sh", "name": "Measured and stopped", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(13,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-29-held-06256c", "script": "@ROOT@/home/jobdeck/2026-12-29-held-06256c/job.sh", "name": "Held", "output": "slurm-%j.out", "error": null, "settings": {}}' AS BLOB));
CREATE TABLE queue (last_id INTEGER NOT NULL, cores INTEGER NOT NULL);
INSERT INTO "queue" VALUES(13,4);
CREATE INDEX jobs_by_age ON jobs (submitted_at);
CREATE INDEX entries_by_job ON entries (job_id, ended_at);
CREATE INDEX entries_by_end ON entries (ended_at, state, job_id)
    ;
CREATE INDEX conditions_by_job ON conditions (job_id)
    ;
COMMIT;
PRAGMA user_version = 2;
