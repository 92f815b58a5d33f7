apiVersion: v2
name: broker-mcp
description: A hosted MCP gateway between AI assistants and a brokerage account
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
