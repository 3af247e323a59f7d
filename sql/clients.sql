-- client_config, and the gateway's settings
CREATE EXTENSION mcpsql;
\pset format unaligned
\pset tuples_only on

-- The port and the database's name vary, and the key is random.
CREATE ROLE regress_mcp_client;
SET client_min_messages = error;
SELECT mcpsql.create_key('laptop', 'regress_mcp_client') AS key \gset
RESET client_min_messages;
CREATE FUNCTION shown(config text, key text) RETURNS text LANGUAGE sql AS $$
	SELECT replace(replace(replace(config, key, 'KEY'), current_database(), 'DATABASE'),
		':' || current_setting('mcpsql.port'), ':PORT')
$$;

-- each client gets its own format
SELECT client || E':\n' || shown(mcpsql.client_config(client, :'key'), :'key')
FROM unnest('{claude-code,claude-desktop,codex,cursor,gemini-cli,vscode}'::text[]) AS client;

-- names and keys as people type and paste them
SELECT mcpsql.client_config(' VS Code ', :'key' || E'\r\n') = mcpsql.client_config('vscode', :'key');

-- without a key the URL names the database, and there is no header
SELECT shown(mcpsql.client_config(client, NULL), :'key')
FROM unnest('{claude-code,claude-desktop,codex}'::text[]) AS client;

-- so it does for a key that was made under another name
SELECT shown(mcpsql.client_config('codex', :'key' || '61'), :'key');

\set SHOW_CONTEXT never
SELECT mcpsql.client_config('emacs', :'key');
SELECT mcpsql.client_config('codex', 'laptop');

-- a setting that could never work is refused
ALTER SYSTEM SET mcpsql.path = 'mcp';
ALTER SYSTEM SET mcpsql.public_url = 'db.example.com/mcp';
ALTER SYSTEM SET mcpsql.allowed_hosts = 'a.example.com', 'https://b.example.com';
ALTER SYSTEM SET mcpsql.allowed_hosts = 'a.example.com:443';
ALTER SYSTEM SET mcpsql.allowed_origins = 'app.example.com';
ALTER SYSTEM SET mcpsql.allowed_origins = 'https://app.example.com/page';
ALTER SYSTEM SET mcpsql.metrics_token = 'short';

-- the metrics token is a secret
SET ROLE regress_mcp_client;
\set VERBOSITY sqlstate
SHOW mcpsql.metrics_token;
RESET ROLE;

DROP FUNCTION shown;
DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_client;
