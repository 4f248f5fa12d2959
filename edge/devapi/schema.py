"""The database schema, as a list of migrations. Never change a released migration: add a new one at the end.

The file's `user_version` is the number of migrations that were applied. An id that a client can choose is
unique per user, not globally, so an id conflict reveals nothing about another user's data.
"""

APPLICATION_ID = int.from_bytes(b"HWLB")

MIGRATIONS: tuple[tuple[str, ...], ...] = (
    (
        # Only seeded accounts have a password. It is in plain text because the demo prints it at every start.
        """CREATE TABLE users (
            id TEXT PRIMARY KEY, username TEXT NOT NULL, display_name TEXT NOT NULL, role TEXT NOT NULL,
            password TEXT, issuer TEXT, subject TEXT, created_at TEXT NOT NULL, UNIQUE (issuer, subject))""",
        """CREATE TABLE logins (
            digest TEXT PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, expires_at TEXT NOT NULL)""",
        """CREATE TABLE oidc_flows (
            state TEXT PRIMARY KEY, browser TEXT NOT NULL, verifier TEXT NOT NULL, nonce TEXT NOT NULL,
            redirect_uri TEXT NOT NULL, return_to TEXT NOT NULL, expires_at TEXT NOT NULL)""",
        # `secret` is set only for a default key. Other keys are stored only as a hash and a short prefix.
        """CREATE TABLE api_keys (
            id TEXT PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, name TEXT NOT NULL,
            digest TEXT NOT NULL UNIQUE, prefix TEXT NOT NULL, secret TEXT, created_at TEXT NOT NULL,
            revoked_at TEXT)""",
        """CREATE TABLE workspaces (
            user_id TEXT PRIMARY KEY REFERENCES users, id TEXT NOT NULL, revision INTEGER NOT NULL,
            session_id TEXT, profile TEXT, expected_revision INTEGER, conflict INTEGER NOT NULL DEFAULT 0,
            updated_by TEXT, updated_at TEXT NOT NULL)""",
        """CREATE TABLE sessions (
            user_id TEXT NOT NULL REFERENCES users, id TEXT NOT NULL, conversation_id TEXT NOT NULL,
            profile TEXT NOT NULL, title TEXT, status TEXT NOT NULL, thread_id TEXT, last_trace_id TEXT,
            next_session_id TEXT, created_at TEXT NOT NULL, updated_at TEXT NOT NULL,
            PRIMARY KEY (user_id, id))""",
        """CREATE TABLE messages (
            position INTEGER PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, id TEXT NOT NULL,
            conversation_id TEXT NOT NULL, session_id TEXT NOT NULL, trace_id TEXT, command_id TEXT,
            kind TEXT NOT NULL, role TEXT NOT NULL, status TEXT NOT NULL, title TEXT NOT NULL, error TEXT,
            created_at TEXT NOT NULL, text TEXT NOT NULL, UNIQUE (user_id, id))""",
        "CREATE INDEX messages_by_conversation ON messages (conversation_id)",
        "CREATE INDEX messages_by_trace ON messages (user_id, trace_id, kind)",
        """CREATE TABLE turns (
            id INTEGER PRIMARY KEY, user_id TEXT NOT NULL REFERENCES users, trace_id TEXT NOT NULL,
            session_id TEXT NOT NULL, conversation_id TEXT NOT NULL, thread_id TEXT NOT NULL,
            message_id TEXT NOT NULL, process_id TEXT NOT NULL, status TEXT NOT NULL, failure_kind TEXT,
            failure_message TEXT, profile TEXT NOT NULL, provider TEXT NOT NULL, model TEXT NOT NULL,
            reuse TEXT NOT NULL, run_id TEXT NOT NULL, command_id TEXT NOT NULL, seq INTEGER NOT NULL,
            source_seq INTEGER NOT NULL, started_at TEXT NOT NULL, updated_at TEXT NOT NULL,
            finished_at TEXT, UNIQUE (user_id, trace_id))""",
        "CREATE INDEX turns_by_session ON turns (user_id, session_id)",
        "CREATE INDEX running_turns ON turns (process_id) WHERE status = 'running'",
        """CREATE TABLE events (
            turn_id INTEGER NOT NULL REFERENCES turns, seq INTEGER NOT NULL, json BLOB NOT NULL,
            PRIMARY KEY (turn_id, seq))""",
        """CREATE TABLE thread_items (
            position INTEGER PRIMARY KEY, thread_id TEXT NOT NULL, role TEXT NOT NULL,
            content TEXT NOT NULL)""",
        "CREATE INDEX thread_items_by_thread ON thread_items (thread_id)",
        """CREATE TABLE jobs (
            user_id TEXT NOT NULL REFERENCES users, id TEXT NOT NULL, pod_id TEXT NOT NULL,
            operation TEXT NOT NULL, params TEXT NOT NULL, dry_run INTEGER NOT NULL, output TEXT NOT NULL,
            failure TEXT, created_at TEXT NOT NULL, ends_at TEXT NOT NULL, PRIMARY KEY (user_id, id))""",
        "CREATE INDEX jobs_by_end ON jobs (pod_id, ends_at)",
        """CREATE TABLE pins (
            user_id TEXT NOT NULL REFERENCES users, pod_id TEXT NOT NULL, channel TEXT NOT NULL,
            value INTEGER NOT NULL, PRIMARY KEY (user_id, pod_id, channel))""",
    ),
)
