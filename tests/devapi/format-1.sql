-- A database in the first format, as SQLite dumps it. Every later release must open it: never edit it.
PRAGMA application_id = 1213680706;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE api_keys (
            id TEXT PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, name TEXT NOT NULL,
            digest TEXT NOT NULL UNIQUE, prefix TEXT NOT NULL, secret TEXT, created_at TEXT NOT NULL,
            revoked_at TEXT);
INSERT INTO "api_keys" VALUES('key_36e732d71a38597d0e5e58fa','usr_4ce68cb479b32f28200bc374','Default','e919983cdf84f4041e4f3c6e0e0c50597f6f5bc522ab17f20a1f1473151983e8','hwl_live_exa','hwl_live_example','2026-12-25T17:47:48.049Z',NULL);
CREATE TABLE events (
            turn_id INTEGER NOT NULL REFERENCES turns, seq INTEGER NOT NULL, json BLOB NOT NULL,
            PRIMARY KEY (turn_id, seq));
INSERT INTO "events" VALUES(1,19,X'7B2274726163654964223A227472635F31222C2274797065223A22617373697374616E74222C227374616765223A22617373697374616E74222C22737461747573223A2272756E6E696E67222C226C6162656C223A226167656E7472756E3A617373697374616E743A6D657373616765222C22637265617465644174223A22323032362D31322D32355431373A34373A34382E3038325A222C226D657373616765223A22E4BDA0E5A5BD222C226F75747075745472756E6361746564223A66616C73652C227465726D696E616C223A66616C73652C22736F75726365223A226167656E7472756E222C22736F75726365536571223A382C2272756E4964223A2272756E5F386634393234636332313265323564333038326338396232222C22636F6D6D616E644964223A22636D645F353031376439313837366539643337306136383633336665222C2272756E6E65724964223A2272756E6E65725F323564333038326338396232222C226A6F624E616D65223A226275696C742D696E2D72756E6E65722D386634393234636332313265222C226974656D4964223A226D73675F6974656D5F30222C22736571223A31397D');
CREATE TABLE jobs (
            user_id TEXT NOT NULL REFERENCES users, id TEXT NOT NULL, pod_id TEXT NOT NULL,
            operation TEXT NOT NULL, params TEXT NOT NULL, dry_run INTEGER NOT NULL, output TEXT NOT NULL,
            failure TEXT, created_at TEXT NOT NULL, ends_at TEXT NOT NULL, PRIMARY KEY (user_id, id));
INSERT INTO "jobs" VALUES('usr_4ce68cb479b32f28200bc374','job_1','sim-f103-01','inspect','{}',1,'dry run: inspect on sim-f103-01
all checks passed
nothing was sent to the board
',NULL,'2020-01-01T00:00:00.000Z','2020-01-01T00:00:01.000Z');
CREATE TABLE logins (
            digest TEXT PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, expires_at TEXT NOT NULL);
CREATE TABLE messages (
            position INTEGER PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, id TEXT NOT NULL,
            conversation_id TEXT NOT NULL, session_id TEXT NOT NULL, trace_id TEXT, command_id TEXT,
            kind TEXT NOT NULL, role TEXT NOT NULL, status TEXT NOT NULL, title TEXT NOT NULL, error TEXT,
            created_at TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (user_id, id));
INSERT INTO "messages" VALUES(1,'usr_4ce68cb479b32f28200bc374','msg_50cccd5daf500a64381c297f','cnv_9a50378f-3098-4e7e-9d19-5745dc6f5278','ses_1','trc_1',NULL,'turn','user','sent','User',NULL,'2026-12-25T17:47:48.076Z','say: 你好');
INSERT INTO "messages" VALUES(2,'usr_4ce68cb479b32f28200bc374','msg_139e68a3355cb01acc0f1f7a','cnv_9a50378f-3098-4e7e-9d19-5745dc6f5278','ses_1','trc_1',NULL,'reply','agent','completed','Code Agent',NULL,'2026-12-25T17:47:48.076Z','你好');
CREATE TABLE oidc_flows (
            state TEXT PRIMARY KEY, browser TEXT NOT NULL, verifier TEXT NOT NULL, nonce TEXT NOT NULL,
            redirect_uri TEXT NOT NULL, return_to TEXT NOT NULL, expires_at TEXT NOT NULL);
CREATE TABLE pins (
            user_id TEXT NOT NULL REFERENCES users, pod_id TEXT NOT NULL, channel TEXT NOT NULL,
            value INTEGER NOT NULL, PRIMARY KEY (user_id, pod_id, channel));
CREATE TABLE sessions (
            user_id TEXT NOT NULL REFERENCES users, id TEXT NOT NULL, conversation_id TEXT NOT NULL,
            profile TEXT NOT NULL, title TEXT, status TEXT NOT NULL, thread_id TEXT, last_trace_id TEXT,
            next_session_id TEXT, created_at TEXT NOT NULL, updated_at TEXT NOT NULL,
            PRIMARY KEY (user_id, id));
INSERT INTO "sessions" VALUES('usr_4ce68cb479b32f28200bc374','ses_1','cnv_9a50378f-3098-4e7e-9d19-5745dc6f5278','scripted',NULL,'idle','2223c03c-55b2-4789-a803-533ac7cbc6fd','trc_1',NULL,'2026-12-25T17:47:48.064Z','2026-12-25T17:47:48.083Z');
CREATE TABLE thread_items (
            position INTEGER PRIMARY KEY, thread_id TEXT NOT NULL, role TEXT NOT NULL,
            content TEXT NOT NULL);
CREATE TABLE turns (
            id INTEGER PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, trace_id TEXT NOT NULL,
            session_id TEXT NOT NULL, conversation_id TEXT NOT NULL, thread_id TEXT NOT NULL,
            message_id TEXT NOT NULL, process_id TEXT NOT NULL, status TEXT NOT NULL, failure_kind TEXT,
            failure_message TEXT, profile TEXT NOT NULL, provider TEXT NOT NULL, model TEXT NOT NULL,
            reuse TEXT NOT NULL, run_id TEXT NOT NULL, command_id TEXT NOT NULL, seq INTEGER NOT NULL,
            source_seq INTEGER NOT NULL, started_at TEXT NOT NULL, updated_at TEXT NOT NULL,
            finished_at TEXT, UNIQUE (user_id, trace_id));
INSERT INTO "turns" VALUES(1,'usr_4ce68cb479b32f28200bc374','trc_1','ses_1','cnv_9a50378f-3098-4e7e-9d19-5745dc6f5278','2223c03c-55b2-4789-a803-533ac7cbc6fd','msg_139e68a3355cb01acc0f1f7a','process_65d0d936f51825e8c89a130f','completed',NULL,NULL,'scripted','fixture','scripted','new','run_8f4924cc212e25d3082c89b2','cmd_5017d91876e9d370a68633fe',19,12,'2026-12-25T17:47:48.077Z','2026-12-25T17:47:48.088Z','2026-12-25T17:47:48.083Z');
CREATE TABLE users (
            id TEXT PRIMARY KEY, username TEXT NOT NULL, display_name TEXT NOT NULL, role TEXT NOT NULL,
            password TEXT, issuer TEXT, subject TEXT, created_at TEXT NOT NULL, UNIQUE (issuer, subject));
INSERT INTO "users" VALUES('usr_4ce68cb479b32f28200bc374','engineer','Engineer','user','example',NULL,NULL,'2026-12-25T17:47:48.048Z');
CREATE TABLE workspaces (
            user_id TEXT PRIMARY KEY REFERENCES users, id TEXT NOT NULL, revision INTEGER NOT NULL,
            session_id TEXT, profile TEXT, expected_revision INTEGER, conflict INTEGER NOT NULL DEFAULT 0,
            updated_by TEXT, updated_at TEXT NOT NULL);
INSERT INTO "workspaces" VALUES('usr_4ce68cb479b32f28200bc374','wsp_e780d92daf6bfa9f7a73fed4',4,'ses_1',NULL,NULL,0,NULL,'2026-12-25T17:47:48.087Z');
CREATE INDEX messages_by_conversation ON messages (conversation_id);
CREATE INDEX messages_by_trace ON messages (user_id, trace_id, kind);
CREATE INDEX turns_by_session ON turns (user_id, session_id);
CREATE INDEX running_turns ON turns (process_id) WHERE status = 'running';
CREATE INDEX thread_items_by_thread ON thread_items (thread_id);
CREATE INDEX jobs_by_end ON jobs (pod_id, ends_at);
COMMIT;
