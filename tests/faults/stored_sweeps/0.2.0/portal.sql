BEGIN TRANSACTION;
CREATE TABLE "accounts_apitoken" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(100) NOT NULL, "digest" varchar(64) NOT NULL UNIQUE, "created_at" datetime NOT NULL, "expires_at" datetime NOT NULL, "used_at" datetime NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "accounts_apitoken" VALUES(1,'test','769bf519f23302f556cdc70d0c638a3cacd38950d58427a6194db937ef3af392','2026-12-30 05:10:17.922319','2200-01-01 00:00:00','2026-12-30 05:10:18.044714',1);
CREATE TABLE "accounts_auditevent" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "at" datetime NOT NULL, "user" varchar(200) NOT NULL, "address" varchar(60) NOT NULL, "action" varchar(50) NOT NULL, "detail" text NOT NULL, "outcome" varchar(10) NOT NULL);
CREATE TABLE "active_action" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "scheduler_id" text NOT NULL, "claimed_at" datetime NULL, "claim" char(32) NULL, "status" varchar(20) NOT NULL, "problem" text NOT NULL, "lacks_rights" bool NOT NULL, "operation_id" bigint NOT NULL REFERENCES "active_operation" ("id") DEFERRABLE INITIALLY DEFERRED, "entry_id" bigint NULL REFERENCES "active_queueentry" ("key") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "active_census" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "block" integer NOT NULL, "is_active" bool NOT NULL, "is_batch" bool NOT NULL, "is_task" bool NOT NULL, "user" text NOT NULL, "group" text NOT NULL, "account" text NOT NULL, "queue" text NOT NULL, "state" varchar(20) NOT NULL, "task_states" text NOT NULL, "obstacle" varchar(20) NOT NULL, "entries" integer NOT NULL, "tasks" bigint NOT NULL, "example" text NOT NULL);
INSERT INTO "active_census" VALUES(60,'local',0,0,0,0,'root','root','','local','completed','','',2,2,'');
INSERT INTO "active_census" VALUES(61,'local',0,0,0,1,'root','root','','local','completed','','',7,7,'');
INSERT INTO "active_census" VALUES(62,'local',0,0,0,0,'root','root','','local','failed','','',1,1,'');
INSERT INTO "active_census" VALUES(63,'local',0,0,0,1,'root','root','','local','failed','','',3,3,'');
INSERT INTO "active_census" VALUES(64,'local',0,0,1,0,'root','root','','local','completed',',completed,','',1,2,'');
INSERT INTO "active_census" VALUES(65,'local',0,0,1,0,'root','root','','local','failed',',completed,failed,','',3,8,'');
INSERT INTO "active_census" VALUES(66,'local',0,1,0,1,'root','root','','local','held','','held_by_user',1,1,'JobHeldUser');
INSERT INTO "active_census" VALUES(67,'local',0,1,1,0,'root','root','','local','held',',held,','held_by_user',1,1,'JobHeldUser');
CREATE TABLE "active_inquiry" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "topic" varchar(20) NOT NULL, "subject" bigint NOT NULL, "asked_at" datetime NOT NULL, "is_pending" bool NOT NULL, "answered_at" datetime NULL, "answer" text NULL CHECK ((JSON_VALID("answer") OR "answer" IS NULL)), "problem" text NOT NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_inquiry" UNIQUE ("user_id", "cluster", "topic", "subject"));
CREATE TABLE "active_link" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "after" varchar(10) NOT NULL, "on_id" text NOT NULL, "entry_id" bigint NOT NULL REFERENCES "active_queueentry" ("key") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_link" UNIQUE ("entry_id", "after", "on_id"));
CREATE TABLE "active_operation" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "control" varchar(20) NOT NULL, "signal" varchar(10) NOT NULL, "requested_at" datetime NOT NULL, "requested_by_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "active_queueentry" ("key" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "scheduler_id" text NOT NULL, "submission_id" text NOT NULL, "is_range" bool NOT NULL, "task_count" bigint NOT NULL, "batch_size" bigint NULL, "name" text NOT NULL, "user" text NOT NULL, "group" text NOT NULL, "account" text NOT NULL, "queue" text NOT NULL, "qos" text NOT NULL, "state" varchar(20) NOT NULL, "native_state" text NOT NULL, "reason" text NOT NULL, "cause" varchar(20) NOT NULL, "exit_code" integer NULL, "signal" integer NULL, "restarts" integer NOT NULL, "nodes" text NOT NULL, "node_count" bigint NULL, "cpus" bigint NULL, "memory_bytes" bigint NULL, "gpus" bigint NULL, "time_limit_seconds" bigint NULL, "submitted_at" datetime NULL, "started_at" datetime NULL, "ended_at" datetime NULL, "directory" text NOT NULL, "site" text NOT NULL, "facts" text NOT NULL CHECK ((JSON_VALID("facts") OR "facts" IS NULL)), "dependencies" text NOT NULL CHECK ((JSON_VALID("dependencies") OR "dependencies" IS NULL)), "cpu_seconds" bigint NULL, "peak_memory_bytes" bigint NULL, "is_batch" bool NOT NULL, "task_counts" text NOT NULL CHECK ((JSON_VALID("task_counts") OR "task_counts" IS NULL)), "task_states" text NOT NULL, "is_active" bool NOT NULL, "number" bigint NOT NULL, "task_number" bigint NOT NULL, "search_text" text NOT NULL, "obstacle" varchar(20) NOT NULL, "efficiency" real NULL, "slot" text NOT NULL, "digest" varchar(32) NOT NULL, "is_listed" bool NOT NULL, "changed_at" datetime NOT NULL, "recheck_at" datetime NULL, "missing_since" datetime NULL, "was_stopped" bool NOT NULL, "batch_id" bigint NULL REFERENCES "active_queueentry" ("key") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "active_queueentry" VALUES(1,'local','1','1',0,3,NULL,'Rerun','root','root','','local','','failed','','','exit_code',3,NULL,0,'',NULL,1,NULL,NULL,NULL,'2026-12-30 05:10:19.071563','2026-12-30 05:10:19.100582','2026-12-30 05:10:19.815739','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','','[]','[]',NULL,NULL,1,'{"completed": 2, "failed": 1}',',completed,failed,',0,1,0,'1 rerun root  laptop ','',NULL,'1 batch','current',0,'2026-12-30 05:10:20.582030',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(2,'local','1_1','1',0,1,3,'Rerun','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:19.071563','2026-12-30 05:10:19.100582','2026-12-30 05:10:19.815739','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','','[]','[]',0,NULL,0,'{}','',0,1,1,'1_1 rerun root   laptop ','',NULL,'1_1','84472c46a8d44a96d0c2f690a2416cc6',1,'2026-12-30 05:10:20.582030',NULL,NULL,0,1);
INSERT INTO "active_queueentry" VALUES(3,'local','1_2','1',0,1,3,'Rerun','root','root','','local','','failed','','','exit_code',3,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:19.071563','2026-12-30 05:10:19.113222','2026-12-30 05:10:19.791397','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','','[]','[]',0,NULL,0,'{}','',0,1,2,'1_2 rerun root   laptop ','',NULL,'1_2','1c0b56e689063574459ed3d2c7e281f8',1,'2026-12-30 05:10:20.582030',NULL,NULL,0,1);
INSERT INTO "active_queueentry" VALUES(4,'local','1_3','1',0,1,3,'Rerun','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:19.071563','2026-12-30 05:10:19.136344','2026-12-30 05:10:19.753461','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','','[]','[]',0,NULL,0,'{}','',0,1,3,'1_3 rerun root   laptop ','',NULL,'1_3','7ad5f1f647bf9ca047c769b618bcd818',1,'2026-12-30 05:10:20.582030',NULL,NULL,0,1);
INSERT INTO "active_queueentry" VALUES(5,'local','5_2','5',0,1,1,'Rerun','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:21.523060','2026-12-30 05:10:21.525841','2026-12-30 05:10:21.968394','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','','[]','[]',0,NULL,0,'{}','',0,5,2,'5_2 rerun root   laptop ','',NULL,'5_2','4d88ce8e24995fa3389887780e07580d',1,'2026-12-30 05:10:24.070298',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(6,'local','7','7',0,2,NULL,'In parts','root','root','','local','','failed','','','exit_code',3,NULL,0,'',NULL,1,NULL,NULL,NULL,'2026-12-30 05:10:24.857242','2026-12-30 05:10:24.877012','2026-12-30 05:10:25.406633','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','','[]','[]',NULL,NULL,1,'{"completed": 1, "failed": 1}',',completed,failed,',0,7,0,'7 in parts root  laptop ','',NULL,'7 batch','current',0,'2026-12-30 05:10:27.136804',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(7,'local','7_1','7',0,1,2,'In parts','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:24.857242','2026-12-30 05:10:24.877012','2026-12-30 05:10:25.381436','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','','[]','[]',0,NULL,0,'{}','',0,7,1,'7_1 in parts root   laptop ','',NULL,'7_1','c0d9d1de68935652424383151f8a33e2',1,'2026-12-30 05:10:27.136804',NULL,NULL,0,6);
INSERT INTO "active_queueentry" VALUES(8,'local','7_2','7',0,1,2,'In parts','root','root','','local','','failed','','','exit_code',3,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:24.857242','2026-12-30 05:10:24.879661','2026-12-30 05:10:25.406633','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','','[]','[]',0,NULL,0,'{}','',0,7,2,'7_2 in parts root   laptop ','',NULL,'7_2','fdaa5f303bf589456e38eb2131c96506',1,'2026-12-30 05:10:27.136804',NULL,NULL,0,6);
INSERT INTO "active_queueentry" VALUES(9,'local','10','10',0,2,NULL,'In parts','root','root','','local','','completed','','','',0,NULL,0,'',NULL,1,NULL,NULL,NULL,'2026-12-30 05:10:28.293160','2026-12-30 05:10:28.342730','2026-12-30 05:10:29.132173','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','','[]','[]',NULL,NULL,1,'{"completed": 2}',',completed,',0,10,0,'10 in parts root  laptop ','',NULL,'10 batch','current',0,'2026-12-30 05:10:29.252409',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(10,'local','10_3','10',0,1,2,'In parts','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:28.293160','2026-12-30 05:10:28.342730','2026-12-30 05:10:29.099965','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','','[]','[]',0,NULL,0,'{}','',0,10,3,'10_3 in parts root   laptop ','',NULL,'10_3','3b1c17f08e0a543db13dff7e6edadf1b',1,'2026-12-30 05:10:29.252409',NULL,NULL,0,9);
INSERT INTO "active_queueentry" VALUES(11,'local','10_4','10',0,1,2,'In parts','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:28.293160','2026-12-30 05:10:28.359399','2026-12-30 05:10:29.132173','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','','[]','[]',0,NULL,0,'{}','',0,10,4,'10_4 in parts root   laptop ','',NULL,'10_4','a9bca6d170a24b1ce5825863ceacafc7',1,'2026-12-30 05:10:29.252409',NULL,NULL,0,9);
INSERT INTO "active_queueentry" VALUES(12,'local','13','13',0,1,NULL,'One log','root','root','','local','','failed','','','exit_code',1,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:30.351952','2026-12-30 05:10:30.389009','2026-12-30 05:10:31.141023','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e','','[]','[]',0,NULL,0,'{}','',0,13,0,'13 one log root   laptop ','',NULL,'13','222edc7f006e3d96dd5532bfdc52ac4c',1,'2026-12-30 05:10:32.613754',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(13,'local','14','14',0,1,NULL,'One log','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:33.797375','2026-12-30 05:10:33.813520','2026-12-30 05:10:34.556926','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e','','[]','[]',0,NULL,0,'{}','',0,14,0,'14 one log root   laptop ','',NULL,'14','fcde57d5f566af2f621e8e6fb43cd3b5',1,'2026-12-30 05:10:36.332703',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(14,'local','15','15',0,3,NULL,'Held rerun','root','root','','local','','failed','','','exit_code',3,NULL,0,'',NULL,1,NULL,NULL,NULL,'2026-12-30 05:10:37.521012','2026-12-30 05:10:37.535591','2026-12-30 05:10:38.301813','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','','[]','[]',NULL,NULL,1,'{"completed": 2, "failed": 1}',',completed,failed,',0,15,0,'15 held rerun root  laptop ','',NULL,'15 batch','current',0,'2026-12-30 05:10:40.781739',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(15,'local','15_1','15',0,1,3,'Held rerun','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:37.521012','2026-12-30 05:10:37.535591','2026-12-30 05:10:38.172295','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','','[]','[]',0,NULL,0,'{}','',0,15,1,'15_1 held rerun root   laptop ','',NULL,'15_1','7f446d19a3ee15a20d67841f5d57f478',1,'2026-12-30 05:10:40.781739',NULL,NULL,0,14);
INSERT INTO "active_queueentry" VALUES(16,'local','15_2','15',0,1,3,'Held rerun','root','root','','local','','completed','','','',0,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:37.521012','2026-12-30 05:10:37.543228','2026-12-30 05:10:38.301813','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','','[]','[]',0,NULL,0,'{}','',0,15,2,'15_2 held rerun root   laptop ','',NULL,'15_2','a6d32d8588fcee8375f5982027494219',1,'2026-12-30 05:10:40.781739',NULL,NULL,0,14);
INSERT INTO "active_queueentry" VALUES(17,'local','15_3','15',0,1,3,'Held rerun','root','root','','local','','failed','','','exit_code',3,NULL,0,'laptop',1,1,NULL,NULL,NULL,'2026-12-30 05:10:37.521012','2026-12-30 05:10:37.547098','2026-12-30 05:10:38.115156','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','','[]','[]',0,NULL,0,'{}','',0,15,3,'15_3 held rerun root   laptop ','',NULL,'15_3','625209fb46aea79e644d15dbf670cc89',1,'2026-12-30 05:10:40.781739',NULL,NULL,0,14);
INSERT INTO "active_queueentry" VALUES(18,'local','19','19',0,1,NULL,'Held rerun','root','root','','local','','held','','JobHeldUser','',NULL,NULL,0,'',NULL,1,NULL,NULL,NULL,'2026-12-30 05:10:42.013333',NULL,NULL,'@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','','[]','[]',NULL,NULL,1,'{"held": 1}',',held,',1,19,0,'19 held rerun root  ','held_by_user',NULL,'19 batch','current',0,'2026-12-30 05:10:42.444232',NULL,NULL,0,NULL);
INSERT INTO "active_queueentry" VALUES(19,'local','19_[3]','19',1,1,1,'Held rerun','root','root','','local','','held','','JobHeldUser','',NULL,NULL,0,'',1,1,NULL,NULL,NULL,'2026-12-30 05:10:42.013333',NULL,NULL,'@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','','[]','[]',NULL,NULL,0,'{}','',1,19,3,'19_[3] held rerun root    ','held_by_user',NULL,'19 waiting 1','f5e02bb8ac9e024eccddb77042321928',1,'2026-12-30 05:10:42.444232',NULL,NULL,0,18);
CREATE TABLE "active_recount" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "block" integer NOT NULL);
CREATE TABLE "auth_group" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(150) NOT NULL UNIQUE);
CREATE TABLE "auth_group_permissions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "group_id" integer NOT NULL REFERENCES "auth_group" ("id") DEFERRABLE INITIALLY DEFERRED, "permission_id" integer NOT NULL REFERENCES "auth_permission" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "auth_permission" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "content_type_id" integer NOT NULL REFERENCES "django_content_type" ("id") DEFERRABLE INITIALLY DEFERRED, "codename" varchar(100) NOT NULL, "name" varchar(255) NOT NULL);
INSERT INTO "auth_permission" VALUES(1,1,'add_auditevent','Can add audit event');
INSERT INTO "auth_permission" VALUES(2,1,'change_auditevent','Can change audit event');
INSERT INTO "auth_permission" VALUES(3,1,'delete_auditevent','Can delete audit event');
INSERT INTO "auth_permission" VALUES(4,1,'view_auditevent','Can view audit event');
INSERT INTO "auth_permission" VALUES(5,2,'add_apitoken','Can add api token');
INSERT INTO "auth_permission" VALUES(6,2,'change_apitoken','Can change api token');
INSERT INTO "auth_permission" VALUES(7,2,'delete_apitoken','Can delete api token');
INSERT INTO "auth_permission" VALUES(8,2,'view_apitoken','Can view api token');
INSERT INTO "auth_permission" VALUES(9,3,'add_job','Can add job');
INSERT INTO "auth_permission" VALUES(10,3,'change_job','Can change job');
INSERT INTO "auth_permission" VALUES(11,3,'delete_job','Can delete job');
INSERT INTO "auth_permission" VALUES(12,3,'view_job','Can view job');
INSERT INTO "auth_permission" VALUES(13,4,'add_madedirectory','Can add made directory');
INSERT INTO "auth_permission" VALUES(14,4,'change_madedirectory','Can change made directory');
INSERT INTO "auth_permission" VALUES(15,4,'delete_madedirectory','Can delete made directory');
INSERT INTO "auth_permission" VALUES(16,4,'view_madedirectory','Can view made directory');
INSERT INTO "auth_permission" VALUES(17,5,'add_prerequisite','Can add prerequisite');
INSERT INTO "auth_permission" VALUES(18,5,'change_prerequisite','Can change prerequisite');
INSERT INTO "auth_permission" VALUES(19,5,'delete_prerequisite','Can delete prerequisite');
INSERT INTO "auth_permission" VALUES(20,5,'view_prerequisite','Can view prerequisite');
INSERT INTO "auth_permission" VALUES(21,6,'add_run','Can add run');
INSERT INTO "auth_permission" VALUES(22,6,'change_run','Can change run');
INSERT INTO "auth_permission" VALUES(23,6,'delete_run','Can delete run');
INSERT INTO "auth_permission" VALUES(24,6,'view_run','Can view run');
INSERT INTO "auth_permission" VALUES(25,7,'add_runevent','Can add run event');
INSERT INTO "auth_permission" VALUES(26,7,'change_runevent','Can change run event');
INSERT INTO "auth_permission" VALUES(27,7,'delete_runevent','Can delete run event');
INSERT INTO "auth_permission" VALUES(28,7,'view_runevent','Can view run event');
INSERT INTO "auth_permission" VALUES(29,8,'add_watch','Can add watch');
INSERT INTO "auth_permission" VALUES(30,8,'change_watch','Can change watch');
INSERT INTO "auth_permission" VALUES(31,8,'delete_watch','Can delete watch');
INSERT INTO "auth_permission" VALUES(32,8,'view_watch','Can view watch');
INSERT INTO "auth_permission" VALUES(33,9,'add_importedworkflow','Can add imported workflow');
INSERT INTO "auth_permission" VALUES(34,9,'change_importedworkflow','Can change imported workflow');
INSERT INTO "auth_permission" VALUES(35,9,'delete_importedworkflow','Can delete imported workflow');
INSERT INTO "auth_permission" VALUES(36,9,'view_importedworkflow','Can view imported workflow');
INSERT INTO "auth_permission" VALUES(37,10,'add_ondemandhome','Can add on demand home');
INSERT INTO "auth_permission" VALUES(38,10,'change_ondemandhome','Can change on demand home');
INSERT INTO "auth_permission" VALUES(39,10,'delete_ondemandhome','Can delete on demand home');
INSERT INTO "auth_permission" VALUES(40,10,'view_ondemandhome','Can view on demand home');
INSERT INTO "auth_permission" VALUES(41,11,'add_jobform','Can add job form');
INSERT INTO "auth_permission" VALUES(42,11,'change_jobform','Can change job form');
INSERT INTO "auth_permission" VALUES(43,11,'delete_jobform','Can delete job form');
INSERT INTO "auth_permission" VALUES(44,11,'view_jobform','Can view job form');
INSERT INTO "auth_permission" VALUES(45,12,'add_sweep','Can add sweep');
INSERT INTO "auth_permission" VALUES(46,12,'change_sweep','Can change sweep');
INSERT INTO "auth_permission" VALUES(47,12,'delete_sweep','Can delete sweep');
INSERT INTO "auth_permission" VALUES(48,12,'view_sweep','Can view sweep');
INSERT INTO "auth_permission" VALUES(49,13,'add_sharedfolder','Can add shared folder');
INSERT INTO "auth_permission" VALUES(50,13,'change_sharedfolder','Can change shared folder');
INSERT INTO "auth_permission" VALUES(51,13,'delete_sharedfolder','Can delete shared folder');
INSERT INTO "auth_permission" VALUES(52,13,'view_sharedfolder','Can view shared folder');
INSERT INTO "auth_permission" VALUES(53,14,'add_samplingstatus','Can add sampling status');
INSERT INTO "auth_permission" VALUES(54,14,'change_samplingstatus','Can change sampling status');
INSERT INTO "auth_permission" VALUES(55,14,'delete_samplingstatus','Can delete sampling status');
INSERT INTO "auth_permission" VALUES(56,14,'view_samplingstatus','Can view sampling status');
INSERT INTO "auth_permission" VALUES(57,15,'add_history','Can add history');
INSERT INTO "auth_permission" VALUES(58,15,'change_history','Can change history');
INSERT INTO "auth_permission" VALUES(59,15,'delete_history','Can delete history');
INSERT INTO "auth_permission" VALUES(60,15,'view_history','Can view history');
INSERT INTO "auth_permission" VALUES(61,16,'add_round','Can add round');
INSERT INTO "auth_permission" VALUES(62,16,'change_round','Can change round');
INSERT INTO "auth_permission" VALUES(63,16,'delete_round','Can delete round');
INSERT INTO "auth_permission" VALUES(64,16,'view_round','Can view round');
INSERT INTO "auth_permission" VALUES(65,17,'add_curve','Can add curve');
INSERT INTO "auth_permission" VALUES(66,17,'change_curve','Can change curve');
INSERT INTO "auth_permission" VALUES(67,17,'delete_curve','Can delete curve');
INSERT INTO "auth_permission" VALUES(68,17,'view_curve','Can view curve');
INSERT INTO "auth_permission" VALUES(69,18,'add_recount','Can add recount');
INSERT INTO "auth_permission" VALUES(70,18,'change_recount','Can change recount');
INSERT INTO "auth_permission" VALUES(71,18,'delete_recount','Can delete recount');
INSERT INTO "auth_permission" VALUES(72,18,'view_recount','Can view recount');
INSERT INTO "auth_permission" VALUES(73,19,'add_census','Can add census');
INSERT INTO "auth_permission" VALUES(74,19,'change_census','Can change census');
INSERT INTO "auth_permission" VALUES(75,19,'delete_census','Can delete census');
INSERT INTO "auth_permission" VALUES(76,19,'view_census','Can view census');
INSERT INTO "auth_permission" VALUES(77,20,'add_operation','Can add operation');
INSERT INTO "auth_permission" VALUES(78,20,'change_operation','Can change operation');
INSERT INTO "auth_permission" VALUES(79,20,'delete_operation','Can delete operation');
INSERT INTO "auth_permission" VALUES(80,20,'view_operation','Can view operation');
INSERT INTO "auth_permission" VALUES(81,21,'add_queueentry','Can add queue entry');
INSERT INTO "auth_permission" VALUES(82,21,'change_queueentry','Can change queue entry');
INSERT INTO "auth_permission" VALUES(83,21,'delete_queueentry','Can delete queue entry');
INSERT INTO "auth_permission" VALUES(84,21,'view_queueentry','Can view queue entry');
INSERT INTO "auth_permission" VALUES(85,22,'add_link','Can add link');
INSERT INTO "auth_permission" VALUES(86,22,'change_link','Can change link');
INSERT INTO "auth_permission" VALUES(87,22,'delete_link','Can delete link');
INSERT INTO "auth_permission" VALUES(88,22,'view_link','Can view link');
INSERT INTO "auth_permission" VALUES(89,23,'add_action','Can add action');
INSERT INTO "auth_permission" VALUES(90,23,'change_action','Can change action');
INSERT INTO "auth_permission" VALUES(91,23,'delete_action','Can delete action');
INSERT INTO "auth_permission" VALUES(92,23,'view_action','Can view action');
INSERT INTO "auth_permission" VALUES(93,24,'add_inquiry','Can add inquiry');
INSERT INTO "auth_permission" VALUES(94,24,'change_inquiry','Can change inquiry');
INSERT INTO "auth_permission" VALUES(95,24,'delete_inquiry','Can delete inquiry');
INSERT INTO "auth_permission" VALUES(96,24,'view_inquiry','Can view inquiry');
INSERT INTO "auth_permission" VALUES(97,25,'add_clusterstatus','Can add cluster status');
INSERT INTO "auth_permission" VALUES(98,25,'change_clusterstatus','Can change cluster status');
INSERT INTO "auth_permission" VALUES(99,25,'delete_clusterstatus','Can delete cluster status');
INSERT INTO "auth_permission" VALUES(100,25,'view_clusterstatus','Can view cluster status');
INSERT INTO "auth_permission" VALUES(101,26,'add_savedcluster','Can add saved cluster');
INSERT INTO "auth_permission" VALUES(102,26,'change_savedcluster','Can change saved cluster');
INSERT INTO "auth_permission" VALUES(103,26,'delete_savedcluster','Can delete saved cluster');
INSERT INTO "auth_permission" VALUES(104,26,'view_savedcluster','Can view saved cluster');
INSERT INTO "auth_permission" VALUES(105,27,'add_node','Can add node');
INSERT INTO "auth_permission" VALUES(106,27,'change_node','Can change node');
INSERT INTO "auth_permission" VALUES(107,27,'delete_node','Can delete node');
INSERT INTO "auth_permission" VALUES(108,27,'view_node','Can view node');
INSERT INTO "auth_permission" VALUES(109,28,'add_identity','Can add identity');
INSERT INTO "auth_permission" VALUES(110,28,'change_identity','Can change identity');
INSERT INTO "auth_permission" VALUES(111,28,'delete_identity','Can delete identity');
INSERT INTO "auth_permission" VALUES(112,28,'view_identity','Can view identity');
INSERT INTO "auth_permission" VALUES(113,29,'add_permission','Can add permission');
INSERT INTO "auth_permission" VALUES(114,29,'change_permission','Can change permission');
INSERT INTO "auth_permission" VALUES(115,29,'delete_permission','Can delete permission');
INSERT INTO "auth_permission" VALUES(116,29,'view_permission','Can view permission');
INSERT INTO "auth_permission" VALUES(117,30,'add_group','Can add group');
INSERT INTO "auth_permission" VALUES(118,30,'change_group','Can change group');
INSERT INTO "auth_permission" VALUES(119,30,'delete_group','Can delete group');
INSERT INTO "auth_permission" VALUES(120,30,'view_group','Can view group');
INSERT INTO "auth_permission" VALUES(121,31,'add_user','Can add user');
INSERT INTO "auth_permission" VALUES(122,31,'change_user','Can change user');
INSERT INTO "auth_permission" VALUES(123,31,'delete_user','Can delete user');
INSERT INTO "auth_permission" VALUES(124,31,'view_user','Can view user');
INSERT INTO "auth_permission" VALUES(125,32,'add_contenttype','Can add content type');
INSERT INTO "auth_permission" VALUES(126,32,'change_contenttype','Can change content type');
INSERT INTO "auth_permission" VALUES(127,32,'delete_contenttype','Can delete content type');
INSERT INTO "auth_permission" VALUES(128,32,'view_contenttype','Can view content type');
INSERT INTO "auth_permission" VALUES(129,33,'add_session','Can add session');
INSERT INTO "auth_permission" VALUES(130,33,'change_session','Can change session');
INSERT INTO "auth_permission" VALUES(131,33,'delete_session','Can delete session');
INSERT INTO "auth_permission" VALUES(132,33,'view_session','Can view session');
CREATE TABLE "auth_user" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "password" varchar(128) NOT NULL, "last_login" datetime NULL, "is_superuser" bool NOT NULL, "username" varchar(150) NOT NULL UNIQUE, "last_name" varchar(150) NOT NULL, "email" varchar(254) NOT NULL, "is_staff" bool NOT NULL, "is_active" bool NOT NULL, "date_joined" datetime NOT NULL, "first_name" varchar(150) NOT NULL);
INSERT INTO "auth_user" VALUES(1,'!','2026-12-30 05:10:17.377245',0,'root','','',0,1,'2026-12-30 05:10:16.798232','');
CREATE TABLE "auth_user_groups" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "group_id" integer NOT NULL REFERENCES "auth_group" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "auth_user_user_permissions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "permission_id" integer NOT NULL REFERENCES "auth_permission" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "clusters_clusterstatus" ("cluster" varchar(50) NOT NULL PRIMARY KEY, "polled_at" datetime NULL, "attempted_at" datetime NULL, "poll_duration" real NOT NULL, "rest_seconds" real NOT NULL, "problem" text NOT NULL, "failures" bigint NOT NULL, "unreadable" integer NOT NULL, "revision" bigint NOT NULL, "turn_expires_at" datetime NULL, "acted_at" datetime NULL, "watched_at" datetime NULL, "inventory_at" datetime NULL, "queues" text NOT NULL CHECK ((JSON_VALID("queues") OR "queues" IS NULL)), "choices" text NOT NULL CHECK ((JSON_VALID("choices") OR "choices" IS NULL)), "outlook" text NULL CHECK ((JSON_VALID("outlook") OR "outlook" IS NULL)), "outlook_at" datetime NULL);
INSERT INTO "clusters_clusterstatus" VALUES('local','2026-12-30 05:10:44.691895','2026-12-30 05:10:45.539127',0.244454,0.977816,'',0,0,12,NULL,'2026-12-30 05:10:42.160156','2026-12-30 05:10:45.561342','2026-12-30 05:10:44.945681','[{"name": "local", "is_default": true, "is_open": true, "time_limit_seconds": null, "least_time_seconds": null, "least_nodes": null, "most_nodes": 1, "least_cpus": null, "most_cpus": 4, "most_memory_bytes": 25273536512, "most_running_per_user": null}]','{"features": []}','{"openings": [], "claims": [], "reservations": [], "statistics": []}','2026-12-30 05:10:18.440943');
CREATE TABLE "clusters_identity" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "name" text NOT NULL, "groups" text NOT NULL CHECK ((JSON_VALID("groups") OR "groups" IS NULL)), "accounts" text NOT NULL CHECK ((JSON_VALID("accounts") OR "accounts" IS NULL)), "checked_at" datetime NULL, "attempted_at" datetime NULL, "accounts_at" datetime NULL, "default_account" text NOT NULL, "history_at" datetime NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_identity" UNIQUE ("user_id", "cluster"));
INSERT INTO "clusters_identity" VALUES(1,'local','root','["root"]','[]','2026-12-30 05:10:18.115053','2026-12-30 05:10:18.115053','2026-12-30 05:10:18.138544','',NULL,1);
CREATE TABLE "clusters_node" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "name" text NOT NULL, "state" varchar(20) NOT NULL, "reason" text NOT NULL, "queues" text NOT NULL CHECK ((JSON_VALID("queues") OR "queues" IS NULL)), "features" text NOT NULL CHECK ((JSON_VALID("features") OR "features" IS NULL)), "cpus" integer NOT NULL, "cpus_allocated" integer NOT NULL, "memory_bytes" bigint NULL, "memory_allocated_bytes" bigint NULL, "gpus" integer NOT NULL, "gpus_allocated" integer NOT NULL, "load" real NULL, "memory_used_bytes" bigint NULL, CONSTRAINT "one_node_a_name" UNIQUE ("cluster", "name"));
INSERT INTO "clusters_node" VALUES(1,'local','laptop','idle','','["local"]','[]',4,0,25273536512,0,0,0,9.7861328125,NULL);
CREATE TABLE "clusters_savedcluster" ("id" varchar(50) NOT NULL PRIMARY KEY, "title" varchar(100) NOT NULL, "host" varchar(255) NOT NULL, "port" integer NULL, "scheduler" varchar(20) NOT NULL, "bin" text NOT NULL, "jobs_dir" text NOT NULL, "is_removed" bool NOT NULL);
CREATE TABLE "composer_importedworkflow" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "fingerprint" varchar(64) NOT NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_import" UNIQUE ("user_id", "fingerprint"));
CREATE TABLE "composer_job" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(200) NOT NULL, "cluster" varchar(50) NOT NULL, "directory" text NOT NULL, "script" text NOT NULL, "option_values" text NOT NULL CHECK ((JSON_VALID("option_values") OR "option_values" IS NULL)), "token" char(32) NOT NULL, "problem" text NOT NULL, "deletion" varchar(10) NOT NULL, "adopted_key" bigint NULL, "notifies" bool NOT NULL, "created_at" datetime NOT NULL, "used_at" datetime NOT NULL, "updated_at" datetime NOT NULL, "owner_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "current_run_id" bigint NULL UNIQUE REFERENCES "composer_run" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "composer_job" VALUES(1,'Rerun','local','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','job.sh','{"array": "1-3"}','0c18f43575a1400bbfaa2de3f6a90007','','',NULL,0,'2026-12-30 05:10:18.161750','2026-12-30 05:10:21.244351','2026-12-30 05:10:24.127006',1,2);
INSERT INTO "composer_job" VALUES(2,'In parts','local','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','job.sh','{"array": "3-4"}','94f0246584894f2d933f3d91ccad9926','','',NULL,0,'2026-12-30 05:10:24.363755','2026-12-30 05:10:27.705102','2026-12-30 05:10:29.457896',1,4);
INSERT INTO "composer_job" VALUES(3,'One log','local','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e','job.sh','{}','7648789cca5d445494ccb2451745b65a','','',NULL,0,'2026-12-30 05:10:29.605282','2026-12-30 05:10:33.132132','2026-12-30 05:10:36.496529',1,6);
INSERT INTO "composer_job" VALUES(4,'Held rerun','local','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','job.sh','{"array": "1-3", "arguments": ["--hold"]}','7b064e8c930e443a934297438b5c1154','','',NULL,0,'2026-12-30 05:10:36.764420','2026-12-30 05:10:41.373213','2026-12-30 05:10:42.573722',1,8);
CREATE TABLE "composer_jobform" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "declared" text NOT NULL CHECK ((JSON_VALID("declared") OR "declared" IS NULL)), "typed" text NOT NULL CHECK ((JSON_VALID("typed") OR "typed" IS NULL)), "is_array" bool NOT NULL, "saved_at" datetime NOT NULL, "job_id" bigint NOT NULL UNIQUE REFERENCES "composer_job" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "composer_jobform" VALUES(1,'[["size", {"type": "integer", "label": "Size", "default": "1"}], ["method", {"type": "text", "label": "Method", "default": "fast"}]]','{"size": "1-3", "method": "fast"}',0,'2026-12-30 05:10:18.161852',1);
INSERT INTO "composer_jobform" VALUES(2,'[["size", {"type": "integer", "label": "Size", "default": "1"}], ["method", {"type": "text", "label": "Method", "default": "fast"}]]','{"size": "1-4", "method": "fast"}',0,'2026-12-30 05:10:24.363831',2);
INSERT INTO "composer_jobform" VALUES(3,'[["size", {"type": "integer", "label": "Size", "default": "1"}], ["method", {"type": "text", "label": "Method", "default": "fast"}]]','{"size": "1-3", "method": "fast"}',0,'2026-12-30 05:10:36.775580',4);
CREATE TABLE "composer_madedirectory" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "path" text NOT NULL, "job_id" bigint NOT NULL REFERENCES "composer_job" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "composer_madedirectory" VALUES(1,'local','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6',1);
INSERT INTO "composer_madedirectory" VALUES(2,'local','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6',2);
INSERT INTO "composer_madedirectory" VALUES(3,'local','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e',3);
INSERT INTO "composer_madedirectory" VALUES(4,'local','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33',4);
CREATE TABLE "composer_ondemandhome" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "look_after" datetime NULL, "is_found" bool NOT NULL, "is_settled" bool NOT NULL, "directory" text NOT NULL, "claimable_at" datetime NULL, "finished_at" datetime NULL, "report" text NOT NULL CHECK ((JSON_VALID("report") OR "report" IS NULL)), "problem" text NOT NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_home" UNIQUE ("user_id", "cluster"));
CREATE TABLE "composer_prerequisite" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "after" varchar(10) NOT NULL, "earlier_entry_id" bigint NULL REFERENCES "active_queueentry" ("key") DEFERRABLE INITIALLY DEFERRED, "earlier_job_id" bigint NULL REFERENCES "composer_job" ("id") DEFERRABLE INITIALLY DEFERRED, "job_id" bigint NOT NULL REFERENCES "composer_job" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "composer_run" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(200) NOT NULL, "cluster" varchar(50) NOT NULL, "directory" text NOT NULL, "script" text NOT NULL, "option_values" text NOT NULL CHECK ((JSON_VALID("option_values") OR "option_values" IS NULL)), "number" integer NOT NULL, "created_at" datetime NOT NULL, "token" char(32) NOT NULL, "claimable_at" datetime NOT NULL, "attempted_at" datetime NULL, "lost_at" datetime NULL, "awaited" text NOT NULL CHECK ((JSON_VALID("awaited") OR "awaited" IS NULL)), "dependency_values" text NOT NULL CHECK ((JSON_VALID("dependency_values") OR "dependency_values" IS NULL)), "only_tasks" text NOT NULL CHECK ((JSON_VALID("only_tasks") OR "only_tasks" IS NULL)), "account_name" text NOT NULL, "script_text" text NOT NULL, "command" text NOT NULL, "notice" text NOT NULL, "scheduler_id" text NOT NULL, "log_pattern_values" text NOT NULL CHECK ((JSON_VALID("log_pattern_values") OR "log_pattern_values" IS NULL)), "entry_key" bigint NULL, "state" varchar(20) NOT NULL, "reason" text NOT NULL, "cause" varchar(20) NOT NULL, "exit_code" integer NULL, "signal" integer NULL, "restarts" integer NOT NULL, "nodes" text NOT NULL, "time_limit_seconds" bigint NULL, "started_at" datetime NULL, "ended_at" datetime NULL, "task_counts" text NOT NULL CHECK ((JSON_VALID("task_counts") OR "task_counts" IS NULL)), "stop_requested_at" datetime NULL, "job_id" bigint NOT NULL REFERENCES "composer_job" ("id") DEFERRABLE INITIALLY DEFERRED, "stop_action_id" bigint NULL REFERENCES "active_action" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_run_a_number" UNIQUE ("job_id", "number"));
INSERT INTO "composer_run" VALUES(1,'Rerun','local','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','job.sh','{"array": "1-3"}',1,'2026-12-30 05:10:18.313201','b16ba24481d84211a064e1473259e3a3','2026-12-30 05:11:03.391783','2026-12-30 05:10:18.477992',NULL,'[]','[]','[]','root','#!/bin/bash

# ---- Values from the job''s form, which rewrites these lines ----
export method=fast
export task="${SLURM_ARRAY_TASK_ID}"
export results="results/$task"
case "$task" in
    1) export size=1 ;;
    2) export size=2 ;;
    3) export size=3 ;;
    *) echo "Submit this as an array of tasks 1-3." >&2; exit 1 ;;
esac
printf ''%s\n'' "Task $task of 3: size=$size"
# ---- End of the values ----
[ -e "fail-$size" ] && { echo "bad $size"; exit 3; }
mkdir -p "$results"; echo "$method $size" | tee "$results/answer"
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit --job-name=Rerun --array=1-3 job.sh','','1','[["output", "@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6/slurm-1_[1-3].out"]]',1,'failed','','exit_code',3,NULL,0,'',NULL,'2026-12-30 05:10:19.100582','2026-12-30 05:10:19.815739','{"completed": 2, "failed": 1}',NULL,1,NULL);
INSERT INTO "composer_run" VALUES(2,'Rerun','local','@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6','job.sh','{"array": "1-3"}',2,'2026-12-30 05:10:21.243602','e000121b3abb42e7b0fef1befea6239e','2026-12-30 05:11:06.281104','2026-12-30 05:10:21.344194',NULL,'[]','[]','["1_2"]','root','#!/bin/bash

# ---- Values from the job''s form, which rewrites these lines ----
export method=exact
export task="${SLURM_ARRAY_TASK_ID}"
export results="results/$task"
case "$task" in
    1) export size=1 ;;
    2) export size=2 ;;
    3) export size=3 ;;
    *) echo "Submit this as an array of tasks 1-3." >&2; exit 1 ;;
esac
printf ''%s\n'' "Task $task of 3: size=$size"
# ---- End of the values ----
[ -e "fail-$size" ] && { echo "bad $size"; exit 3; }
mkdir -p "$results"; echo "$method $size" | tee "$results/answer"
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit --only-tasks=2 --job-name=Rerun --array=1-3 job.sh','','5','[["output", "@ROOT@/home/jobdeck/2026-12-30-rerun-dfe0c6/slurm-5_[1-3].out"]]',5,'completed','','',0,NULL,0,'laptop',NULL,'2026-12-30 05:10:21.525841','2026-12-30 05:10:21.968394','{}',NULL,1,NULL);
INSERT INTO "composer_run" VALUES(3,'In parts','local','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','job.sh','{"array": "1-2"}',1,'2026-12-30 05:10:24.537294','097b950ae15e4516bce5bedd01c574eb','2026-12-30 05:11:09.607570','2026-12-30 05:10:24.688333',NULL,'[]','[]','[]','root','#!/bin/bash

# ---- Values from the job''s form, which rewrites these lines ----
export method=fast
export task="${SLURM_ARRAY_TASK_ID}"
export results="results/$task"
case "$task" in
    1) export size=1 ;;
    2) export size=2 ;;
    3) export size=3 ;;
    4) export size=4 ;;
    *) echo "Submit this as an array of tasks 1-4." >&2; exit 1 ;;
esac
printf ''%s\n'' "Task $task of 4: size=$size"
# ---- End of the values ----
[ -e "fail-$size" ] && { echo "bad $size"; exit 3; }
mkdir -p "$results"; echo "$method $size" | tee "$results/answer"
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit ''--job-name=In parts'' --array=1-2 job.sh','','7','[["output", "@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6/slurm-7_[1-2].out"]]',6,'failed','','exit_code',3,NULL,0,'',NULL,'2026-12-30 05:10:24.877012','2026-12-30 05:10:25.406633','{"completed": 1, "failed": 1}',NULL,2,NULL);
INSERT INTO "composer_run" VALUES(4,'In parts','local','@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6','job.sh','{"array": "3-4"}',2,'2026-12-30 05:10:27.703633','c455d8a92c7d4854981a70240f3259cd','2026-12-30 05:11:12.742325','2026-12-30 05:10:27.831869',NULL,'[]','[]','[]','root','#!/bin/bash

# ---- Values from the job''s form, which rewrites these lines ----
export method=fast
export task="${SLURM_ARRAY_TASK_ID}"
export results="results/$task"
case "$task" in
    1) export size=1 ;;
    2) export size=2 ;;
    3) export size=3 ;;
    4) export size=4 ;;
    *) echo "Submit this as an array of tasks 1-4." >&2; exit 1 ;;
esac
printf ''%s\n'' "Task $task of 4: size=$size"
# ---- End of the values ----
[ -e "fail-$size" ] && { echo "bad $size"; exit 3; }
mkdir -p "$results"; echo "$method $size" | tee "$results/answer"
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit ''--job-name=In parts'' --array=3-4 job.sh','','10','[["output", "@ROOT@/home/jobdeck/2026-12-30-in-parts-f729a6/slurm-10_[3-4].out"]]',9,'completed','','',0,NULL,0,'',NULL,'2026-12-30 05:10:28.342730','2026-12-30 05:10:29.132173','{"completed": 2}',NULL,2,NULL);
INSERT INTO "composer_run" VALUES(5,'One log','local','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e','job.sh','{}',1,'2026-12-30 05:10:29.736781','6a00f5fa6e9049289850abb753e6fed8','2026-12-30 05:11:14.781126','2026-12-30 05:10:29.952130',NULL,'[]','[]','[]','root','#!/bin/bash
#SBATCH -o out.txt
echo first; exit 1
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit ''--job-name=One log'' job.sh','','13','[["output", "@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e/out.txt"]]',12,'failed','','exit_code',1,NULL,0,'laptop',NULL,'2026-12-30 05:10:30.389009','2026-12-30 05:10:31.141023','{}',NULL,3,NULL);
INSERT INTO "composer_run" VALUES(6,'One log','local','@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e','job.sh','{}',2,'2026-12-30 05:10:33.131185','b4c5d6fdb1284f2689b8c9d4bd9221d0','2026-12-30 05:11:18.229139','2026-12-30 05:10:33.377760',NULL,'[]','[]','[]','root','#!/bin/bash
#SBATCH -o out.txt
echo second
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit ''--job-name=One log'' job.sh','','14','[["output", "@ROOT@/home/jobdeck/2026-12-30-one-log-c0680e/out.txt"]]',13,'completed','','',0,NULL,0,'laptop',NULL,'2026-12-30 05:10:33.813520','2026-12-30 05:10:34.556926','{}',NULL,3,NULL);
INSERT INTO "composer_run" VALUES(7,'Held rerun','local','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','job.sh','{"array": "1-3"}',1,'2026-12-30 05:10:36.896519','1224c3ab3c074604b2c1daa654b3d7b8','2026-12-30 05:11:21.939920','2026-12-30 05:10:37.081832',NULL,'[]','[]','[]','root','#!/bin/bash

# ---- Values from the job''s form, which rewrites these lines ----
export method=fast
export task="${SLURM_ARRAY_TASK_ID}"
export results="results/$task"
case "$task" in
    1) export size=1 ;;
    2) export size=2 ;;
    3) export size=3 ;;
    *) echo "Submit this as an array of tasks 1-3." >&2; exit 1 ;;
esac
printf ''%s\n'' "Task $task of 3: size=$size"
# ---- End of the values ----
[ -e "fail-$size" ] && { echo "bad $size"; exit 3; }
mkdir -p "$results"; echo "$method $size" | tee "$results/answer"
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit ''--job-name=Held rerun'' --array=1-3 job.sh','','15','[["output", "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33/slurm-15_[1-3].out"]]',14,'failed','','exit_code',3,NULL,0,'',NULL,'2026-12-30 05:10:37.535591','2026-12-30 05:10:38.301813','{"completed": 2, "failed": 1}',NULL,4,NULL);
INSERT INTO "composer_run" VALUES(8,'Held rerun','local','@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33','job.sh','{"array": "1-3", "arguments": ["--hold"]}',2,'2026-12-30 05:10:41.372390','fed8e6dd261a4a529b297ea94a2f7c99','2026-12-30 05:11:26.458663','2026-12-30 05:10:41.563183',NULL,'[]','[]','["15_3"]','root','#!/bin/bash

# ---- Values from the job''s form, which rewrites these lines ----
export method=fast
export task="${SLURM_ARRAY_TASK_ID}"
export results="results/$task"
case "$task" in
    1) export size=1 ;;
    2) export size=2 ;;
    3) export size=3 ;;
    *) echo "Submit this as an array of tasks 1-3." >&2; exit 1 ;;
esac
printf ''%s\n'' "Task $task of 3: size=$size"
# ---- End of the values ----
[ -e "fail-$size" ] && { echo "bad $size"; exit 3; }
mkdir -p "$results"; echo "$method $size" | tee "$results/answer"
','JOBDECK_LOCAL_CORES=4 /usr/bin/python3 -E -P -m scheduler.runner --state-dir @ROOT@/data/queues/local submit --only-tasks=3 ''--job-name=Held rerun'' --array=1-3 --hold job.sh','','19','[["output", "@ROOT@/home/jobdeck/2026-12-30-held-rerun-e87f33/slurm-19_[1-3].out"]]',18,'held','JobHeldUser','',NULL,NULL,0,'',NULL,NULL,NULL,'{"held": 1}',NULL,4,NULL);
CREATE TABLE "composer_runevent" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "at" datetime NOT NULL, "state" varchar(20) NOT NULL, "text" text NOT NULL, "run_id" bigint NOT NULL REFERENCES "composer_run" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "composer_runevent" VALUES(1,'2026-12-30 05:10:18.314150','submitting','Submitted',1);
INSERT INTO "composer_runevent" VALUES(2,'2026-12-30 05:10:19.352083','queued','Accepted by This machine as job 1',1);
INSERT INTO "composer_runevent" VALUES(3,'2026-12-30 05:10:19.100582','running','Started',1);
INSERT INTO "composer_runevent" VALUES(4,'2026-12-30 05:10:19.815739','failed','Failed: exit code 3',1);
INSERT INTO "composer_runevent" VALUES(5,'2026-12-30 05:10:21.244160','submitting','Submitted, only the failed tasks (1)',2);
INSERT INTO "composer_runevent" VALUES(6,'2026-12-30 05:10:21.576954','queued','Accepted by This machine as job 5',2);
INSERT INTO "composer_runevent" VALUES(7,'2026-12-30 05:10:21.525841','running','Started on laptop',2);
INSERT INTO "composer_runevent" VALUES(8,'2026-12-30 05:10:21.968394','completed','Completed',2);
INSERT INTO "composer_runevent" VALUES(9,'2026-12-30 05:10:24.537875','submitting','Submitted',3);
INSERT INTO "composer_runevent" VALUES(10,'2026-12-30 05:10:24.977543','queued','Accepted by This machine as job 7',3);
INSERT INTO "composer_runevent" VALUES(11,'2026-12-30 05:10:24.877012','running','Started',3);
INSERT INTO "composer_runevent" VALUES(12,'2026-12-30 05:10:25.406633','failed','Failed: exit code 3',3);
INSERT INTO "composer_runevent" VALUES(13,'2026-12-30 05:10:27.704317','submitting','Submitted',4);
INSERT INTO "composer_runevent" VALUES(14,'2026-12-30 05:10:28.516773','queued','Accepted by This machine as job 10',4);
INSERT INTO "composer_runevent" VALUES(15,'2026-12-30 05:10:28.342730','running','Started',4);
INSERT INTO "composer_runevent" VALUES(16,'2026-12-30 05:10:29.132173','completed','Completed',4);
INSERT INTO "composer_runevent" VALUES(17,'2026-12-30 05:10:29.741034','submitting','Submitted',5);
INSERT INTO "composer_runevent" VALUES(18,'2026-12-30 05:10:30.599779','queued','Accepted by This machine as job 13',5);
INSERT INTO "composer_runevent" VALUES(19,'2026-12-30 05:10:30.389009','running','Started on laptop',5);
INSERT INTO "composer_runevent" VALUES(20,'2026-12-30 05:10:31.141023','failed','Failed: exit code 1',5);
INSERT INTO "composer_runevent" VALUES(21,'2026-12-30 05:10:33.131897','submitting','Submitted',6);
INSERT INTO "composer_runevent" VALUES(22,'2026-12-30 05:10:33.926464','queued','Accepted by This machine as job 14',6);
INSERT INTO "composer_runevent" VALUES(23,'2026-12-30 05:10:33.813520','running','Started on laptop',6);
INSERT INTO "composer_runevent" VALUES(24,'2026-12-30 05:10:34.556926','completed','Completed',6);
INSERT INTO "composer_runevent" VALUES(25,'2026-12-30 05:10:36.897096','submitting','Submitted',7);
INSERT INTO "composer_runevent" VALUES(26,'2026-12-30 05:10:37.677896','queued','Accepted by This machine as job 15',7);
INSERT INTO "composer_runevent" VALUES(27,'2026-12-30 05:10:37.535591','running','Started',7);
INSERT INTO "composer_runevent" VALUES(28,'2026-12-30 05:10:38.301813','failed','Failed: exit code 3',7);
INSERT INTO "composer_runevent" VALUES(29,'2026-12-30 05:10:41.373018','submitting','Submitted, only the failed tasks (1)',8);
INSERT INTO "composer_runevent" VALUES(30,'2026-12-30 05:10:42.132425','queued','Accepted by This machine as job 19',8);
INSERT INTO "composer_runevent" VALUES(31,'2026-12-30 05:10:42.573906','held','Held: JobHeldUser',8);
CREATE TABLE "composer_sharedfolder" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "cluster" varchar(50) NOT NULL, "path" text NOT NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_shared_folder" UNIQUE ("user_id", "cluster", "path"));
CREATE TABLE "composer_sweep" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "tasks" text NOT NULL CHECK ((JSON_VALID("tasks") OR "tasks" IS NULL)), "run_id" bigint NOT NULL UNIQUE REFERENCES "composer_run" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "composer_sweep" VALUES(1,'[[1, [["size", "1"]]], [2, [["size", "2"]]], [3, [["size", "3"]]]]',1);
INSERT INTO "composer_sweep" VALUES(2,'[[1, [["size", "1"]]], [2, [["size", "2"]]], [3, [["size", "3"]]]]',2);
INSERT INTO "composer_sweep" VALUES(3,'[[1, [["size", "1"]]], [2, [["size", "2"]]], [3, [["size", "3"]]], [4, [["size", "4"]]]]',3);
INSERT INTO "composer_sweep" VALUES(4,'[[1, [["size", "1"]]], [2, [["size", "2"]]], [3, [["size", "3"]]], [4, [["size", "4"]]]]',4);
INSERT INTO "composer_sweep" VALUES(5,'[[1, [["size", "1"]]], [2, [["size", "2"]]], [3, [["size", "3"]]]]',7);
INSERT INTO "composer_sweep" VALUES(6,'[[1, [["size", "1"]]], [2, [["size", "2"]]], [3, [["size", "3"]]]]',8);
CREATE TABLE "composer_watch" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "shown_at" datetime NULL, "is_mailed" bool NOT NULL, "mail_after" datetime NULL, "entry_id" bigint NULL REFERENCES "active_queueentry" ("key") DEFERRABLE INITIALLY DEFERRED, "run_id" bigint NULL UNIQUE REFERENCES "composer_run" ("id") DEFERRABLE INITIALLY DEFERRED, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_watch" UNIQUE ("user_id", "entry_id"));
CREATE TABLE "django_content_type" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app_label" varchar(100) NOT NULL, "model" varchar(100) NOT NULL);
INSERT INTO "django_content_type" VALUES(1,'accounts','auditevent');
INSERT INTO "django_content_type" VALUES(2,'accounts','apitoken');
INSERT INTO "django_content_type" VALUES(3,'composer','job');
INSERT INTO "django_content_type" VALUES(4,'composer','madedirectory');
INSERT INTO "django_content_type" VALUES(5,'composer','prerequisite');
INSERT INTO "django_content_type" VALUES(6,'composer','run');
INSERT INTO "django_content_type" VALUES(7,'composer','runevent');
INSERT INTO "django_content_type" VALUES(8,'composer','watch');
INSERT INTO "django_content_type" VALUES(9,'composer','importedworkflow');
INSERT INTO "django_content_type" VALUES(10,'composer','ondemandhome');
INSERT INTO "django_content_type" VALUES(11,'composer','jobform');
INSERT INTO "django_content_type" VALUES(12,'composer','sweep');
INSERT INTO "django_content_type" VALUES(13,'composer','sharedfolder');
INSERT INTO "django_content_type" VALUES(14,'usage','samplingstatus');
INSERT INTO "django_content_type" VALUES(15,'usage','history');
INSERT INTO "django_content_type" VALUES(16,'usage','round');
INSERT INTO "django_content_type" VALUES(17,'usage','curve');
INSERT INTO "django_content_type" VALUES(18,'active','recount');
INSERT INTO "django_content_type" VALUES(19,'active','census');
INSERT INTO "django_content_type" VALUES(20,'active','operation');
INSERT INTO "django_content_type" VALUES(21,'active','queueentry');
INSERT INTO "django_content_type" VALUES(22,'active','link');
INSERT INTO "django_content_type" VALUES(23,'active','action');
INSERT INTO "django_content_type" VALUES(24,'active','inquiry');
INSERT INTO "django_content_type" VALUES(25,'clusters','clusterstatus');
INSERT INTO "django_content_type" VALUES(26,'clusters','savedcluster');
INSERT INTO "django_content_type" VALUES(27,'clusters','node');
INSERT INTO "django_content_type" VALUES(28,'clusters','identity');
INSERT INTO "django_content_type" VALUES(29,'auth','permission');
INSERT INTO "django_content_type" VALUES(30,'auth','group');
INSERT INTO "django_content_type" VALUES(31,'auth','user');
INSERT INTO "django_content_type" VALUES(32,'contenttypes','contenttype');
INSERT INTO "django_content_type" VALUES(33,'sessions','session');
CREATE TABLE "django_migrations" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app" varchar(255) NOT NULL, "name" varchar(255) NOT NULL, "applied" datetime NOT NULL);
INSERT INTO "django_migrations" VALUES(1,'contenttypes','0001_initial','2026-12-30 05:10:09.666014');
INSERT INTO "django_migrations" VALUES(2,'auth','0001_initial','2026-12-30 05:10:09.711471');
INSERT INTO "django_migrations" VALUES(3,'accounts','0001_initial','2026-12-30 05:10:09.741474');
INSERT INTO "django_migrations" VALUES(4,'active','0001_initial','2026-12-30 05:10:10.072306');
INSERT INTO "django_migrations" VALUES(5,'contenttypes','0002_remove_content_type_name','2026-12-30 05:10:10.125783');
INSERT INTO "django_migrations" VALUES(6,'auth','0002_alter_permission_name_max_length','2026-12-30 05:10:10.178617');
INSERT INTO "django_migrations" VALUES(7,'auth','0003_alter_user_email_max_length','2026-12-30 05:10:10.222151');
INSERT INTO "django_migrations" VALUES(8,'auth','0004_alter_user_username_opts','2026-12-30 05:10:10.262001');
INSERT INTO "django_migrations" VALUES(9,'auth','0005_alter_user_last_login_null','2026-12-30 05:10:10.285784');
INSERT INTO "django_migrations" VALUES(10,'auth','0006_require_contenttypes_0002','2026-12-30 05:10:10.291424');
INSERT INTO "django_migrations" VALUES(11,'auth','0007_alter_validators_add_error_messages','2026-12-30 05:10:10.305840');
INSERT INTO "django_migrations" VALUES(12,'auth','0008_alter_user_username_max_length','2026-12-30 05:10:10.331234');
INSERT INTO "django_migrations" VALUES(13,'auth','0009_alter_user_last_name_max_length','2026-12-30 05:10:10.363406');
INSERT INTO "django_migrations" VALUES(14,'auth','0010_alter_group_name_max_length','2026-12-30 05:10:10.399651');
INSERT INTO "django_migrations" VALUES(15,'auth','0011_update_proxy_permissions','2026-12-30 05:10:10.453575');
INSERT INTO "django_migrations" VALUES(16,'auth','0012_alter_user_first_name_max_length','2026-12-30 05:10:10.507358');
INSERT INTO "django_migrations" VALUES(17,'clusters','0001_initial','2026-12-30 05:10:10.572758');
INSERT INTO "django_migrations" VALUES(18,'composer','0001_initial','2026-12-30 05:10:10.974975');
INSERT INTO "django_migrations" VALUES(19,'composer','0002_ondemand','2026-12-30 05:10:11.061459');
INSERT INTO "django_migrations" VALUES(20,'composer','0003_forms_and_shared_folders','2026-12-30 05:10:11.171645');
INSERT INTO "django_migrations" VALUES(21,'sessions','0001_initial','2026-12-30 05:10:11.183691');
INSERT INTO "django_migrations" VALUES(22,'usage','0001_initial','2026-12-30 05:10:11.271118');
CREATE TABLE "django_session" ("session_key" varchar(40) NOT NULL PRIMARY KEY, "session_data" text NOT NULL, "expire_date" datetime NOT NULL);
CREATE TABLE "usage_curve" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "kind" varchar(10) NOT NULL, "start" real NOT NULL, "end" real NOT NULL, "data" BLOB NOT NULL, "cores" real NULL, "entry_id" bigint NOT NULL REFERENCES "active_queueentry" ("key") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_curve_a_kind" UNIQUE ("entry_id", "kind"));
CREATE TABLE "usage_history" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "kind" varchar(10) NOT NULL, "start" real NOT NULL, "end" real NOT NULL, "data" BLOB NOT NULL, "cluster" varchar(50) NOT NULL, "shard" integer NOT NULL, "step" integer NOT NULL);
CREATE TABLE "usage_round" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "kind" varchar(10) NOT NULL, "start" real NOT NULL, "end" real NOT NULL, "data" BLOB NOT NULL, "cluster" varchar(50) NOT NULL);
INSERT INTO "usage_round" VALUES(1,'node',1798607358.0,1798607418.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81A1A14FE5EC2D470630F07380D00C07ECD80E0041BDBF633D1000004CCE352D','local');
INSERT INTO "usage_round" VALUES(2,'totals',1.79860735887530708313e+09,1.79860741887530708313e+09,X'78018B36D4518856528A0591C9F945A9C54A3A0A10467C624E4E7E7262496A0A42A8B418C2CB4DCDCD2FAA04894358A86AA16230C5E905A560534134AA42B0084C5951695E5E665E3AC8D0F2C4CC1224667C716A727E5E4A31C89540E7A625E614A7C67231306CE853397BCB91010CFC1C2034943C70800182180E30D4D74311433D00C20949B4','local');
INSERT INTO "usage_round" VALUES(3,'node',1.79860741821304678921e+09,1798607420.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B8181A15FE5EC2D47200D047FEC2134C35F1D3606860307ECFD8112F5F500386F32C8','local');
INSERT INTO "usage_round" VALUES(4,'totals',1.79860741887530708313e+09,1798607420.85912,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918180CFA55CEDE726400833FF610DAD71742C3C8C58B1B1A1C1CFEFEDDB38781414707247AE00088D4D27200027BFB800006067F7F90487D3D88B4B50500058B50F6','local');
INSERT INTO "usage_round" VALUES(5,'node',1.79860742038187766071e+09,1798607422.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81A1A15FE5EC2D470630F8610FA119FEEA03650E1CB0F7074AD4D7030049EA334B','local');
INSERT INTO "usage_round" VALUES(6,'totals',1798607420.85912,1.79860742244173049926e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B9181826F4AB9CBDE5C800063FEC21B4AF2F848691070E34343030FCFDBB670F0383BE3E4814222220E0E0C0C0606F1F10C0C0E0EF0F12AFAFB7079A616B0B002A4251DC','local');
INSERT INTO "usage_round" VALUES(7,'node',1.79860742214337897305e+09,1798607424.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81816182CAD95B8E401A08FED8436886FFFA40990307ECFD8112F5F500390432D2','local');
INSERT INTO "usage_round" VALUES(8,'totals',1.79860742244173049926e+09,1.79860742431944656367e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918180426A89CBDE5C800067FEC21B4AF2F848691070E34343030FCFFBF670F0383BE3E48F4C001102920E0E0C0C0606F1F10C0C0E0EF0F12A9AF0791B6B600E1294FE7','local');
INSERT INTO "usage_round" VALUES(9,'node',1.79860742456318497663e+09,1798607426.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81A16182CAD95B8E0C60F0C51E4233FC3700CA1C3860EF0F94A8AF070049D9334B','local');
INSERT INTO "usage_round" VALUES(10,'totals',1.79860742431944656367e+09,1.79860742586373496048e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918180A26A89CBDE5C800063FEC21B4AF2F8486911B3736343030FCFFBF670F0383810148F4C0011079E99283030383BD7D40000383BF3F48A4BE1E246263030024315229','local');
INSERT INTO "usage_round" VALUES(11,'node',1.79860742563004899017e+09,1798607428.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B818161A2CAD95B8E401A08981C800408FC37E461603870C0DE1F28515F0F0022F831DE','local');
INSERT INTO "usage_round" VALUES(12,'totals',1.79860742586373496048e+09,1.79860742791903877261e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918183E4C50397BCB9101021C2094AF2F940FA5366E6C686060F8FF7FCF1E0606434390E0810320F2D225070706067BFB800006067F7F90487D3D88B4B1010005555134','local');
INSERT INTO "usage_round" VALUES(13,'node',1.79860742794014835362e+09,1798607430.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81A161A2CAD95B8E0C10E000A5FF1BF230301C3860EF0F94A8AF0700344A325C','local');
INSERT INTO "usage_round" VALUES(14,'totals',1.79860742791903877261e+09,1.7986074300120921135e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918181A26AA9CBDE5C800010E10CAD717CA8752070E34343030FCFFBF670F0383A12148F0C001102920E0E0C0C0606F1F10C0C0E0EF0F12A9AF0791B6B600BF254F61','local');
INSERT INTO "usage_round" VALUES(15,'node',1.79860743010255169863e+09,1798607432.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81816192CAD95B8E401A08FED8436886FF463C0C0C070ED8FB0325EAEB01398732D9','local');
INSERT INTO "usage_round" VALUES(16,'totals',1.7986074300120921135e+09,1.79860743199389410016e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918183E4C54397BCB91010CFED843685F5F080D230F1C68686060F8FF7FCF1E0606232390E88103205240C0C18181C1DE3E208081C1DF1F24525F0F226D6D012DAE50CE','local');
INSERT INTO "usage_round" VALUES(17,'node',1.79860743188556575777e+09,1798607434.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81A16192CAD95B8E0C10E000A5FF1B7333301C3860EF0F94A8AF0700347A325E','local');
INSERT INTO "usage_round" VALUES(18,'totals',1.79860743199389410016e+09,1.79860743404725980753e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918181A26A99CBDE5C800010E10CAD717CA8752C1C10D0D0C0CFFFFEFD9C3C0606C0C123C700024C2CEEEE0C0C0606F1F10C0C0E0EF0F12AFAFB7B76760B0B50500B4534FF8','local');
INSERT INTO "usage_round" VALUES(19,'node',1.7986074340825448036e+09,1798607436.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B818161B2CAD95B8E401A08FED84368863FB2DC0C0C070ED8FB0325EAEB01386232C1','local');
INSERT INTO "usage_round" VALUES(20,'totals',1.79860743404725980753e+09,1.79860743606196093555e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918181826AB9CBDE508A441C0014C32F8FA426818191CDCD0C0C0F0E7CF9E3D0C0CB2B220D1030740243BBB83030383BD7D40000383BF3F48A4BE1E44DADA020061FC4DC9','local');
INSERT INTO "usage_round" VALUES(21,'node',1.7986074360025174618e+09,1798607438.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81A161B2CAD95B8E0C60F0C71E42337CE69464603870C0DE1F28515F0F0049083332','local');
INSERT INTO "usage_round" VALUES(22,'totals',1.79860743606196093555e+09,1.79860743805552625654e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918181A26AB9CBDE5C800067FEC21B4AF2F8486919B36353430307CFEBC670F0303272748F4C00107070686AB5741A4BD7D40000383BF3F48BCBE1E24626303002BF35262','local');
INSERT INTO "usage_round" VALUES(23,'node',1.79860743806180596354e+09,1798607440.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B8181618ACAD95B8E401A08FED84368861F8C920C0C070ED8FB0325EAEB01378832B0','local');
INSERT INTO "usage_round" VALUES(24,'totals',1.79860743805552625654e+09,1.79860744009947872163e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B9181818A6A89CBDE508A441C0014C32F8FA426818B96953430303C38F1F7BF63030303282440F1C70706060B87A1544DADB07043030F8FB83C4EBEB4122363600B80550E2','local');
INSERT INTO "usage_round" VALUES(25,'node',1.79860743997083783146e+09,1798607442.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B81A1618ACAD95B8E0C10E000A57FFD9564603870C0DE0F28515F0F003F5C3332','local');
INSERT INTO "usage_round" VALUES(26,'totals',1.79860744009947872163e+09,1.79860744209088778498e+09,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B918181AA6A89CBDE5C800067FEC21B4AF2F8486919B3635343030FCFAB5670F03C3DFBF20D1030740E4D5AB0E0E0C0CF6F601010C0C7E7E2091FA7A1069630300648A5357','local');
INSERT INTO "usage_round" VALUES(27,'node',1.79860744185523247721e+09,1798607444.0,X'78018B36D4518856CA492C28C92F508A05B1930B4AE393F38B528B95741494725373F38B2AE3932A4B20FC9CFCC41490785E6A49797E51767C661E322FBFB404C44D2F282D8E4F2A2DAE8472E2514C015A02B4332D31A73835968B818161AACAD95B8E401A041CC02403C34F2E5906860307ECFD8112F5F50021CF31C4','local');
INSERT INTO "usage_round" VALUES(28,'totals',1.79860744209088778498e+09,1798607444.14557,X'78018B36D451885652D25150CAC94F4ECC518A057193F38B528B416260467C620E48AE24350521545A0CE1E5A6E6E6175582C4212C54B5503198E2F48252B0A9201A55215804A6ACA8342F2F332F1D6468796266091233BE3835393F2FA518E44AA0BBD312738A5363B9181818A6AA9CBDE508A441C0014C32F8FA426818B96953430303C3CF9F7BF630307081F4301C38C0C0D0D070F5AA83030383BD7D40000383BF3F48BCBE1EC4B7B10100C70D5175','local');
CREATE TABLE "usage_samplingstatus" ("cluster" varchar(50) NOT NULL PRIMARY KEY, "began_at" real NOT NULL, "free_at" real NOT NULL, "reported_at" real NOT NULL, "memory" text NOT NULL CHECK ((JSON_VALID("memory") OR "memory" IS NULL)), "problem" text NOT NULL);
INSERT INTO "usage_samplingstatus" VALUES('local',1798607444.14557,1.79860744510756039625e+09,1.79860741887530708313e+09,'{"cursor": {}, "at": 1798607444.0, "node": {"boot": "179860474", "clock": 2709.095599971, "cpu": 2454.4399999999996, "network": {"eth0": [403790637, 674581]}}, "pace": 1.5}','');
CREATE UNIQUE INDEX "auth_group_permissions_group_id_permission_id_0cd325b0_uniq" ON "auth_group_permissions" ("group_id", "permission_id");
CREATE INDEX "auth_group_permissions_group_id_b120cbf9" ON "auth_group_permissions" ("group_id");
CREATE INDEX "auth_group_permissions_permission_id_84c5c92e" ON "auth_group_permissions" ("permission_id");
CREATE UNIQUE INDEX "auth_user_groups_user_id_group_id_94350c0c_uniq" ON "auth_user_groups" ("user_id", "group_id");
CREATE INDEX "auth_user_groups_user_id_6a12ed8b" ON "auth_user_groups" ("user_id");
CREATE INDEX "auth_user_groups_group_id_97559544" ON "auth_user_groups" ("group_id");
CREATE UNIQUE INDEX "auth_user_user_permissions_user_id_permission_id_14a6b632_uniq" ON "auth_user_user_permissions" ("user_id", "permission_id");
CREATE INDEX "auth_user_user_permissions_user_id_a95ead1b" ON "auth_user_user_permissions" ("user_id");
CREATE INDEX "auth_user_user_permissions_permission_id_1fbb5f2c" ON "auth_user_user_permissions" ("permission_id");
CREATE INDEX "accounts_auditevent_at_9771b2fb" ON "accounts_auditevent" ("at");
CREATE INDEX "accounts_apitoken_user_id_bbee13e0" ON "accounts_apitoken" ("user_id");
CREATE INDEX "operation_recent" ON "active_operation" ("requested_by_id", "requested_at");
CREATE INDEX "entry_slot" ON "active_queueentry" ("cluster", "slot");
CREATE INDEX "entry_submission" ON "active_queueentry" ("cluster", "submission_id");
CREATE INDEX "entry_number" ON "active_queueentry" ("is_active", "number", "task_number", "key");
CREATE INDEX "entry_ended" ON "active_queueentry" ("is_active", (COALESCE("ended_at", "changed_at")), "key");
CREATE INDEX "entry_user_number" ON "active_queueentry" ("is_active", "user", "number", "task_number", "key") WHERE "is_active";
CREATE INDEX "entry_user_ended" ON "active_queueentry" ("is_active", "user", (COALESCE("ended_at", "changed_at")), "key") WHERE NOT "is_active";
CREATE INDEX "entry_state_number" ON "active_queueentry" ("is_active", "state", "number", "task_number", "key") WHERE "is_active";
CREATE INDEX "entry_state_ended" ON "active_queueentry" ("is_active", "state", (COALESCE("ended_at", "changed_at")), "key") WHERE NOT "is_active";
CREATE INDEX "entry_recheck" ON "active_queueentry" ("cluster", "recheck_at") WHERE "recheck_at" IS NOT NULL;
CREATE INDEX "entry_stale_batch" ON "active_queueentry" ("cluster") WHERE ("digest" = '' AND "is_batch");
CREATE UNIQUE INDEX "entry_listed" ON "active_queueentry" ("cluster", "slot") WHERE "is_listed";
CREATE INDEX "census_block" ON "active_census" ("block");
CREATE INDEX "census_user" ON "active_census" ("is_active", "user");
CREATE INDEX "active_operation_requested_by_id_d830d93d" ON "active_operation" ("requested_by_id");
CREATE INDEX "active_queueentry_batch_id_a925b9e1" ON "active_queueentry" ("batch_id");
CREATE INDEX "active_action_status_e78e36ab" ON "active_action" ("status");
CREATE INDEX "active_action_operation_id_63d7095b" ON "active_action" ("operation_id");
CREATE INDEX "active_action_entry_id_a1207541" ON "active_action" ("entry_id");
CREATE INDEX "active_inquiry_user_id_567b4887" ON "active_inquiry" ("user_id");
CREATE INDEX "active_link_on_id_e0abc0bb" ON "active_link" ("on_id");
CREATE UNIQUE INDEX "django_content_type_app_label_model_76bd3d3b_uniq" ON "django_content_type" ("app_label", "model");
CREATE UNIQUE INDEX "auth_permission_content_type_id_codename_01ab375a_uniq" ON "auth_permission" ("content_type_id", "codename");
CREATE INDEX "auth_permission_content_type_id_2f476e4b" ON "auth_permission" ("content_type_id");
CREATE INDEX "clusters_identity_user_id_99130bc5" ON "clusters_identity" ("user_id");
CREATE INDEX "composer_madedirectory_job_id_c849d91e" ON "composer_madedirectory" ("job_id");
CREATE INDEX "composer_prerequisite_earlier_entry_id_5d267733" ON "composer_prerequisite" ("earlier_entry_id");
CREATE INDEX "composer_prerequisite_earlier_job_id_82441fda" ON "composer_prerequisite" ("earlier_job_id");
CREATE INDEX "composer_prerequisite_job_id_d0147a15" ON "composer_prerequisite" ("job_id");
CREATE INDEX "composer_job_owner_id_892b6e67" ON "composer_job" ("owner_id");
CREATE INDEX "composer_runevent_run_id_df560e4a" ON "composer_runevent" ("run_id");
CREATE INDEX "composer_run_job_id_7846361e" ON "composer_run" ("job_id");
CREATE INDEX "composer_run_stop_action_id_4e5d8b04" ON "composer_run" ("stop_action_id");
CREATE INDEX "run_state" ON "composer_run" ("state", "cluster");
CREATE INDEX "run_id" ON "composer_run" ("cluster", "scheduler_id");
CREATE INDEX "job_recent" ON "composer_job" ("owner_id", "used_at" DESC);
CREATE INDEX "composer_watch_entry_id_a8ac2312" ON "composer_watch" ("entry_id");
CREATE INDEX "composer_watch_user_id_fa2cf1be" ON "composer_watch" ("user_id");
CREATE INDEX "composer_importedworkflow_user_id_7beba03d" ON "composer_importedworkflow" ("user_id");
CREATE INDEX "composer_ondemandhome_user_id_632a8e1e" ON "composer_ondemandhome" ("user_id");
CREATE INDEX "composer_sharedfolder_user_id_9e596394" ON "composer_sharedfolder" ("user_id");
CREATE INDEX "django_session_expire_date_a5c62663" ON "django_session" ("expire_date");
CREATE INDEX "history_shard" ON "usage_history" ("cluster", "kind", "shard", "end");
CREATE INDEX "history_age" ON "usage_history" ("step", "end");
CREATE INDEX "round_end" ON "usage_round" ("cluster", "kind", "end");
CREATE INDEX "curve_age" ON "usage_curve" ("end");
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('django_migrations',22);
INSERT INTO "sqlite_sequence" VALUES('active_link',0);
INSERT INTO "sqlite_sequence" VALUES('django_content_type',33);
INSERT INTO "sqlite_sequence" VALUES('auth_permission',132);
INSERT INTO "sqlite_sequence" VALUES('auth_group',0);
INSERT INTO "sqlite_sequence" VALUES('auth_user',1);
INSERT INTO "sqlite_sequence" VALUES('composer_job',4);
INSERT INTO "sqlite_sequence" VALUES('composer_run',8);
INSERT INTO "sqlite_sequence" VALUES('composer_watch',0);
INSERT INTO "sqlite_sequence" VALUES('accounts_apitoken',1);
INSERT INTO "sqlite_sequence" VALUES('clusters_identity',1);
INSERT INTO "sqlite_sequence" VALUES('composer_madedirectory',4);
INSERT INTO "sqlite_sequence" VALUES('composer_jobform',3);
INSERT INTO "sqlite_sequence" VALUES('composer_runevent',31);
INSERT INTO "sqlite_sequence" VALUES('composer_sweep',6);
INSERT INTO "sqlite_sequence" VALUES('clusters_node',7);
INSERT INTO "sqlite_sequence" VALUES('usage_round',28);
INSERT INTO "sqlite_sequence" VALUES('active_queueentry',19);
INSERT INTO "sqlite_sequence" VALUES('active_recount',19);
INSERT INTO "sqlite_sequence" VALUES('active_census',67);
COMMIT;
PRAGMA user_version = 0;
