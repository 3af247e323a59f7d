-- add_issuer, alter_issuer and drop_issuer
CREATE EXTENSION mcpsql;
\set SHOW_CONTEXT never
CREATE ROLE regress_mcp_base;
CREATE ROLE regress_mcp_staff;
CREATE ROLE regress_mcp_super SUPERUSER;
CREATE ROLE regress_mcp_admin IN ROLE regress_mcp_base;
SET client_min_messages = error;
SELECT count(mcpsql.create_key(name, 'regress_mcp_base')) FROM unnest('{people,spare}'::text[]) AS name;
RESET client_min_messages;
\set jwk '{"kty": "EC", "crv": "P-256", "kid": "one", "x": "EuxKCIMUpJS6G5yD_6B7tXtCbofnavyRJoYRKz5OgSw", "y": "rHK_1uWAWJcdloEE28voclTbpgtZbLq9cYZZi3i0rkY"}'
SELECT jsonb_build_object('keys', jsonb_build_array(:'jwk'::jsonb,
	'{"kty": "RSA", "use": "enc", "kid": "unused"}'::jsonb)) AS jwks \gset

-- keys for other purposes are passed over
SELECT mcpsql.add_issuer(' https://id.example.com ', 'db', :'jwks', 'people',
	role_claim => 'roles', roles => '{"Staff": "regress_mcp_staff"}', scopes => '{db.use}');
CREATE VIEW shown AS
SELECT issuer, audience, key_name, role_claim, roles, scopes, key_ids FROM mcpsql.issuers;
TABLE shown;

-- an issuer is a URL, is added once, and has a key to itself
SELECT mcpsql.add_issuer('id.example.com', 'db', :'jwks', 'spare');
SELECT mcpsql.add_issuer('https://id.example.com', 'db', :'jwks', 'spare');
SELECT mcpsql.add_issuer('https://other.example.com', 'db', :'jwks', 'people');
SELECT mcpsql.add_issuer('https://other.example.com', 'db', :'jwks', 'no_such');
SELECT mcpsql.add_issuer('https://other.example.com', NULL, :'jwks', 'spare');
SELECT mcpsql.add_issuer('https://other.example.com', ' ', :'jwks', 'spare');
SELECT mcpsql.add_issuer('https://other.example.com', 'db', :'jwks', 'spare', 'roles');

-- a key set must be public and sound
\set issuer https://id.example.com
CREATE FUNCTION load(jwk jsonb) RETURNS void LANGUAGE sql AS $$
	SELECT mcpsql.alter_issuer('https://id.example.com',
		jwks => jsonb_build_object('keys', jsonb_build_array(jwk)))
$$;
SELECT mcpsql.alter_issuer(:'issuer', jwks => :'jwk');
SELECT load(:'jwk'::jsonb || '{"crv": "P-384"}');
SELECT load(:'jwk'::jsonb || '{"d": "AQAB"}');
SELECT load(:'jwk'::jsonb || jsonb_build_object('y', :'jwk'::jsonb -> 'x'));
SELECT load(jsonb_build_object('kty', 'RSA', 'n', repeat('_', 340), 'e', 'AQAB'));
SELECT load(jsonb_build_object('kty', 'RSA', 'n', repeat('_', 344), 'e', 'AQ'));
SELECT load(jsonb_build_object('kty', 'RSA', 'n', repeat('_', 344), 'e', 'AQAB', 'kid', 'two'));

-- roles must exist and be ordinary
SELECT mcpsql.alter_issuer(:'issuer', roles => '["regress_mcp_staff"]');
SELECT mcpsql.alter_issuer(:'issuer', roles => '{"Staff": ["regress_mcp_staff"]}');
SELECT mcpsql.alter_issuer(:'issuer', roles => '{"Staff": "regress_mcp_nobody"}');
SELECT mcpsql.alter_issuer(:'issuer', roles => '{"Staff": "regress_mcp_super"}');
SELECT mcpsql.alter_issuer(:'issuer', scopes => '{"two words"}');

-- what is not given stays, and a role follows its rename
ALTER ROLE regress_mcp_staff RENAME TO regress_mcp_crew;
SELECT mcpsql.alter_issuer(:'issuer', audience => 'api://db');
TABLE shown;

-- an administrator needs every role that the issuer's tokens can have
SELECT mcpsql.grant_admin('regress_mcp_admin');
SET SESSION AUTHORIZATION regress_mcp_admin;
SELECT mcpsql.alter_issuer(:'issuer', jwks => :'jwks');
SELECT mcpsql.drop_issuer(:'issuer');
SELECT mcpsql.alter_key('people', settings => '{"search_path": "mine"}');
SELECT mcpsql.revoke_key('people');
SELECT mcpsql.add_issuer('https://other.example.com', 'db', :'jwks', 'spare',
	'roles', '{"Staff": "regress_mcp_crew"}');
SELECT mcpsql.add_issuer('https://other.example.com', 'db', :'jwks', 'spare');
RESET SESSION AUTHORIZATION;

SELECT mcpsql.drop_issuer(:'issuer');
SELECT mcpsql.drop_issuer(:'issuer');
TABLE shown;

-- every change is audited
SELECT action, statement FROM mcpsql.audit_log WHERE action LIKE '%issuer%' ORDER BY at;

DROP VIEW shown;
DROP FUNCTION load;
DROP EXTENSION mcpsql;
DROP ROLE regress_mcp_base, regress_mcp_crew, regress_mcp_super, regress_mcp_admin;
