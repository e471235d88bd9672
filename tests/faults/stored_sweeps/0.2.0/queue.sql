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
INSERT INTO "entries" VALUES(2,1,1,NULL,2,'8eed6d50ef201aee','completed',NULL,'',0,NULL,1.79860741910058164602e+09,1.79860741981573915484e+09,0,0,NULL,0.0,6.29399999999999924804e-03,NULL);
INSERT INTO "entries" VALUES(3,1,2,NULL,3,'a3db7884230d3680','failed','exit_code','',3,NULL,1.7986074191132216454e+09,1.79860741979139685626e+09,0,0,NULL,0.0,2.80499999999999976782e-03,NULL);
INSERT INTO "entries" VALUES(4,1,3,NULL,4,'436af059ce694d92','completed',NULL,'',0,NULL,1.79860741913634371758e+09,1.79860741975346136089e+09,0,0,NULL,0.0,0.006463,NULL);
INSERT INTO "entries" VALUES(6,5,2,NULL,6,'cb0159d509312dd7','completed',NULL,'',0,NULL,1.79860742152584052082e+09,1.79860742196839380269e+09,0,0,NULL,0.0,0.006011,NULL);
INSERT INTO "entries" VALUES(8,7,1,NULL,8,'e0f6ba6600f27b5b','completed',NULL,'',0,NULL,1.79860742487701153759e+09,1.79860742538143563275e+09,0,0,NULL,0.0,0.007136,NULL);
INSERT INTO "entries" VALUES(9,7,2,NULL,9,'605c4871497a4af2','failed','exit_code','',3,NULL,1.79860742487966060636e+09,1.79860742540663337703e+09,0,0,NULL,0.0,0.003482,NULL);
INSERT INTO "entries" VALUES(11,10,3,NULL,11,'5a4e2d60d2305161','completed',NULL,'',0,NULL,1.79860742834272980695e+09,1.79860742909996509548e+09,0,0,NULL,0.0,5.78599999999999947686e-03,NULL);
INSERT INTO "entries" VALUES(12,10,4,NULL,12,'5a6ac09a8294e280','completed',NULL,'',0,NULL,1.79860742835939884189e+09,1.79860742913217258459e+09,0,0,NULL,0.0,0.006358,NULL);
INSERT INTO "entries" VALUES(13,13,NULL,NULL,13,'a5d39df81bfcb54f','failed','exit_code','',1,NULL,1.79860743038900923731e+09,1.79860743114102315906e+09,0,0,NULL,0.0,0.003243,NULL);
INSERT INTO "entries" VALUES(14,14,NULL,NULL,14,'04a8483cc00ad414','completed',NULL,'',0,NULL,1.79860743381352043146e+09,1.79860743455692553526e+09,0,0,NULL,0.0,0.003261,NULL);
INSERT INTO "entries" VALUES(16,15,1,NULL,16,'e97dcec44817a9bb','completed',NULL,'',0,NULL,1.79860743753559136387e+09,1.79860743817229461671e+09,0,0,NULL,0.0,6.77899999999999943595e-03,NULL);
INSERT INTO "entries" VALUES(17,15,2,NULL,17,'f39496648edea1ff','completed',NULL,'',0,NULL,1.79860743754322767256e+09,1.798607438301813364e+09,0,0,NULL,0.0,0.007261,NULL);
INSERT INTO "entries" VALUES(18,15,3,NULL,18,'03bae4f0b644cd14','failed','exit_code','',3,NULL,1.79860743754709839822e+09,1.79860743811515641217e+09,0,0,NULL,0.0,2.92899999999999974611e-03,NULL);
INSERT INTO "entries" VALUES(19,19,NULL,'3',NULL,NULL,'held',NULL,'',NULL,NULL,NULL,NULL,0,0,NULL,0.0,NULL,NULL);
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
INSERT INTO "jobs" VALUES(1,'Rerun','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6',1,NULL,NULL,NULL,1.79860741907156276701e+09,3,1,0);
INSERT INTO "jobs" VALUES(5,'Rerun','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6',1,NULL,NULL,NULL,1798607421.52306,1,1,0);
INSERT INTO "jobs" VALUES(7,'In parts','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6',1,NULL,NULL,NULL,1.79860742485724163053e+09,2,1,0);
INSERT INTO "jobs" VALUES(10,'In parts','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6',1,NULL,NULL,NULL,1.79860742829315972332e+09,2,1,0);
INSERT INTO "jobs" VALUES(13,'One log','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e',1,NULL,NULL,NULL,1.79860743035195207598e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(14,'One log','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e',1,NULL,NULL,NULL,1.79860743379737496368e+09,NULL,1,0);
INSERT INTO "jobs" VALUES(15,'Held rerun','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33',1,NULL,NULL,NULL,1.79860743752101206777e+09,3,1,0);
INSERT INTO "jobs" VALUES(19,'Held rerun','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33',1,NULL,NULL,NULL,1.79860744201333284377e+09,1,1,0);
CREATE TABLE launches (job_id INTEGER PRIMARY KEY, json BLOB NOT NULL);
INSERT INTO "launches" VALUES(19,CAST('{"script": "#!/bin/bash\n\n# ---- Values from the job''s form, which rewrites these lines ----\nexport method=fast\nexport task=\"${SLURM_ARRAY_TASK_ID}\"\nexport results=\"results/$task\"\ncase \"$task\" in\n    1) export size=1 ;;\n    2) export size=2 ;;\n    3) export size=3 ;;\n    *) echo \"Submit this as an array of tasks 1-3.\" >&2; exit 1 ;;\nesac\nprintf ''%s\\n'' \"Task $task of 3: size=$size\"\n# ---- End of the values ----\n[ -e \"fail-$size\" ] && { echo \"bad $size\"; exit 3; }\nmkdir -p \"$results\"; echo \"$method $size\" | tee \"$results/answer\"\n", "directory": "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33", "environment": {"SHELL": "/bin/bash", "PWD": "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33", "LOGNAME": "root", "HOME": "@ROOT@/home", "LANG": "C.UTF-8", "USER": "root", "SHLVL": "2", "PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "OLDPWD": "/", "_": "/usr/bin/python3", "SLURMD_NODENAME": "laptop", "SLURM_CLUSTER_NAME": "local", "SLURM_JOB_PARTITION": "local", "SLURM_JOB_NAME": "Held rerun", "SLURM_SUBMIT_DIR": "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33", "SLURM_SUBMIT_HOST": "laptop", "SLURM_JOB_NODELIST": "laptop", "SLURM_NODELIST": "laptop", "SLURM_JOB_NUM_NODES": "1", "SLURM_NNODES": "1", "SLURM_NODEID": "0", "SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NTASKS": "1", "SLURM_NPROCS": "1", "SLURM_TASKS_PER_NODE": "1", "SLURM_CPUS_PER_TASK": "1", "SLURM_CPUS_ON_NODE": "1", "SLURM_JOB_CPUS_PER_NODE": "1", "SLURM_ARRAY_TASK_COUNT": "3", "SLURM_ARRAY_TASK_MIN": "1", "SLURM_ARRAY_TASK_MAX": "3", "SLURM_ARRAY_TASK_STEP": "1"}, "umask": 18, "soft_limits": {"RLIMIT_AS": -1, "RLIMIT_CORE": 0, "RLIMIT_CPU": -1, "RLIMIT_DATA": -1, "RLIMIT_FSIZE": -1, "RLIMIT_MEMLOCK": 8388608, "RLIMIT_NOFILE": 20000, "RLIMIT_NPROC": 96345, "RLIMIT_STACK": 8388608}, "output": "slurm-%A_%a.out", "error": null, "append": false}' AS BLOB));
CREATE TABLE origins (
        job_id INTEGER PRIMARY KEY REFERENCES jobs ON DELETE CASCADE,
        json BLOB NOT NULL
    );
INSERT INTO "origins" VALUES(1,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6", "script": "@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6/job.sh", "name": "Rerun", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
INSERT INTO "origins" VALUES(5,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6", "script": "@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6/job.sh", "name": "Rerun", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
INSERT INTO "origins" VALUES(7,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6", "script": "@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6/job.sh", "name": "In parts", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-2"}}' AS BLOB));
INSERT INTO "origins" VALUES(10,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6", "script": "@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6/job.sh", "name": "In parts", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "3-4"}}' AS BLOB));
INSERT INTO "origins" VALUES(13,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e", "script": "@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e/job.sh", "name": "One log", "output": "out.txt", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(14,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e", "script": "@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e/job.sh", "name": "One log", "output": "out.txt", "error": null, "settings": {}}' AS BLOB));
INSERT INTO "origins" VALUES(15,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33", "script": "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33/job.sh", "name": "Held rerun", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
INSERT INTO "origins" VALUES(19,CAST('{"directory": "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33", "script": "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33/job.sh", "name": "Held rerun", "output": "slurm-%A_%a.out", "error": null, "settings": {"array": "1-3"}}' AS BLOB));
CREATE TABLE queue (last_id INTEGER NOT NULL, cores INTEGER NOT NULL);
INSERT INTO "queue" VALUES(19,4);
CREATE INDEX jobs_by_age ON jobs (submitted_at);
CREATE INDEX entries_by_job ON entries (job_id, ended_at);
CREATE INDEX entries_by_end ON entries (ended_at, state, job_id)
    ;
CREATE INDEX conditions_by_job ON conditions (job_id)
    ;
COMMIT;
PRAGMA user_version = 2;
