CREATE ROLE broker_mcp_owner LOGIN PASSWORD 'owner';
CREATE ROLE broker_mcp LOGIN PASSWORD 'serving';
GRANT broker_mcp_owner TO CURRENT_USER;
CREATE DATABASE broker_mcp OWNER broker_mcp_owner;
