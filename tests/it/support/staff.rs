//! Staff, at the command line and with a key.

use reqwest::StatusCode;
use serde_json::Value;

use super::{App, http};

pub struct StaffKey {
    pub key: String,
    pub ops_url: String,
}

/// What a command printed, or why it failed.
pub async fn output_of(command: std::process::Command) -> Result<String, String> {
    let output = tokio::process::Command::from(command).output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

impl App {
    /// Runs `broker-mcp admin` with these words.
    pub async fn admin(&self, words: &str) -> Result<Value, String> {
        let arguments: Vec<_> = ["admin"].into_iter().chain(words.split(' ')).collect();
        Ok(serde_json::from_str(&output_of(self.command(&arguments)).await?).unwrap())
    }

    /// A key that is named after its role.
    pub async fn staff_key(&self, role: &str) -> StaffKey {
        let made = self.admin(&format!("create-key --name {role} --role {role}")).await.unwrap();
        StaffKey { key: made["key"].as_str().unwrap().into(), ops_url: self.replicas[0].ops_url.clone() }
    }
}

impl StaffKey {
    pub async fn post(&self, task: &str, body: Value) -> reqwest::Response {
        let request = http().post(format!("{}/admin/{task}", self.ops_url));
        request.bearer_auth(&self.key).json(&body).send().await.unwrap()
    }

    pub async fn status(&self, task: &str, body: Value) -> u16 {
        self.post(task, body).await.status().as_u16()
    }

    /// The answer must be a success, in the shape that the OpenAPI document gives.
    pub async fn ask(&self, task: &str, body: Value) -> Value {
        let response = self.post(task, body).await;
        let (status, answer) = (response.status(), response.json::<Value>().await.unwrap());
        assert_eq!(status, StatusCode::OK, "{answer}");
        let document = broker_mcp::admin::api_document();
        let success = &document["paths"][format!("/admin/{task}")]["post"]["responses"]["200"];
        let mut schema = success["content"]["application/json"]["schema"].clone();
        schema["components"] = document["components"].clone();
        jsonschema::validate(&schema, &answer)
            .unwrap_or_else(|error| panic!("{task} broke its schema: {error}"));
        answer
    }
}
