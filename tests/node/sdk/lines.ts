// Each line of the SDK, given nothing but the connector URL: it discovers, registers and signs in by itself.

import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { UnauthorizedError } from "@modelcontextprotocol/sdk/client/auth.js";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { consent, REDIRECT_URI } from "../support/sign_in.ts";

const INFO = { name: "TypeScript SDK", version: "1" };

/** Keeps what the SDK asks it to, and plays the user at the browser. */
export class Provider {
  redirectUrl = REDIRECT_URI;
  clientMetadata = { client_name: INFO.name, redirect_uris: [REDIRECT_URI] };
  clientMetadataUrl?: string;
  returned = new URLSearchParams();
  userId: string;
  #client?: v2.OAuthClientInformationMixed;
  #tokens?: v2.OAuthTokens;
  #discovery?: v2.OAuthDiscoveryState;
  #verifier = "";

  constructor(userId: string, clientMetadataUrl?: string) {
    this.userId = userId;
    this.clientMetadataUrl = clientMetadataUrl;
  }

  clientInformation = () => this.#client;
  tokens = () => this.#tokens;
  codeVerifier = () => this.#verifier;
  discoveryState = () => this.#discovery;
  saveDiscoveryState(discovery: v2.OAuthDiscoveryState): void {
    this.#discovery = discovery;
  }
  saveClientInformation(client: v2.OAuthClientInformationMixed): void {
    this.#client = client;
  }
  saveTokens(tokens: v2.OAuthTokens): void {
    this.#tokens = tokens;
  }
  saveCodeVerifier(verifier: string): void {
    this.#verifier = verifier;
  }
  async redirectToAuthorization(url: URL): Promise<void> {
    this.returned = (await consent(url, this.userId)).searchParams;
  }
}

export async function connectV1(url: URL, authProvider: Provider): Promise<Client> {
  const transport = () => new StreamableHTTPClientTransport(url, { authProvider });
  const first = transport();
  await assert.rejects(new Client(INFO).connect(first), UnauthorizedError);
  await first.finishAuth(authProvider.returned.get("code") ?? "");
  const client = new Client(INFO);
  await client.connect(transport());
  return client;
}

export async function connectV2(url: URL, authProvider: Provider): Promise<v2.Client> {
  const transport = () => new v2.StreamableHTTPClientTransport(url, { authProvider });
  const newClient = () => new v2.Client(INFO, { versionNegotiation: { mode: "auto" } });
  const first = transport();
  await assert.rejects(newClient().connect(first), v2.UnauthorizedError);
  await first.finishAuth(authProvider.returned);
  const client = newClient();
  await client.connect(transport());
  assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
  return client;
}
